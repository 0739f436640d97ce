"""Means and variances of rows, accumulated in float64 a block at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .blocks import blocks
from .rows import Array, Rows, is_sparse, to_dense

_CACHED_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Moments:
    mean: Array
    variance: Array  # about that mean

    @classmethod
    def of(cls, X: Rows, centre: bool = True) -> Self:
        n_rows, n_features = X.shape
        if is_sparse(X):
            X = X.astype(np.float64)
            mean = np.ravel(X.mean(axis=0)) * centre
            return cls(mean, np.maximum(np.ravel(X.multiply(X).mean(axis=0)) - mean**2, 0))
        mean = X.mean(axis=0, dtype=np.float64) * centre
        squares = np.zeros(n_features)
        for rows in blocks(n_rows, n_features, _CACHED_VALUES):
            centred = X[rows] - mean
            squares += np.einsum("ij,ij->j", centred, centred)
        return cls(mean, squares / n_rows)

    def deviation(self) -> Array:
        """Standard deviations, with the typical one standing in where a column is constant."""
        varying = self.variance > 0
        typical = np.median(self.variance[varying]) if varying.any() else 1.0
        return np.sqrt(np.where(varying, self.variance, typical))


def covariance(X: Rows, mean: Array) -> Array:
    total = np.zeros((X.shape[1], X.shape[1]))
    for rows in blocks(X.shape[0], X.shape[1], 4 * _CACHED_VALUES):
        centred = to_dense(X[rows], np.float64) - mean
        total += centred.T @ centred
    return total / X.shape[0]
