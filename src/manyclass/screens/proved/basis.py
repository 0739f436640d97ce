"""Coordinates in which rows and classes are equally large, which makes |x| |w| least."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...index.screen.signs import N_WHOLE
from ...index.weights.base import Weights
from ...runtime.moments import Moments
from ...runtime.rows import Array, Rows, to_float32

_SAMPLE_VALUES = 2**23  # of classes or rows: a rough basis loses nothing but a little speed
_MIN_SHRINKAGE = 0.03  # of the rows' covariance, so that no direction is left to chance
_BIAS_DEVIATIONS = 10  # median ones
_RIDGE = 1e-4  # of the classes' mean variance, which keeps the basis well conditioned


@dataclass(frozen=True, eq=False)
class Basis:
    """(x − mean_row) · w is exactly ((x − mean_row) @ to_rows) · (w @ to_classes)."""

    mean_row: Array
    to_rows: Array
    to_classes: Array
    variances: Array  # of each coordinate on both sides, largest first
    # Without rows, the first coordinates may be far larger than they were taken to be, and would
    # drown the signs of the others. So this many are kept whole.
    n_whole: int = 0

    @classmethod
    def of(cls, weights: Weights, X: Rows | None) -> Self:
        n_features, n_sampled = weights.n_features, _SAMPLE_VALUES // weights.n_features
        some = slice(None, None, -(-weights.n_classes // n_sampled))
        classes = weights[some] - to_float32(weights.coarse_mean)
        if X is None:
            return cls._of_classes(classes, weights.bias[some], weights.moments.deviation())
        moments = Moments.of(X := X[:n_sampled])
        unit = moments.deviation()
        shrinkage = max(_MIN_SHRINKAGE, n_features / (n_features + 2 * len(X)))
        correlation = _gram((X - moments.mean) / unit) * (1 - shrinkage)
        np.fill_diagonal(correlation, 1)
        root = np.linalg.cholesky(correlation)
        values, vectors = _spectrum(root.T @ _gram(classes * unit) @ root)
        to_classes = unit[:, None] * (root @ vectors) / values**0.25
        to_rows = np.linalg.solve(root.T, vectors) / unit[:, None] * values**0.25
        return cls(to_float32(moments.mean), to_rows, to_classes, np.sqrt(values))

    @classmethod
    def _of_classes(cls, classes: Array, bias: Array, deviation: Array) -> Self:
        """Whiten the classes, so that any row's errors are in proportion to its scores' spread.

        Rows are taken to lie around the point at which the classes' scores are most alike.
        """
        values, vectors = _spectrum(_gram(classes / deviation))
        vectors_in, vectors_out = vectors / deviation[:, None], vectors * deviation[:, None]
        # A masked class's bias is no sign of where the rows lie.
        middle = np.median(bias)
        reach = _BIAS_DEVIATIONS * np.median(np.abs(bias - middle))
        bias = bias.clip(middle - reach, middle + reach)
        pull = (bias - bias.mean(dtype=float)) @ classes / len(classes)
        mean_row = -vectors_in @ (pull @ vectors_in / values)
        variances = np.sqrt(values / values[min(N_WHOLE, len(values) - 1)]).clip(1)
        size = np.sqrt(values / variances)
        n_whole = N_WHOLE if len(values) >= 2 * N_WHOLE else 0
        return cls(to_float32(mean_row), vectors_out * size, vectors_in / size, variances, n_whole)

    def some_rows(self, rng: np.random.Generator) -> Array:
        """Return rows that are as the basis expects, to price a plan by where there are none."""
        rows = rng.standard_normal((64, len(self.variances))) * np.sqrt(self.variances)
        return to_float32(self.mean_row + rows @ self.to_classes.T)


def _gram(rows: Array) -> Array:
    size = float(np.abs(rows).max()) or 1.0  # or else float32 might overflow
    rows = to_float32(rows / size)
    return (rows.T @ rows).astype(float) * (size**2 / len(rows))


def _spectrum(covariance: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(covariance)
    return values[::-1].clip(0) + _RIDGE * (values.mean() or 1.0), vectors[:, ::-1]
