"""Answer among the classes that a caller allows.

The best allowed class is often far down its row, where no promise was measured. So a screen's
answer is taken only if it is all allowed, and otherwise the search is exact.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..runtime.rows import Array, Rows, is_sparse
from .best import Best
from .index import Index, exact_index
from .links import Link

_GATHERED_SHARE = 1 / 5  # beyond this, scanning all classes in int8 beats gathering these
_FEW_ROWS = 6  # are gathered for one by one
# A set gets a table of its own once gathering has taken as long as building that will.
_GATHERINGS_A_TABLE = 60
_ROWS_A_GATHERING = 10


@dataclass(eq=False)
class OneSet:
    """The same classes for every row."""

    index: Index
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
        if self.index.plan.mode != "screen" or self._share**k < 1 / 2:
            return self._exactly(X, k, n_jobs)
        indices, scores = self.index.best(X, k, n_jobs)
        if len(rows := np.flatnonzero(~self._is_allowed[indices].all(axis=1))):
            indices[rows], scores[rows] = self._exactly(X[rows], k, n_jobs)
        return indices, scores

    def _exactly(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        self.n_gatherings += max(1, X.shape[0] / _ROWS_A_GATHERING)
        if self.n_gatherings > _GATHERINGS_A_TABLE and self._screened.screens(X):
            index = self._screened
        elif self._share > _GATHERED_SHARE and self.index.exact.screens(X):
            index = self._masked
        elif X.shape[0] >= _FEW_ROWS and not is_sparse(X):
            index = self._gathered
        else:
            spans = np.full((X.shape[0], 2), (0, len(self.classes)), np.int64)
            return self.index.weights.best_listed(X, k, self.classes, spans, n_jobs)
        indices, scores = index.best(X, k, n_jobs)
        return self.classes.take(indices), scores

    @property
    def _share(self) -> float:
        return len(self.classes) / self.index.weights.n_classes

    @cached_property
    def _is_allowed(self) -> Array:
        return np.bincount(self.classes, minlength=self.index.weights.n_classes) > 0

    @cached_property
    def _gathered(self) -> Index:
        return Index(self.index.weights).edited(self.classes)

    @cached_property
    def _screened(self) -> Index:
        return exact_index(self._gathered.weights, self.index.profile)

    @cached_property
    def _masked(self) -> Index:
        return self.index.exact.edited(self.classes)


@dataclass(frozen=True, eq=False)
class SetForEachRow:
    """Sorted classes for each row, which are scored exactly."""

    index: Index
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
        indices, scores = self.index.weights.best_listed(X, depth, classes, spans, n_jobs)
        if link is not None:
            filled = indices[:, 0] >= 0
            scores[filled] = link.of_all(scores[filled])
        return indices[:, :k], scores[:, :k]


def _no_class(X: Rows) -> Best:
    return np.full((X.shape[0], 1), -1), np.zeros((X.shape[0], 1), np.float32)
