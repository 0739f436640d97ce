"""From the labels that a caller allows or excludes to the classes that may compete.

Nothing of a request is kept: requests take turns, and a mask may be changed in place.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..index.selector import Lists, Selector
from ..runtime.labels import label_list
from ..runtime.rows import Array

_MOST_GAPS = 8  # times the classes, in the range of whole numbers that get a table


class Filters:
    """Reads `allowed` and `exclude` for one head's labels."""

    def __init__(self, labels: Array, bias: Array) -> None:
        self.labels, self.n_classes = labels, len(labels)
        self._competes = None if (bias > -np.inf).all() else bias > -np.inf

    def selector(self, allowed: Any, exclude: Any, n_rows: int) -> tuple[Selector, int]:
        """Also return the longest list that it makes sense to ask for."""
        selector, longest = Selector(), self.n_classes
        if allowed is not None:
            found = self._read(allowed, "allowed", n_rows)
            if isinstance(found, Lists):
                selector.listed = found
            elif found.dtype == bool:
                selector.mask = found
            else:
                selector.mask = np.zeros(self.n_classes, bool)
                selector.mask[found] = True if self._competes is None else self._competes[found]
            if not self._is_marked(allowed):
                longest = self._longest(selector)
        if exclude is not None:
            found = self._read(exclude, "exclude", n_rows)
            if isinstance(found, Lists):
                selector.excluded = found
            elif found.dtype == bool:
                selector.mask = ~found if selector.mask is None else selector.mask & ~found
            else:
                selector.excluded = Lists.shared(np.sort(found), n_rows)
        return selector, max(1, longest)

    def _read(self, given: Any, name: str, n_rows: int) -> Array | Lists:
        """Return a mask, some classes in any order, or a list for each row."""
        if type(given) is not np.ndarray:
            if hasattr(given, "tocsr"):
                return self._marked(given, name, n_rows)
            given = np.asarray(given) if hasattr(given, "__array__") else label_list(given)
        if isinstance(given, np.ndarray) and not given.ndim:
            given = given.reshape(1)
        if len(given) and _is_a_collection(given[0]):
            if len(given) != n_rows:
                raise ValueError(f"{name} has {len(given)} sets, but X has {n_rows} rows.")
            return self._read(given[0], name, 1) if n_rows == 1 else self._for_each_row(given, name)
        if not self._is_marked(given):
            return self._classes(given, name)
        if len(given) != self.n_classes:
            raise ValueError(
                f"{name} is a mask of {len(given):,} values, but there are {self.n_classes:,} "
                "classes: it needs one for each, in the order of classes."
            )
        return np.ascontiguousarray(given, dtype=bool)

    def _is_marked(self, given: Any) -> bool:
        """Whether it marks classes by their places. Where the labels are bools, it names them."""
        if isinstance(given, list | tuple) and len(given):
            return not isinstance(given[0], str) and self._is_marked(given[0])
        has_bools = isinstance(given, bool) or getattr(given, "dtype", None) == np.bool_
        return self.labels.dtype != bool if has_bools else hasattr(given, "tocsr")

    def _marked(self, matrix: Any, name: str, n_rows: int) -> Array | Lists:
        matrix = (matrix.reshape(1, -1) if matrix.ndim == 1 else matrix).tocsr()
        if matrix.shape[0] not in (1, n_rows) or matrix.shape[1] != self.n_classes:
            raise ValueError(
                f"{name} has shape {matrix.shape}, but it needs a row for each of X's {n_rows:,} "
                f"and a column for each of the {self.n_classes:,} classes."
            )
        if matrix.shape[0] == 1:
            return matrix.indices[matrix.data != 0]
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        return Lists.in_turn(matrix.indices, matrix.indptr)

    def _for_each_row(self, sets: Any, name: str) -> Array | Lists:
        if self._is_marked(sets):
            import scipy.sparse

            return self._marked(scipy.sparse.csr_array(np.asarray(sets)), name, len(sets))
        if all(type(one) is np.ndarray and one.dtype.kind == "i" for one in sets):
            labels: Any = np.concatenate(sets)
        else:
            labels = list(chain.from_iterable(sets := list(map(label_list, sets))))
        rows = np.repeat(np.arange(len(sets)), list(map(len, sets)))
        classes, rows = self._bearers(labels, name, rows)
        cells = np.sort(rows * self.n_classes + classes)
        cells = cells[np.diff(cells, prepend=-1) > 0]
        starts = np.searchsorted(cells, np.arange(len(sets) + 1) * self.n_classes)
        return Lists.in_turn(cells % self.n_classes, starts)

    def _longest(self, selector: Selector) -> int:
        if (lists := selector.listed) is None:
            return int(np.count_nonzero(np.asarray(selector.mask)))
        if self._competes is None:
            return lists.longest
        counts = np.append(0, np.cumsum(self._competes[lists.classes]))
        return int(np.diff(counts[lists.spans]).max())

    def _classes(self, labels: Any, name: str) -> Array:
        return self._bearers(labels, name, np.empty(len(labels), bool))[0]

    def _bearers(self, labels: Any, name: str, beside: Array) -> tuple[Array, Array]:
        """Return the classes that bear these labels, each with its label's item of `beside`."""
        if self._by_number and (numbers := np.asarray(labels)).dtype.kind == "i":
            before_first, table = self._by_number
            found = table.take(numbers - before_first, mode="clip")
            if not np.count_nonzero(found < 0):
                return found, beside
        try:
            found = np.fromiter(map(self._by_label.__getitem__, label_list(labels)), np.int32)
        except KeyError as error:
            raise ValueError(f"{name} has the label {error!s:.80}, which no class has.") from None
        if len(self._by_label) == self.n_classes:
            return found, beside
        # A checkpoint may give several classes one label.
        order, keys = self._namesakes
        first, stop = (np.searchsorted(keys, found, side) for side in ("left", "right"))
        counts = stop - first
        places = np.repeat(stop - np.cumsum(counts), counts) + np.arange(counts.sum())
        return order[places], np.repeat(beside, counts)

    @cached_property
    def _by_number(self) -> tuple[np.int64, Array] | None:
        """For labels that are whole numbers, close together. The table's ends have no class."""
        labels = self.labels
        if labels.dtype.kind != "i" or np.abs(labels, dtype=float).max() > 2**62:
            return None
        before_first = np.int64(labels.min()) - 1
        if (size := int(labels.max() - before_first) + 2) > _MOST_GAPS * self.n_classes:
            return None
        table = np.full(size, -1, np.int32)
        table[labels - before_first] = np.arange(self.n_classes)
        return (before_first, table) if (table >= 0).sum() == self.n_classes else None

    @cached_property
    def _by_label(self) -> dict[Any, int]:
        return dict(zip(self.labels.tolist(), range(self.n_classes), strict=True))

    @cached_property
    def _namesakes(self) -> tuple[Array, Array]:
        keys = np.array([self._by_label[label] for label in self.labels.tolist()])
        return (order := np.argsort(keys, kind="stable")), keys[order]


def _is_a_collection(item: Any) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | bytes)
