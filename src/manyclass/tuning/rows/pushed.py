"""Hard rows, made from the head itself, which stand for drift.

Calibration rows show few of a head's classes winning. A pushed row is one of them, moved toward a
class that is drawn at random until that class about ties with the row's best.
"""

import numpy as np
import scipy.sparse

from ...runtime.blocks import blocks
from ...runtime.rows import Array, Rows, is_sparse, stack_rows, to_dense, values_a_row
from ...screens.builder import Builder
from .truth import Truth

_LEAST_GAIN = 0.3  # of a class's own rise: a near twin of the best would need an endless push
_JITTER = 0.01  # or else float32's rounding would decide the tie
_MOST_STEPS = 1000  # each is about as long as a row


def pushed_rows(truth: Truth, n_rows: int, builder: Builder) -> Rows:
    weights, parts = builder.weights, []
    matrix = weights if weights.by_class is None else weights.by_class
    width = weights.n_features if weights.by_class is None else 1
    for block in blocks(n_rows, width, 2**21):
        rows = np.arange(block.start, block.stop) % len(truth.rows)
        X, best = truth.X[rows], truth.winners[rows, -1]
        classes = builder.rng.integers(weights.n_classes, size=len(rows))
        theirs = matrix[classes]
        moves = builder.toward(classes) if weights.by_class is None else theirs
        if is_sparse(X) and not is_sparse(moves):
            moves = _strongest(moves, theirs, max(1, round(values_a_row(truth.X))))
        leads = (theirs - matrix[best]).astype(float)
        behind = weights.bias[best] - weights.bias[classes] - _products(leads, X)
        rise = _products(theirs, moves) - moves @ weights.coarse_mean
        gain = np.maximum(_products(leads, moves), _LEAST_GAIN * rise)
        steps = np.divide(behind, gain, out=np.zeros(len(rows)), where=gain > 0)
        steps *= builder.rng.normal(1, _JITTER, len(rows))
        # A class that a bias keeps far out of reach is left there.
        moves = scipy.sparse.diags_array(np.where(steps < _MOST_STEPS, steps, 0)) @ moves
        parts.append((X + (moves if is_sparse(X) else to_dense(moves))).astype(np.float32))
    return stack_rows(parts)


def _products(first: Rows, second: Rows) -> Array:
    """Of each row with its counterpart."""
    if is_sparse(second):
        return np.ravel(second.multiply(first).sum(axis=1))
    return _products(second, first) if is_sparse(first) else np.vecdot(first, second)


def _strongest(moves: Array, classes: Array, n: int) -> Rows:
    """A sparse row gains only the n features that favour its class most."""
    gains = moves * classes
    least = np.partition(gains, -min(n, gains.shape[1]))[:, -min(n, gains.shape[1]), None]
    return scipy.sparse.csr_array(np.where((gains >= least) & (gains > 0), moves, 0))
