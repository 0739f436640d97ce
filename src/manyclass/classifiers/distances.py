"""Exact Euclidean neighbours, through a head whose scores are products.

A class's weights w are its centroid less the origin o, and its score is x·w − w·(w/2 + o). That is
half of ‖x − o‖² less the squared distance, so far from the origin it is a small difference of large
numbers. The head therefore only finds the classes within what float32 can lose of the best, and
their distances are then taken from differences.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..index.best import Best
from ..index.weights.base import Weights
from ..runtime.blocks import blocks
from ..runtime.moments import coarse_mean
from ..runtime.rows import LANES, Array, Rows, is_sparse, require_finite, to_dense

# Takes some rows' numbers, a depth, and their least scores and slacks.
Finder = Callable[[Array | slice, int, Array, Array], Best]

_EPSILON = float(np.finfo(np.float32).eps)
_SPARE = 3  # classes that are asked for at first, beyond those wanted
_GROWTH = 8
_CANCELLED = 1e-5  # a squared distance below this share of the squared norms has few digits left


def origin_for(centroids: Array) -> Array:
    """Zero, but for the features whose values share so many digits that taking it off is exact."""
    if len(centroids) < 3:  # their mean would give them away
        return np.zeros(centroids.shape[1])
    centre = coarse_mean(centroids)
    return np.where(np.abs(centre) > 2 * np.ptp(centroids, axis=0), centre, 0)


def radius_of(weights: Array) -> float:
    """A power of two that no class's weights are longer than."""
    return float(
        np.ldexp(1.0, np.frexp(np.sqrt(np.vecdot(weights, weights, dtype=float).max()))[1])
    )


@dataclass(frozen=True, eq=False)
class Distances:
    """A gallery's centroids, to all the digits that its examples had."""

    weights: Weights
    remainders: Weights | None  # what float32 lost of float64 centroids
    origin: Array
    radius: float

    def offsets(self, classes: Array | slice) -> Array:
        """Return these centroids less the origin."""
        offsets = self.weights[classes].astype(float)
        return offsets if self.remainders is None else offsets + self.remainders[classes]

    def nearest(
        self, X: Rows, k: int, least: Array | None, find: Finder, needs_scores: bool
    ) -> Best:
        """Return each row's k nearest classes and their negative distances."""
        slack, floors = self._slack(X), np.full(X.shape[0], -np.inf)
        if least is not None:
            floors = (self._squares(X) + least * np.abs(least)) / 2 - slack

        def settled(rows: Array | slice, depth: int) -> Best:
            depth = min(depth, self.weights.n_classes)
            found, scores = find(rows, depth, floors[rows], slack[rows])
            last = min(k, found.shape[1])
            cut = np.maximum(scores[:, last - 1] - slack[rows], floors[rows])
            is_near = (scores >= cut[:, None]) & (found >= 0)
            if not needs_scores and not is_near[:, last:].any():
                return found[:, :last], scores[:, :last]
            best = self._by_differences(X[rows], np.where(is_near, found, -1), last)
            if found.shape[1] == depth < self.weights.n_classes:
                crowded, deeper = np.flatnonzero(is_near[:, -1]), _GROWTH * depth
                for part in blocks(len(crowded), deeper, 2**22):
                    at = crowded[part]
                    best[0][at], best[1][at] = settled(np.arange(X.shape[0])[rows][at], deeper)
            return best

        return settled(slice(None), k + _SPARE)

    def all_scores(self, X: Rows) -> Array:
        """Return every negative distance: (n, n_classes)."""
        require_finite(X)
        scores = np.empty((X.shape[0], self.weights.n_classes), self._score_type)
        for classes in blocks(self.weights.n_classes, X.shape[1], 2**20):
            offsets = self.offsets(classes)
            for rows in blocks(X.shape[0], max(offsets.shape), 2**22):
                moved = to_dense(X[rows], float) - self.origin
                norms = np.vecdot(moved, moved)[:, None] + np.vecdot(offsets, offsets)
                squares = norms - 2 * (moved @ offsets.T)
                near = np.nonzero(squares < _CANCELLED * norms)
                for at in blocks(len(near[0]), X.shape[1], 2**22):
                    apart = moved[near[0][at]] - offsets[near[1][at]]
                    squares[near[0][at], near[1][at]] = np.vecdot(apart, apart)
                scores[rows, classes] = -np.sqrt(squares)
        return scores

    @property
    def _score_type(self) -> np.dtype:
        return self.weights.dtype if self.remainders is None else np.dtype(float)

    def _slack(self, X: Rows) -> Array:
        """Twice the most that a score can be off by: once for the best, and once for a rival."""
        squares = (
            X.astype(float).power(2).sum(axis=1) if is_sparse(X) else np.vecdot(X, X, dtype=float)
        )
        size = np.sqrt(np.ravel(squares)) + (np.sqrt(self.origin @ self.origin) + self.radius)
        roundings = X.shape[1] / LANES + 16  # a lane's additions, and a few more
        if is_sparse(X):  # which is summed in one chain
            roundings = np.diff(X.indptr) + 16
        return size * (roundings * _EPSILON * self.radius)

    def _squares(self, X: Rows) -> Array:
        """Of each row's distance from the origin."""
        if is_sparse(X):
            squares = np.ravel(X.astype(float).power(2).sum(axis=1))
            return squares - 2 * (X @ self.origin) + self.origin @ self.origin
        return np.vecdot(moved := X - self.origin, moved)

    def _by_differences(self, X: Rows, candidates: Array, k: int) -> Best:
        """Candidates of −1 are none. Ties go to the lowest class."""
        squares, (rows, places) = np.full(candidates.shape, np.inf), np.nonzero(candidates >= 0)
        for at in blocks(len(rows), X.shape[1], 2**20):
            apart = to_dense(X[rows[at]], float) - self.origin
            apart -= self.offsets(candidates[rows[at], places[at]])
            squares[rows[at], places[at]] = np.vecdot(apart, apart)
        best = np.arange(len(squares))[:, None], np.lexsort((candidates, squares))[:, :k]
        return candidates[best], -np.sqrt(squares[best]).astype(self._score_type)
