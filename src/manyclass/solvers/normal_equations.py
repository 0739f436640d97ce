"""Solve (A'A + ridge I) W = B when A has too many columns for A'A to be formed."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.linalg
from sklearn.exceptions import ConvergenceWarning

from ..runtime.blocks import blocks
from ..runtime.progress import checkpoint
from ..runtime.rows import Array, Rows, to_dense

MAX_GRAM_SIDE = 8192  # half a gigabyte in float64
_TOLERANCE = 1e-4
_ROUGH = 2e-2
_MAX_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Design:
    """A = M [X constant]. M weights the rows, and may centre them by class."""

    X: Rows
    constant: float
    mix: Callable[[Array], Array]  # multiplies by M
    unmix: Callable[[Array], Array]  # multiplies by M'

    def times(self, W: Array) -> Array:
        return self.mix(
            self.X @ W[:-1].astype(np.result_type(self.X.dtype, np.float32)) + self.constant * W[-1]
        )

    def transpose_times(self, outputs: Array) -> Array:
        outputs = self.unmix(outputs)
        by_feature = self.X.T @ outputs.astype(np.result_type(self.X.dtype, np.float32))
        return np.vstack([by_feature, self.constant * outputs.sum(axis=0)])


def wide_solver(design: Design, ridge: float, rough: bool = False) -> Callable[[Array], Array]:
    """Return a function from a block of B's columns to the same columns of W."""
    n_rows = design.X.shape[0]
    if rough or n_rows > MAX_GRAM_SIDE:
        return partial(_conjugate_gradients, design, ridge, _ROUGH if rough else _TOLERANCE)

    X = design.X.astype(np.float64)
    design = Design(X, design.constant, design.mix, design.unmix)
    kernel = np.empty((n_rows, n_rows))
    for rows in blocks(n_rows, max(X.shape), 2**22):
        kernel[:, rows] = design.mix(X @ to_dense(X[rows], np.float64).T + design.constant**2)
    for rows in blocks(n_rows, n_rows, 2**22):
        kernel[rows] = design.mix(kernel[rows].T).T
    kernel[np.diag_indices(n_rows)] += ridge
    factor = scipy.linalg.cho_factor(kernel.T, overwrite_a=True)

    def by_woodbury(B: Array) -> Array:
        return (B - design.transpose_times(scipy.linalg.cho_solve(factor, design.times(B)))) / ridge

    return by_woodbury


def _conjugate_gradients(design: Design, ridge: float, tolerance: float, B: Array) -> Array:
    W, residual, direction = np.zeros_like(B), B.copy(), B.copy()
    squares = start = np.einsum("ij,ij->j", B, B)
    for _ in range(_MAX_STEPS):
        checkpoint()
        if np.all(squares <= tolerance**2 * start):
            return W
        image = design.transpose_times(design.times(direction)) + ridge * direction
        step = squares / np.maximum(np.einsum("ij,ij->j", direction, image), 1e-300)
        W += step * direction
        residual -= step * image
        previous, squares = squares, np.einsum("ij,ij->j", residual, residual)
        direction = residual + squares / np.maximum(previous, 1e-300) * direction
    warnings.warn("Least squares did not converge: scale X.", ConvergenceWarning, stacklevel=2)
    return W
