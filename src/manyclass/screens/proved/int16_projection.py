"""The rotation in int16, with a bound on what its rounding can do to any row."""

import numpy as np

from ...index.screen.encoders import FineProjector
from ...index.screen.rounding import CHUNK
from ...runtime.rows import LANES, Array, pad, to_float32
from .laws import TAU

_PEAK, _CHUNK_NORM = 2**15 - 1, 2**16 - 8  # of an output's codes, for the kernels' 32-bit sums
_WIDEST_MARGIN = 8
_EPSILON = float(np.finfo(np.float32).eps)


def int16_projector(
    outputs: Array, mean_row: Array, gain: Array, n_signs: int, floors: Array
) -> FineProjector:
    """Project rows by `outputs`, (n_features, width). `floors` are as a `SignCoder` has them.

    The proof is for the row as it is rounded, so `gain` must owe nothing to the rotation.
    """
    weights = outputs.T / gain
    chunks = pad(weights, CHUNK).reshape(len(weights), -1, CHUNK)
    by_norm = np.linalg.norm(chunks, axis=2).max(axis=1) / _CHUNK_NORM
    scale = to_float32(np.maximum(by_norm, np.abs(weights).max(axis=1) / _PEAK).clip(1e-30))
    codes = np.rint(weights / scale[:, None])
    lost = weights - codes * scale[:, None]

    # Each is a bound on the error for a balanced row of unit norm. Chunks are added in float32.
    adding = (chunks.shape[1] + 4) * _EPSILON * np.linalg.norm(weights, axis=1)
    of_value = (np.linalg.norm(lost, axis=1) + adding)[:n_signs].max()
    turned, whole = (
        _largest_gain(lost[part]) + np.linalg.norm(adding[part])
        for part in (slice(n_signs), slice(n_signs, None))
    )
    # Over a class's spread, they reach its signs, the margin itself, and its whole codes.
    of_row = (
        turned * (1 / floors[0] + _WIDEST_MARGIN) + whole / floors[1] + 2 * _EPSILON / floors[3]
    )
    errors = np.array([1 / floors[3] / TAU, of_row / TAU, of_value])

    by_panel = pad(codes, LANES).reshape(len(codes) // LANES, LANES, -1, 2).swapaxes(1, 2)
    spread_weights = to_float32(np.arange(len(codes)) < n_signs)
    laid_out = np.ascontiguousarray(by_panel, np.int16)
    return FineProjector(
        mean_row, gain, laid_out, scale, spread_weights, to_float32(errors * 1.001)
    )


def _largest_gain(matrix: Array) -> float:
    """A bound on the largest singular value: the fourth root of the sum of their fourth powers."""
    return float(np.sqrt(np.linalg.norm(matrix @ matrix.T)))
