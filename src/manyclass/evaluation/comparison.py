"""Train methods on one split, and measure each the same way."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..classifiers import catalogue
from ..classifiers.base import bare, multiply_adds
from ..datasets.dataset import Dataset
from ..format.file import stored_form
from ..heads.base import is_head
from ..heads.compressed import index_of, linear_part
from ..heads.linear import LinearHead
from ..runtime.rows import Rows, is_sparse
from ..tuning.measure.timing import baseline, seconds_a_row
from . import metrics

_TIMED_ROWS = 2048


@dataclass(frozen=True)
class Result:
    """The figures are None for a method that could not run, and the note then says why."""

    method: str
    accuracy: float | None = None
    mean_class_accuracy: float | None = None
    top5_accuracy: float | None = None
    dot_products: float | None = None
    s_te: float | None = None  # the paper's speed-up: classes over dot products
    multiply_adds: float | None = None  # all that a row takes, with decoding and routing
    seconds_a_row: float | None = None
    speedup: float | None = None  # over one float32 scorer a class
    training_seconds: float | None = None
    bytes: int | None = None
    note: str = ""


class Judge:
    """Measures each method's accuracy, speed and size on the same test rows."""

    def __init__(self, test: Dataset, n_classes: int) -> None:
        self.X, self.y, self.n_classes = test.X, test.require_labels(), n_classes

    def measure(self, method: str, fit: Callable[[], Any]) -> Result:
        """Call `fit`, and measure the model that it returns."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            started = time.perf_counter()
            try:
                model = bare(fit())
            except (MemoryError, ValueError) as error:
                return Result(method, note=str(error))
            training_seconds = time.perf_counter() - started
        if not is_head(model):
            model.n_jobs = 1
        figures = metrics.accuracies(model.predict(self.X), model.top_k(self.X)[0], self.y)
        dot_products, seconds = model.dot_products(self.X), self.seconds_a_row(model.predict)
        return Result(
            method,
            **figures,
            dot_products=dot_products,
            s_te=self.n_classes / dot_products,
            multiply_adds=_multiply_adds(model, self.X),
            seconds_a_row=seconds,
            speedup=self._plain_seconds / seconds,
            training_seconds=training_seconds,
            bytes=sum(tensor.nbytes for tensor in stored_form(model)[1].values()),
            note=str(caught[0].message) if caught else "",
        )

    def seconds_a_row(self, predict: Callable[[Rows], object]) -> float:
        """For a batch, on one thread."""
        batch = [self.X[:_TIMED_ROWS].astype(np.float32)]
        with threadpool_limits(1):
            first = seconds_a_row(predict, batch)
            return first if first > 1e-3 else min(first, seconds_a_row(predict, batch, 0.1))

    @cached_property
    def _plain_seconds(self) -> float:
        weights = np.random.default_rng(0).random((self.n_classes, self.X.shape[1]), np.float32)
        return self.seconds_a_row(baseline(LinearHead(weights), is_sparse(self.X)))


def _multiply_adds(model: Any, X: Rows) -> float:
    if linear_part(model):
        return index_of(model).multiply_adds(X, 1)
    return multiply_adds(model, X)


def compare(
    train: Dataset,
    test: Dataset,
    methods: Sequence[str],
    budget: int | None = None,
    **parameters: Any,
) -> Iterator[Result]:
    """With a budget, each method that can is set to about that many dot products a row."""
    X, y = train.X, train.require_labels()
    judge = Judge(test, len(np.unique(y)))
    for method in methods:
        model = catalogue.make(method, X, **parameters)
        if budget is not None:
            model.set_params(**catalogue.within_budget(method, judge.n_classes, budget))
        yield judge.measure(method, partial(model.fit, X, y))


def as_table(results: Sequence[Result]) -> list[list[str]]:
    """Return a header and a row for each method that ran."""
    header = "Method|Top-1|Per class|Top-5|Dot products|S_te|Multiply-adds|µs a row|Speed-up"
    header += "|Training|Size"
    return [header.split("|")] + [
        [
            r.method,
            *(f"{share:.1%}" for share in (r.accuracy, r.mean_class_accuracy, r.top5_accuracy)),
            f"{r.dot_products:,.0f}",
            _ratio(r.s_te),
            f"{r.multiply_adds:,.0f}",
            f"{(r.seconds_a_row or 0) * 1e6:,.1f}",
            _ratio(r.speedup),
            f"{r.training_seconds:.1f} s",
            _size(r.bytes or 0),
        ]
        for r in results
        if r.accuracy is not None
    ]


def best_in_table(results: Sequence[Result]) -> list[list[bool]]:
    """Return, for each figure in `as_table`'s rows, whether no method has a better one."""
    signs = {"accuracy": 1, "mean_class_accuracy": 1, "top5_accuracy": 1, "dot_products": -1}
    signs |= {"s_te": 1, "multiply_adds": -1, "seconds_a_row": -1, "speedup": 1}
    signs |= {"training_seconds": -1, "bytes": -1}
    ran = [result for result in results if result.accuracy is not None]
    merits = np.array([[s * (getattr(r, name) or 0) for name, s in signs.items()] for r in ran])
    return (merits == merits.max(axis=0)).tolist() if ran else []


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:,.1f} MB" if n_bytes >= 1e6 else f"{n_bytes / 1e3:,.1f} kB"


def notes(results: Sequence[Result]) -> list[str]:
    return [
        f"{r.method}{' did not run' * (r.accuracy is None)}: {r.note}" for r in results if r.note
    ]


def _ratio(value: Any) -> str:
    return f"{value:.1f}x" if value >= 1 else f"{value:.2g}x"
