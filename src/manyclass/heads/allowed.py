"""Answer among the classes that a caller allows.

The best allowed class is often far down its row, where no promise was measured. So a screen's
answer is taken only if it is all allowed, and otherwise the search is exact.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..runtime.labels import label_list
from ..runtime.rows import Array, Rows, is_sparse
from .best import Best
from .links import Link
from .search import Search, exact_search

_GATHERED_SHARE = 1 / 5  # beyond this, scanning all classes in int8 beats gathering these
_FEW_ROWS = 6  # are gathered for one by one
# A set gets a table of its own once gathering has taken as long as building that will.
_GATHERINGS_A_TABLE, _ROWS_A_GATHERING = 60, 10


@dataclass(eq=False)
class OneSet:
    search: Search
    classes: Array  # sorted indices
    n_gatherings: float = 0

    def of_rows(self, rows: Array | slice, n_rows: int) -> Self:
        return self

    def best(self, X: Rows, k: int, link: Link | None, n_jobs: int | None) -> Best:
        """With a link, probabilities are shared among the allowed classes alone."""
        if not (k := min(k, len(self.classes))):
            return _no_class(X)
        if link is not None:
            indices, scores = self._gathered.most_probable(X, k, link, n_jobs)
            return self.classes[indices], scores
        if self.search.plan.mode != "screen" or self._share**k < 1 / 2:
            return self._exactly(X, k, n_jobs)
        indices, scores = self.search.best(X, k, n_jobs)
        if len(rows := np.flatnonzero(~self._is_allowed[indices].all(axis=1))):
            indices[rows], scores[rows] = self._exactly(X[rows], k, n_jobs)
        return indices, scores

    def _exactly(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        self.n_gatherings += max(1, X.shape[0] / _ROWS_A_GATHERING)
        if self.n_gatherings > _GATHERINGS_A_TABLE and self._own.screens(X):
            search = self._own
        elif self._share > _GATHERED_SHARE and self.search.exact.screens(X):
            search = self._masked
        elif X.shape[0] >= _FEW_ROWS and not is_sparse(X):
            search = self._gathered
        else:
            spans = np.full((X.shape[0], 2), (0, len(self.classes)), np.int64)
            return self.search.weights.best_listed(X, k, self.classes, spans, n_jobs)
        indices, scores = search.best(X, k, n_jobs)
        return self.classes.take(indices), scores

    @property
    def _share(self) -> float:
        return len(self.classes) / self.search.weights.n_classes

    @cached_property
    def _is_allowed(self) -> Array:
        return np.bincount(self.classes, minlength=self.search.weights.n_classes) > 0

    @cached_property
    def _gathered(self) -> Search:
        return Search(self.search.weights).edited(self.classes)

    @cached_property
    def _own(self) -> Search:
        return exact_search(self._gathered.weights, self.search.usual)

    @cached_property
    def _masked(self) -> Search:
        return self.search.exact.edited(self.classes)


@dataclass(frozen=True, eq=False)
class SetForEachRow:
    search: Search
    sets: list[Array]

    def of_rows(self, rows: Array | slice, n_rows: int) -> Self:
        if len(self.sets) != n_rows:
            raise ValueError(f"allowed has {len(self.sets)} sets, but X has {n_rows} rows.")
        return replace(self, sets=[self.sets[row] for row in np.arange(n_rows)[rows]])

    def best(self, X: Rows, k: int, link: Link | None, n_jobs: int | None) -> Best:
        """A place that a row's set cannot fill has class −1."""
        if not (k := min(k, most := max(map(len, self.sets)))):
            return _no_class(X)
        ends = np.cumsum(sizes := list(map(len, self.sets)), dtype=np.int64)
        spans, classes = np.column_stack([ends - sizes, ends]), np.concatenate(self.sets)
        depth = k if link is None else most
        indices, scores = self.search.weights.best_listed(X, depth, classes, spans, n_jobs)
        if link is not None:
            filled = indices[:, 0] >= 0
            scores[filled] = link.of_all(scores[filled])
        return indices[:, :k], scores[:, :k]


class Doorkeeper:
    """Turns labels into classes. It remembers the last set, which callers often repeat."""

    def __init__(self, search: Search, labels: Array) -> None:
        self.search, self.labels = search, labels
        self._last: tuple[Any, OneSet] | None = None
        names = labels.tolist()
        self._index = dict(zip(names, range(len(names)), strict=True))
        # A checkpoint may give several classes one label.
        is_shared = len(self._index) < len(names)
        self._namesake = np.array([self._index[name] for name in names]) if is_shared else None

    def admit(self, allowed: Any) -> OneSet | SetForEachRow:
        wanted = allowed if type(allowed) is np.ndarray and allowed.ndim else label_list(allowed)
        if len(wanted) and _is_a_set(wanted[0]):
            return SetForEachRow(self.search, [self._classes(label_list(own)) for own in wanted])
        is_typed = isinstance(wanted, np.ndarray) and wanted.dtype.kind in "iuU"
        key = (allowed.dtype, allowed.tobytes()) if is_typed else label_list(wanted)
        if (last := self._last) is None or last[0] != key:
            self._last = last = key, OneSet(self.search, self._classes(label_list(wanted)))
        return last[1]

    def _classes(self, labels: Sequence[Any]) -> Array:
        if labels and isinstance(labels[0], bool | np.bool_) and self.labels.dtype != bool:
            raise ValueError("allowed takes labels, and not a mask: pass classes[mask].")
        try:
            found = np.unique(np.fromiter(map(self._index.__getitem__, labels), np.int32))
        except KeyError as error:
            raise ValueError(f"allowed has the label {error}, which no class has.") from None
        if self._namesake is not None:
            found = np.flatnonzero(np.isin(self._namesake, found)).astype(np.int32)
        return found[self.search.weights.bias[found] > -np.inf]


def _no_class(X: Rows) -> Best:
    return np.full((X.shape[0], 1), -1), np.zeros((X.shape[0], 1), np.float32)


def _is_a_set(item: Any) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | bytes)
