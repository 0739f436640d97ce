"""Few, very long rows, such as photos' codes, solved in the space that they span.

Every scorer is a sum of rows, so only the rows' products matter. With X X' = Z Z', the short rows
of Z give the same problems, and a scorer v on them is X' Z'⁻¹ v on X.
"""

import numpy as np
import scipy.linalg

from ..runtime.blocks import blocks
from ..runtime.progress import track
from ..runtime.rows import Array, Rows, is_sparse, to_dense
from .data import Examples
from .problems import Bank, Objective, Solution, Stage
from .working_sets import WorkingSets

_MAX_ROWS = 6000
_MIN_LENGTH = 1000
_JITTER = 1e-5  # of the largest product: keeps X X' definite through rounding
_EPOCHS = 10
_BLAS_GAIN = 80  # over coordinate descent, for one multiply-add


def pays(X: Rows, n_problems: int, largest_cost: float, pass_values: int | None = None) -> bool:
    """`pass_values` is how many numbers a problem's pass over X would touch: by default X's."""
    (n_rows, n_features), pass_values = X.shape, pass_values or X.size
    if n_rows > _MAX_ROWS or pass_values < n_rows * max(2 * n_rows, _MIN_LENGTH):
        return False
    # The jitter acts as a lower C, so it must be lost beside 1 / C.
    harmless = _JITTER * _largest_square(X) * largest_cost <= 2e-3
    by_products = n_rows * n_features * (1 + n_rows / _BLAS_GAIN)
    return harmless and by_products < n_problems * pass_values * 2 * _EPOCHS


class Span:
    """Long rows X, and the short rows Z that have the same products."""

    def __init__(self, X: Rows) -> None:
        by_column = X.tocsc()[:, np.flatnonzero(np.bincount(X.indices))] if is_sparse(X) else X
        products = np.zeros((X.shape[0],) * 2)
        for columns in track(blocks(by_column.shape[1], X.shape[0]), "Training"):
            block = to_dense(by_column[:, columns])
            products += block @ block.T
        products[np.diag_indices_from(products)] += _JITTER * (products.diagonal().max() or 1)
        upper = scipy.linalg.cholesky(products.T, overwrite_a=True)
        self.X, self.Z = X, upper.T.astype(np.float32, order="C")

    def on_features(self, weights: Array) -> Array:
        """Return the weights on X that score as these do on Z."""
        return (self.X.T @ scipy.linalg.solve_triangular(self.Z.T, weights.T)).T

    def on_rows(self, weights: Array) -> Array:
        """The other way."""
        return scipy.linalg.solve_triangular(self.Z, self.X @ weights.T, lower=True).T


class RowSpan:
    """Solves a bank of binary problems."""

    def __init__(self, examples: Examples, objective: Objective, stages: list[Stage]) -> None:
        self.span = Span(examples.X)
        self.inner = WorkingSets(examples.on(self.span.Z), objective, stages)

    def fit(self, bank: Bank) -> list[Solution]:
        """Return the solution after each stage."""
        return list(map(self._on_features, self.inner.fit(bank)))

    def _on_features(self, solution: Solution) -> Solution:
        weights = self.span.on_features(solution.scorers[:, :-1])
        return solution._replace(scorers=np.column_stack([weights, solution.scorers[:, -1]]))


def _largest_square(X: Rows) -> float:
    if not is_sparse(X):
        return float(np.einsum("ij,ij->i", X, X, dtype=float).max())
    return max(float(row @ row) for row in np.split(X.data, X.indptr[1:-1]))
