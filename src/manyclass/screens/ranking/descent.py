"""Fit the projection and the decoder together, by Adam on the cross-entropy of the responses.

The Gaussian solution spreads all classes apart, and this moves apart those that are confused.
With a few rows a class it would learn them by heart, so the projections get noise, and as many
rows as the recipe's prior stands for are made up: a real row, moved to another class's mean.
"""

import numpy as np

from ...runtime.progress import track
from ...runtime.rows import Array
from .discriminant import Discriminant, Rater

_STEPS = 300
_BATCH = 256
_RATE = 0.03  # of each part's own size
_NOISE = 1.25  # in deviations within a class
_SHARPNESS = 0.3  # the Gaussian's logits are far too sure of themselves
_MAX_COLUMNS = 4096  # of more classes, a step sees the rows' leaders and a sample


class _Adam:
    """One step size for a whole part, which suits whitened coordinates. It falls to zero."""

    def __init__(self, values: Array, size: float) -> None:
        self.values, self._size = values.copy(), size
        self._momentum, self._power = np.zeros_like(values), 0.0

    def step(self, gradient: Array, number: int, rows: Array | slice = slice(None)) -> None:
        self._momentum[rows] += 0.1 * (gradient - self._momentum[rows])
        self._power += 0.01 * (float(np.mean(np.square(gradient), dtype=float)) - self._power)
        unbiased = np.sqrt(self._power / (1 - 0.99**number)) * (1 - 0.9**number)
        rate = _RATE * self._size * (1 - number / _STEPS) / (unbiased + 1e-12)
        self.values[rows] -= np.float32(rate) * self._momentum[rows]


def descend(start: Discriminant, rank: int, rng: np.random.Generator) -> Rater:
    first = start.gaussian(rank)
    axes, decoder = (_Adam(part, float(np.sqrt(np.mean(np.square(part))))) for part in first[:2])
    offset = _Adam(first[2], 1.0)
    n_classes, n_rows = len(offset.values), len(start.classes)
    Z, means = start.whitened
    n_made_up = round(_BATCH * (1 - n_rows / start.counts.sum()))

    for number in track(range(1, _STEPS + 1), "Ranking"):
        rows = rng.integers(n_rows, size=_BATCH)
        z, classes, shares = Z[rows], start.classes[rows], start.shares[rows]
        others = rng.integers(n_classes, size=n_made_up)
        z[:n_made_up] += means[others] - means[classes[:n_made_up, 0]]
        classes[:n_made_up] = others[:, None]
        columns: Array | slice = slice(None)
        if n_classes > _MAX_COLUMNS:
            rivals = (
                start.cloud.points.leaders[rows],
                rng.integers(n_classes, size=_MAX_COLUMNS // 2),
            )
            columns = np.unique(np.concatenate([classes, *rivals], axis=None))
            classes = np.searchsorted(columns, classes)

        u = z @ axes.values + np.float32(_NOISE) * rng.standard_normal((_BATCH, rank), np.float32)
        weights = decoder.values[columns]
        errors = _softmax(u @ weights.T + offset.values[columns])
        np.subtract.at(errors, (np.arange(_BATCH)[:, None], classes), shares)
        axes.step(z.T @ (errors @ weights), number)
        decoder.step(errors.T @ u, number, columns)
        offset.step(errors.sum(axis=0), number, columns)
    return Rater(start.whitener @ axes.values, decoder.values, offset.values)


def _softmax(logits: Array) -> Array:
    logits -= logits.max(axis=1, keepdims=True)
    logits *= _SHARPNESS
    np.exp(np.maximum(logits, -25, out=logits), out=logits)  # denormals would slow every product
    logits /= logits.sum(axis=1, keepdims=True)
    return logits
