"""Rows in a Dask array, and the few ways in which work is spread over them.

Every task can be computed again from the array's own graph, so the loss of a worker costs only
time. Dask is imported only once one of its arrays is seen.
"""

import operator
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from .memory import require_memory
from .rows import Array, Rows, check_rows, is_sparse, require_finite, stack_rows

Method = TypeVar("Method", bound=Callable[..., Any])
Result = TypeVar("Result")


def is_dask(X: Any) -> bool:
    return type(X) is not np.ndarray and hasattr(X, "dask") and hasattr(X, "chunks")


class Partitioned:
    """A Dask array as blocks of whole rows. Indexing fetches those rows."""

    def __init__(self, array: Any, n_features: int | None = None) -> None:
        if array.ndim != 2:
            raise ValueError(f"X must be 2-D, but its shape is {array.shape}.")
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
        self.shape, self.dtype = array.shape, array.dtype
        if not self.shape[0]:
            raise ValueError("X has no rows.")
        sizes = np.array(array.chunks[0])
        self.parts = list(array.rechunk({1: -1}).to_delayed().ravel()[sizes > 0])
        self.sizes = sizes[sizes > 0].tolist()
        self.first_row = check_rows(_delay(_take)(self.parts[0], [0]).compute(), n_features)
        self.format = "csr" if is_sparse(self.first_row) else "dense"
        self._starts = np.cumsum([0, *self.sizes])

    def __getitem__(self, rows: Array) -> Rows:
        order = np.argsort(rows, kind="stable")
        by_part = np.split(rows[order], np.searchsorted(rows[order], self._starts[1:-1]))
        pieces = [
            _delay(_take)(part, wanted - start)
            for part, wanted, start in zip(self.parts, by_part, self._starts[:-1], strict=True)
            if len(wanted)
        ]
        return _delay(stack_rows)(pieces or [self.first_row[:0]]).compute()[np.argsort(order)]

    def reduce(
        self,
        work: Callable[..., Result],
        merge: Callable[[Result, Result], Result],
        columns: Sequence[Array] = (),
        shared: Any = None,
    ) -> Result:
        """Merge work(rows, *those rows of each column, shared) over the partitions, in pairs."""
        shared, pieces = _delay(shared), [np.split(c, self._starts[1:-1]) for c in columns]
        tasks = [
            _delay(work)(_delay(_take)(part), *columns_part, shared)
            for part, *columns_part in zip(self.parts, *pieces, strict=True)
        ]
        while len(tasks) > 1:
            tasks = [*tasks[2:], _delay(merge)(*tasks[:2])]
        return tasks[0].compute()

    def spread(
        self,
        prepare: Callable[[Rows], Any],
        work: Callable[[Any, Any], Result],
        items: Sequence[Any],
    ) -> Sequence[Result]:
        """Return work(prepare(all rows), item) for each item. A worker holds all rows, once."""
        import dask

        prepared = _delay(operator.call)(_delay(prepare), _delay(_whole)(self.parts))
        return dask.compute(*(_delay(work)(prepared, _delay(item)) for item in items))

    def gather(self) -> Rows:
        if self.format == "dense":
            n_bytes = 2 * self.shape[0] * self.shape[1] * self.dtype.itemsize
            require_memory(n_bytes, "This method trains on one machine, and fetching X")
        return _delay(_whole)(self.parts).compute()


def over_partitions(method: Method) -> Method:
    """Let a model's method take a Dask array, and return lazy arrays for it."""

    @wraps(method)
    def dispatch(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray or not is_dask(X):
            return method(self, X, *args, **kwargs)
        return _map_rows(self, method.__name__, Partitioned(X), args, kwargs)

    return cast(Method, dispatch)


def _map_rows(model: Any, name: str, X: Partitioned, args: Any, kwargs: Any) -> Any:
    import dask.array as da

    example, shared = getattr(model, name)(X.first_row, *args, **kwargs), _delay(model)
    results = [getattr(_delay(_same)(shared), name)(part, *args, **kwargs) for part in X.parts]

    def join(pieces: list[Any], like: Array) -> Any:
        shapes = [(size, *like.shape[1:]) for size in X.sizes]
        return da.concatenate(
            list(map(da.from_delayed, pieces, shapes, [like.dtype] * len(shapes)))
        )

    if isinstance(example, tuple):
        return tuple(
            join([result[i] for result in results], like) for i, like in enumerate(example)
        )
    return join(results, example)


def _delay(value: Any) -> Any:
    """As one task that others name. Scattered data would be lost with the worker that held it."""
    import dask

    return dask.delayed(value, traverse=False)


def _take(part: Any, rows: Any = None) -> Rows:
    part = check_rows(part)
    require_finite(part := part if rows is None else part[rows])
    return part


def _whole(parts: list[Any]) -> Rows:
    return stack_rows([_take(part) for part in parts])


def _same(value: Result) -> Result:
    return value
