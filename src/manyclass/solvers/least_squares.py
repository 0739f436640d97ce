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
    by_class = _by_class(statistics, C)
    return lambda bank: np.subtract(*bank.totals(by_class))


def to_class_targets(examples: Examples, targets: Array, C: float) -> Array:
    """Regress each row's class's targets on it: (n_targets, n_features + 1)."""
    if examples.X.shape[1] > MAX_GRAM_FEATURES:
        return _wide_regression(examples, C, rough=True)(targets[examples.y])
    return targets.T @ _by_class(Statistics.of(examples), C)


def _by_class(statistics: Statistics, C: float) -> Array:
    sums, gram = statistics.with_constant()
    factor = scipy.linalg.lu_factor(gram + np.eye(len(gram)) / (2 * C))
    return scipy.linalg.lu_solve(factor, sums.T).T


def _wide_regression(examples: Examples, C: float, rough: bool = False) -> Callable[[Array], Array]:
    root = np.sqrt(examples.weight)[:, None]
    design = Design(examples.X, 1.0, partial(np.multiply, root), partial(np.multiply, root))
    solve = wide_solver(design, 1 / (2 * C), rough)
    return lambda targets: solve(design.transpose_times(root * targets)).T


def from_wide_rows(examples: Examples, C: float) -> Callable[[Bank], Array]:
    regress = _wide_regression(examples, C)
    # A target is twice the positives' indicator less a constant, whose solution all share.
    shared = regress(np.ones((len(examples.y), 1)))

    def scorers(bank: Bank) -> Array:
        positive = (bank.signs() > 0).T[examples.y]
        return 2 * regress(positive) - shared

    return scorers


class LeastSquares:
    """Solves a bank's problems with one linear system a stage."""

    def __init__(self, examples: Examples, objective: Objective, stages: list[Stage]) -> None:
        staged = [replace(examples, weight=stage.weight) for stage in stages]
        if examples.X.shape[1] > MAX_GRAM_FEATURES:
            self.solvers = [from_wide_rows(rows, objective.C) for rows in staged]
        else:
            self.solvers = [from_statistics(Statistics.of(rows), objective.C) for rows in staged]

    def fit(self, bank: Bank) -> list[Solution]:
        """Return the solution after each stage."""
        return [Solution(solve(bank), np.ones(len(bank), bool)) for solve in self.solvers]
