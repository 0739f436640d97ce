"""Find rows that repeat others. They are no new evidence, so a certificate counts them once."""

import numpy as np

from ...index.weights.base import Weights
from ...runtime.blocks import blocks
from ...runtime.partitions import Partitioned
from ...runtime.rows import Array, Rows

_N_DIRECTIONS = 8
# A cell's side, against the rows' spread and their size: a row that is computed twice may differ
# in its last bits.
_OF_SPREAD = 2**-10
_OF_SIZE = 2**-16


def distinct_rows(X: Rows, weights: Weights) -> Array:
    """Return the first of each set of rows that are alike along some directions.

    Half of those are random. The others are classes' weights, which are blind to the units.
    """
    rng = np.random.default_rng(0)
    classes = weights[rng.integers(weights.n_classes, size=_N_DIRECTIONS)]
    directions = np.vstack([classes, rng.standard_normal(classes.shape, np.float32)])
    directions /= np.maximum(np.abs(directions).sum(axis=1, keepdims=True), 1e-30)
    numbers, directions = np.arange(X.shape[0]), directions.T.astype(float)
    if isinstance(X, Partitioned):
        sketch = X.reduce(_sketch, lambda a, b: np.vstack([a, b]), [numbers], directions)
    else:
        sketch = np.vstack([_sketch(X[at], numbers[at], directions) for at in _blocks(X)])
    cells = np.column_stack([_cells(column) for column in sketch[:, 1:].T])
    return np.sort(sketch[np.unique(cells, axis=0, return_index=True)[1], 0]).astype(int)


def _blocks(X: Rows) -> list[slice]:
    return blocks(X.shape[0], min(X.shape[1], 4096), 2**22)


def _sketch(X: Rows, numbers: Array, directions: Array) -> Array:
    return np.column_stack([numbers, X @ directions])


def _cells(values: Array) -> Array:
    low, middle, high = np.quantile(np.unique(values), [0.25, 0.5, 0.75])
    side = max(_OF_SPREAD * (high - low), _OF_SIZE * abs(middle), 1e-40)
    return np.rint((values - middle) / side) + 0.0  # so that −0 is 0
