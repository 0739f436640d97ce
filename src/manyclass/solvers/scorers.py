"""A trained bank: one matrix of weights, scored whole or a span at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .. import _native
from ..runtime.caches import WithCaches
from ..runtime.rows import LANES, Array, Rows, is_sparse, to_float32, to_native
from ..runtime.services import Stored


@dataclass(eq=False)
class Scorers(Stored, WithCaches):
    """Linear scorers, each a row of weights and a bias."""

    weights: Rows  # (n_scorers, n_features); pruned ones are sparse, and serve only as a head
    bias: Array
    n_iter: int = 1

    def __post_init__(self) -> None:
        if self.weights.ndim != 2 or self.bias.shape != self.weights.shape[:1]:
            raise ValueError("The scorers' weights and biases differ in shape.")

    def __len__(self) -> int:
        return len(self.bias)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        weights = np.concatenate([part.weights for part in parts], dtype=np.float32)
        bias = np.concatenate([part.bias for part in parts])
        return cls(weights, bias, max(part.n_iter for part in parts))

    def scores(self, X: Rows) -> Array:
        """Return (n, n_scorers)."""
        if self.weights.dtype == np.float64:
            return X @ self.weights.T + self.bias
        if is_sparse(X):
            whole = np.zeros((X.shape[0], 1), np.int32)
            return self.spans(X, whole, whole + len(self))[:, 0]
        scores = to_float32(X) @ self.weights.T
        scores += self.bias.astype(np.float32)
        return scores

    def spans(self, X: Rows, starts: Array, counts: Array) -> Array:
        """Score each row by its own runs of scorers: (n, runs, longest), padded with −infinity."""
        scores = np.full((*starts.shape, counts.max()), -np.inf, np.float32)
        starts, counts = (np.ascontiguousarray(part, np.int32) for part in (starts, counts))
        self._native_for(X).spans(to_native(X), starts, counts, scores)
        return scores

    def eliminate(self, X: Rows, n_classes: int) -> Array:
        """Walk the DAG of all pairs. Return the round that each class goes out in."""
        rounds = np.empty((X.shape[0], n_classes), np.float32)
        self._native_for(X).eliminate(to_native(X), rounds)
        return rounds

    def _native_for(self, X: Rows) -> _native.Scorers:
        return self._by_feature if is_sparse(X) else self._by_scorer

    @cached_property
    def _by_scorer(self) -> _native.Scorers:
        return _native.Scorers(to_float32(self.weights), to_float32(self.bias), False)

    @cached_property
    def _by_feature(self) -> _native.Scorers:
        weights = np.zeros((self.weights.shape[1], len(self) + LANES), np.float32)
        weights[:, :-LANES] = self.weights.T
        return _native.Scorers(weights, np.pad(to_float32(self.bias), (0, LANES)), True)
