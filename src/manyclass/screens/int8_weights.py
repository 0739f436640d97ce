"""Round a head itself to int8, so that its scores change as little as they can on some rows.

Features are rounded in turn, and those that follow take up each one's error as far as they are
correlated with it (GPTQ: Frantar and others, 2023). The weightiest come last and get a second byte,
so that they can take up even small errors. The bias takes up the mean row's share.
"""

import numpy as np

from ..index.weights.base import Weights
from ..index.weights.low_precision import Int8Weights
from ..index.weights.sparse import SparseWeights
from ..runtime.blocks import blocks, slices
from ..runtime.moments import Moments, covariance
from ..runtime.progress import track
from ..runtime.rows import Array, Rows, is_sparse, to_float32

_MAX_CORRELATED_FEATURES = 4096
_WINNING_ROWS = 512
_ALL_CLASSES = 0.1
_SHRINKAGE = 0.03
_FEATURES_AT_ONCE = 32
_FINE_SHARE = 1 / 6  # keeps the weights under 0.3 of their bytes in float32


def in_int8(weights: Weights, X: Rows | None) -> Weights:
    if isinstance(weights, SparseWeights):
        return weights.in_int8()
    classes = weights.moments
    gain, centre = _gain(weights, classes, X), to_float32(classes.mean)
    rows = Moments.of(np.zeros((1, weights.n_features)) if X is None else X)
    is_short = X is not None and not is_sparse(X) and X.shape[1] <= _MAX_CORRELATED_FEATURES
    n_fine = int(_FINE_SHARE * weights.n_features) if is_short else 0
    order, shares = _shares(X, rows, gain, n_fine) if is_short else (np.arange(len(gain)), None)
    fine = order[len(order) - n_fine :].astype(np.int32)

    codes, scale = np.empty(weights.shape, np.int8), np.empty(weights.n_classes, np.float32)
    fractions = np.empty((weights.n_classes, n_fine), np.int8)
    for at in track(blocks(weights.n_classes, weights.n_features, 2**21), "Rounding"):
        steps, scale[at] = _in_steps(weights[at], gain, centre)
        if shares is not None:
            steps[:, order] = _diffused(steps.T[order], shares, n_fine).T
        codes[at] = np.floor(steps + 0.5)
        fractions[at] = 256 * (steps[:, fine] - codes[at, fine])
    parts = scale, gain, centre, *((fractions, fine) if n_fine else ())
    rounded, bias = Int8Weights(codes, weights.bias, *parts), weights.bias.copy()
    for at in blocks(weights.n_classes, weights.n_features, 2**21):
        bias[at] += (weights[at] - rounded[at]) @ rows.mean
    return Int8Weights(codes, bias, *parts)


def _in_steps(matrix: Array, gain: Array, centre: Array) -> tuple[Array, Array]:
    """Return these classes' codes before rounding, and their scales."""
    balanced = (matrix - centre) / gain
    scale = np.maximum(np.abs(balanced).max(axis=1) / 127, 1e-30)
    return balanced / scale[:, None], scale


def _gain(weights: Weights, classes: Moments, X: Rows | None) -> Array:
    """The features' ranges are mostly those of the classes that win: theirs are the close calls."""
    squares = classes.deviation() ** 2
    if X is not None:
        winners = np.unique(weights.best(X[:_WINNING_ROWS], 2, -1)[0])
        squares = _ALL_CLASSES * squares + np.mean((weights[winners] - classes.mean) ** 2, axis=0)
    return to_float32(np.sqrt(squares).clip(1e-30))


def _shares(X: Rows, rows: Moments, gain: Array, n_fine: int) -> tuple[Array, Array]:
    """Return the features in turn, and the share of each error that later ones take."""
    deviation = rows.deviation()
    order = np.roll(np.argsort(-deviation * gain, kind="stable"), -n_fine)
    shrinkage = max(_SHRINKAGE, X.shape[1] / (X.shape[1] + 8 * X.shape[0]))
    correlation = covariance(X, rows.mean) / np.outer(deviation, deviation) * (1 - shrinkage)
    np.fill_diagonal(correlation, 1)
    factor = np.linalg.cholesky(np.linalg.inv(correlation[np.ix_(order, order)]))
    factor /= (deviation * gain)[order, None]
    return order, to_float32(factor / np.diag(factor))


def _diffused(steps: Array, shares: Array, n_fine: int) -> Array:
    """Round (n_features, n_classes) in place."""
    errors = np.empty_like(steps)
    for span in slices(len(steps), _FEATURES_AT_ONCE):
        steps[span] -= shares[span, : span.start] @ errors[: span.start]
        for j in range(span.start, span.stop):
            wanted = steps[j] - shares[j, span.start : j] @ errors[span.start : j]
            parts = 256 if j >= len(steps) - n_fine else 1
            steps[j] = (np.rint(wanted * parts) / parts).clip(-127, 127)
            errors[j] = wanted - steps[j]
    return steps
