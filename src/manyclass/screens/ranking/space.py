"""Rows as their centred scores, in few enough coordinates to solve an eigenproblem on."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ...index.index import Index
from ...runtime.blocks import blocks
from ...runtime.moments import Moments
from ...runtime.rows import Array, Rows, is_sparse, to_float32
from ..factorise import MAX_DIRECT_SIDE, factorise

_MAX_FACTORS = 1024
_LEADERS = 8


@dataclass(frozen=True, eq=False)
class Points:
    """Rows in a `ScoreSpace`, with what the head says of them."""

    Z: Array  # (n, dimensions)
    leaders: Array  # (n, 8): the head's best classes
    scores: Array  # theirs, less the mean class's
    targets: Array  # (n,): the true class where that is known and wanted, or else the head's best

    def __len__(self) -> int:
        return len(self.Z)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        parts = ([getattr(side, field.name) for side in (self, other)] for field in fields(self))
        return type(self)(*map(np.concatenate, parts))


class ScoreSpace:
    """With few classes the coordinates are the scores themselves, and otherwise their factors.

    Either way class c scores about mean_scores[c] + directions[c] @ z, beside the mean class.
    """

    def __init__(self, exact: Index, X: Rows, rng: np.random.Generator) -> None:
        self.exact, self.weights = exact, (weights := exact.weights.in_float32)
        moments, self.has_sparse_rows = Moments.of(X), is_sparse(X)
        self.mean_row, deviation = to_float32(moments.mean), to_float32(moments.deviation())
        self.mean_class = to_float32(weights.mean(axis=0, dtype=np.float64))
        self._raw_mean_scores = weights @ self.mean_row + weights.bias
        self.mean_scores = self._raw_mean_scores - self._raw_mean_scores.mean()
        self._basis: Array | None = None
        if weights.n_classes <= min(weights.n_features, MAX_DIRECT_SIDE):
            self.directions = np.eye(weights.n_classes, dtype=np.float32)
        else:
            factors = factorise(weights, X, _MAX_FACTORS, rng)
            decoder = factors.decoder[:]
            sizes = np.maximum(np.linalg.norm(decoder, axis=0), 1e-30)
            self.directions = to_float32(decoder / sizes)
            self._basis = to_float32(factors.projection * sizes)
        self.dimensions = self.directions.shape[1]
        # The coordinates' covariance if features were independent, which needs few rows.
        self.prior_covariance = np.zeros((self.dimensions,) * 2)
        for features in self._feature_blocks():
            block = self._basis_rows(features) * deviation[features, None]
            self.prior_covariance += block.T @ block

    def points(self, X: Rows, y: Array | None, n_jobs: int | None) -> Points:
        """`y` holds class indices, and −1 for a label that the head lacks."""
        leaders, scores = self.exact.best(X, min(_LEADERS, self.weights.n_classes), n_jobs)
        level = X @ self.mean_class + self.weights.bias.mean()
        targets = leaders[:, 0] if y is None else np.where(y >= 0, y, leaders[:, 0])
        Z = np.empty((X.shape[0], self.dimensions), np.float32)
        for rows in blocks(len(Z), self.dimensions, 2**22):
            if self._basis is None:
                Z[rows] = self.weights.scores(X[rows]) - self._raw_mean_scores
                Z[rows] -= Z[rows].mean(axis=1, keepdims=True)
            else:
                Z[rows] = X[rows] @ self._basis - self.mean_row @ self._basis
        return Points(Z, leaders, to_float32(scores - level[:, None]), targets)

    def on_features(self, combinations: Array) -> Array:
        """Return the (n_features, L) scorers of x − mean_row that give z @ combinations."""
        combinations = to_float32(combinations)
        return np.vstack([self._basis_rows(at) @ combinations for at in self._feature_blocks()])

    def _feature_blocks(self) -> list[slice]:
        return blocks(self.weights.n_features, self.dimensions, 2**22)

    def _basis_rows(self, features: slice) -> Array:
        if self._basis is None:
            return (self.weights[:, features] - self.mean_class[features]).T
        return self._basis[features]
