"""What the calibration rows were like, and how far other rows have drifted from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..runtime.blocks import blocks
from ..runtime.caches import WithCaches
from ..runtime.moments import Moments, covariance
from ..runtime.rows import Array, Rows, is_sparse, to_dense, to_float32

_ALWAYS_CORRELATED = 128  # features
_MAX_CORRELATED = 2048
_MIN_SHRINKAGE = 0.05


@dataclass(frozen=True, eq=False)
class RowProfile(WithCaches):
    """The moments of the calibration rows, and their usual distance and gap."""

    mean: Array
    deviation: Array
    correlation: Array | None  # its lower triangle, row after row
    shrinkage: float  # of that toward the identity, to measure distances
    is_sparse: bool
    # Medians over rows that had no part in the above, or None where there were no true ones.
    distance: float | None = None
    gap: float | None = None  # between the best two scores

    @classmethod
    def of(cls, X: Rows, n_classes: int) -> Self:
        """The correlation is kept only where it is small beside the head."""
        (n_rows, n_features), moments = X.shape, Moments.of(X)
        deviation, correlation = moments.deviation(), None
        if n_features <= np.clip(n_classes / 4, _ALWAYS_CORRELATED, _MAX_CORRELATED):
            square = covariance(X, moments.mean) / np.outer(deviation, deviation)
            correlation = to_float32(square[np.tri(n_features, dtype=bool)])
        shrinkage = max(_MIN_SHRINKAGE, n_features / (n_features + n_rows))
        mean, deviation = to_float32(moments.mean), to_float32(deviation).clip(1e-30)
        return cls(mean, deviation, correlation, shrinkage, is_sparse(X))

    def __post_init__(self) -> None:
        n_pairs = len(self.mean) * (len(self.mean) + 1) // 2
        is_whole = self.correlation is None or self.correlation.shape == (n_pairs,)
        if self.deviation.shape != self.mean.shape or not is_whole:
            raise ValueError("The rows' moments do not fit together.")

    @property
    def moments(self) -> Moments:
        return Moments(self.mean.astype(float), self.deviation.astype(float) ** 2)

    def correlations(self) -> Array:
        """Return the whole matrix."""
        square, lower = np.empty(self.mean.shape * 2), np.tri(len(self.mean), dtype=bool)
        square[lower] = square.T[lower] = self.correlation
        return square

    def some_rows(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Return normal rows with these moments."""
        standard = rng.standard_normal((n_rows, len(self.mean)), np.float32)
        if self.correlation is not None:
            standard = standard @ to_float32(np.linalg.inv(self._whitener))
        return self.mean + standard * self.deviation

    def distances(self, X: Rows) -> Array:
        """Return each row's Mahalanobis distance from the mean."""
        if is_sparse(X) and self.correlation is None:
            precision, X = 1 / self.moments.variance, X.astype(float)
            pull = self.mean * precision
            squares = X.multiply(X) @ precision - 2 * (X @ pull) + self.mean @ pull
            return np.sqrt(np.maximum(squares, 0))
        distances = np.empty(X.shape[0])
        for rows in blocks(X.shape[0], X.shape[1], 2**20):
            standard = (to_dense(X[rows], float) - self.mean) / self.deviation
            if self.correlation is not None:
                standard = to_float32(standard.clip(-1e15, 1e15)) @ self._whitener
            distances[rows] = np.linalg.norm(standard.astype(float), axis=1)
        return distances

    def drift(self, distances: Array, gaps: Array | None = None) -> float | None:
        """By what share the median distance or gap differs from the usual one, either way."""
        pairs = (self.distance, distances), (self.gap, gaps)
        ratios = [
            np.clip(np.median(found) / median, 1e-6, 1e6)
            for median, found in pairs
            if median and found is not None
        ]
        return float(max(max(ratio, 1 / ratio) for ratio in ratios) - 1) if ratios else None

    @cached_property
    def _whitener(self) -> Array:
        shrunk = (1 - self.shrinkage) * self.correlations()
        shrunk += self.shrinkage * np.eye(len(shrunk))
        return to_float32(np.linalg.inv(np.linalg.cholesky(shrunk)).T)
