"""Means and variances of rows, accumulated in float64 a block at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .blocks import blocks
from .rows import Array, Rows, is_sparse, to_dense

_CACHED_VALUES = 2**20
_STEP_OVER_PULL = 4  # a coarse mean's step, over the most that one member can move the mean
_FINEST_COUNT = 16  # fewer members get the step of this many, so that it stays a usable centre


@dataclass(frozen=True, eq=False)
class Moments:
    """Each column's mean and variance."""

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

    def coarse_variance(self) -> Array:
        """To half an octave, which says next to nothing of any one member."""
        with np.errstate(divide="ignore"):
            return np.exp2(np.rint(2 * np.log2(self.variance)) / 2)


def coarse_mean(X: Rows) -> Array:
    """Return the mean, rounded so that it and the other members do not give one member back."""
    if is_sparse(X):
        spans = np.ravel(X.max(axis=0).toarray()) - np.ravel(X.min(axis=0).toarray()).astype(float)
    else:
        parts = (X[rows] for rows in blocks(X.shape[0], X.shape[1], _CACHED_VALUES))
        ends = [end for part in parts for end in (part.min(axis=0), part.max(axis=0))]
        spans = np.ptp(np.array(ends, float), axis=0)
    mean = np.ravel(X.mean(axis=0, dtype=np.float64))
    # A power of two, or the step itself would show the largest member.
    step = np.ldexp(1.0, np.frexp(_STEP_OVER_PULL * spans / max(X.shape[0], _FINEST_COUNT))[1])
    return np.where(spans > 0, np.rint(mean / step) * step, mean)


def covariance(X: Rows, mean: Array) -> Array:
    total = np.zeros((X.shape[1], X.shape[1]))
    for rows in blocks(X.shape[0], X.shape[1], 4 * _CACHED_VALUES):
        centred = to_dense(X[rows], np.float64) - mean
        total += centred.T @ centred
    return total / X.shape[0]
