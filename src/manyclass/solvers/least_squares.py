"""The squared loss, when no problem ignores a class: all then share one linear system."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.linalg

from ..runtime.rows import Array
from .data import MAX_GRAM_FEATURES, Examples, Statistics
from .normal_equations import Design, wide_solver
from .problems import Bank, Objective, Solution, Stage


def from_statistics(statistics: Statistics, C: float) -> Callable[[Bank], Array]:
    """Return a function from problems to their scorers, (n_problems, n_features + 1)."""
    sums, gram = statistics.with_constant()
    factor = scipy.linalg.lu_factor(gram + np.eye(len(gram)) / (2 * C))
    by_class = scipy.linalg.lu_solve(factor, sums.T).T
    return lambda bank: np.subtract(*bank.totals(by_class))


def from_wide_rows(examples: Examples, C: float) -> Callable[[Bank], Array]:
    root = np.sqrt(examples.weight)[:, None]
    design = Design(examples.X, 1.0, partial(np.multiply, root), partial(np.multiply, root))
    solve = wide_solver(design, 1 / (2 * C))
    # A target is twice the positives' indicator less a constant, whose solution all share.
    shared = solve(design.transpose_times(root))

    def scorers(bank: Bank) -> Array:
        positive = (bank.signs() > 0).T[examples.y]
        return (2 * solve(design.transpose_times(root * positive)) - shared).T

    return scorers


class LeastSquares:
    def __init__(self, examples: Examples, objective: Objective, stages: list[Stage]) -> None:
        staged = [replace(examples, weight=stage.weight) for stage in stages]
        if examples.X.shape[1] > MAX_GRAM_FEATURES:
            self.solvers = [from_wide_rows(rows, objective.C) for rows in staged]
        else:
            self.solvers = [from_statistics(Statistics.of(rows), objective.C) for rows in staged]

    def fit(self, bank: Bank) -> list[Solution]:
        """Return the solution after each stage."""
        return [Solution(solve(bank), np.ones(len(bank), bool)) for solve in self.solvers]
