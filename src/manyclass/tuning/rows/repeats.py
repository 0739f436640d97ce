"""Find rows that repeat or depend on others. They are less evidence than their number says."""

import numpy as np
from scipy.spatial import KDTree

from ...index.weights.base import Weights
from ...runtime.blocks import blocks
from ...runtime.partitions import Partitioned
from ...runtime.rows import Array, Rows

_N_DIRECTIONS = 8
# A cell's side, against the rows' spread and their size: a row that is computed twice may differ
# in its last bits.
_OF_SPREAD = 2**-10
_OF_SIZE = 2**-16
_RIDGE = 0.01  # so that whitening does not blow up the jitter between copies
_SURE_DEVIATIONS = 4
_N_RUNS = 128  # long enough to hold a document or a scene, and many enough to certify by
_NEAR = 0.2  # of a usual row's distance from the mean
_FEW_COPIES = 0.05  # such a share of the rows cannot move a bound


def distinct_rows(X: Rows, weights: Weights) -> Array:
    return distinct_in(sketch_of(X, weights))


def distinct_in(sketch: Array) -> Array:
    """Return the first of each set of rows that are alike along every direction."""
    cells = np.column_stack([_cells(column) for column in sketch.T])
    return np.sort(np.unique(cells, axis=0, return_index=True)[1])


def groups_in(sketch: Array, y: Array | None) -> Array | None:
    """Return each row's group, if any rows are near copies, or neighbours resemble each other by
    more than their labels explain. Rows that are only sorted by class are independent."""
    n_rows, centred = len(sketch), sketch - sketch.mean(axis=0)
    centred /= centred.std(axis=0).clip(1e-300)
    values, vectors = np.linalg.eigh(centred.T @ centred / n_rows)
    white = centred @ vectors / np.sqrt(values + _RIDGE)
    rest = white if y is None else white - _class_means(white, y)
    steps = np.vecdot(rest[1:], rest[:-1])
    has_runs = steps.sum() > _SURE_DEVIATIONS * np.linalg.norm(steps)
    groups = np.arange(n_rows) * min(_N_RUNS, n_rows) // n_rows if has_runs else np.arange(n_rows)

    # A copy joins the first row that it is near to, so that no chain of copies joins all.
    tree, radius = KDTree(white), _NEAR * np.sqrt(np.vecdot(white, white).mean())
    is_free = tree.query(white, [2], distance_upper_bound=radius)[0][:, 0] < np.inf
    has_copies = is_free.mean() > _FEW_COPIES
    for row in np.flatnonzero(is_free) if has_copies else ():
        if is_free[row]:
            near = np.array(tree.query_ball_point(white[row], radius))
            groups[near[is_free[near]]], is_free[near] = groups[row], False
    return groups if has_runs or has_copies else None


def _class_means(rows: Array, y: Array) -> Array:
    """Return each row's class's."""
    _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    return np.array([np.bincount(classes, column) / sizes for column in rows.T]).T[classes]


def sketch_of(X: Rows, weights: Weights) -> Array:
    """Return the rows along some directions. Half of those are random, and the others are classes'
    weights, which are blind to the units."""
    rng = np.random.default_rng(0)
    classes = weights[rng.integers(weights.n_classes, size=_N_DIRECTIONS)]
    directions = np.vstack([classes, rng.standard_normal(classes.shape, np.float32)])
    directions /= np.maximum(np.abs(directions).sum(axis=1, keepdims=True), 1e-30)
    numbers, directions = np.arange(X.shape[0]), directions.T.astype(float)
    if isinstance(X, Partitioned):
        sketch = X.reduce(_sketch, lambda a, b: np.vstack([a, b]), [numbers], directions)
    else:
        sketch = np.vstack([_sketch(X[at], numbers[at], directions) for at in _blocks(X)])
    return sketch[np.argsort(sketch[:, 0]), 1:]


def _blocks(X: Rows) -> list[slice]:
    return blocks(X.shape[0], min(X.shape[1], 4096), 2**22)


def _sketch(X: Rows, numbers: Array, directions: Array) -> Array:
    return np.column_stack([numbers, X @ directions])


def _cells(values: Array) -> Array:
    low, middle, high = np.quantile(np.unique(values), [0.25, 0.5, 0.75])
    side = max(_OF_SPREAD * (high - low), _OF_SIZE * abs(middle), 1e-40)
    return np.rint((values - middle) / side) + 0.0  # so that −0 is 0
