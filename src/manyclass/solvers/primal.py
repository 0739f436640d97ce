"""Smooth problems in which most rows matter, such as a code's bits: every pass is BLAS."""

from functools import partial

import numpy as np

from ..runtime.blocks import blocks
from ..runtime.rows import Array
from . import lbfgs, losses
from .data import Examples, Statistics
from .problems import Bank, Objective, Solution, Stage

# A loss's mean curvature at the solution, roughly. L-BFGS corrects it.
_CURVATURE = {"squared": 2.0, "squared_hinge": 1.0, "logistic": 0.15}


class Primal:
    """Starts from the closed form, and is preconditioned by its Gram matrix."""

    def __init__(self, examples: Examples, objective: Objective, stages: list[Stage]) -> None:
        self.stages = stages
        self.X, self.y, self.objective = examples.X, examples.y, objective
        self.dtype = np.float64 if examples.X.dtype == np.float64 else np.float32
        self.sums, gram = Statistics.of(examples).with_constant()
        self.unit = np.sqrt(gram.diagonal() + 1 / (objective.C * _CURVATURE[objective.loss]))
        hessian = objective.C * _CURVATURE[objective.loss] * gram + np.eye(len(gram))
        scale = np.outer(self.unit, self.unit)
        self.inverse = (np.linalg.pinv(hessian / scale, hermitian=True) / scale).astype(self.dtype)

    def fit(self, bank: Bank) -> list[Solution]:
        """Return the solution after each stage."""
        loss, C = self.objective.loss, self.objective.C
        pull_at_zero = losses.pull(loss, np.zeros(1))
        signed_sums = np.subtract(*bank.totals(self.sums))
        scorers = (C * pull_at_zero * signed_sums @ self.inverse).astype(self.dtype)
        signs, results = np.ascontiguousarray(bank.signs().T), []
        for stage in self.stages:
            evaluate = partial(self._evaluate, signs, (C * stage.weight).astype(self.dtype))
            solution = lbfgs.minimise(
                evaluate,
                scorers.copy(),
                lambda g: g @ self.inverse,
                stage.tol / 2,
                self.objective.max_iter,
            )
            results.append(solution)
            scorers = solution.scorers
        return results

    def _evaluate(self, signs: Array, cost: Array, scorers: Array) -> tuple[Array, Array]:
        values, gradients = np.vecdot(scorers, scorers).astype(float) / 2, scorers.copy()
        for rows in blocks(len(self.y), 4 * len(scorers) + self.X.shape[1], 2**20):
            X, labels = self.X[rows].astype(self.dtype, copy=False), signs[self.y[rows]]
            margins = (X @ scorers[:, :-1].T + scorers[:, -1]) * labels
            values += cost[rows] @ (losses.value(self.objective.loss, margins) * (labels != 0))
            pulls = losses.pull(self.objective.loss, margins) * labels * cost[rows, None]
            gradients[:, :-1] -= pulls.T @ X
            gradients[:, -1] -= pulls.sum(axis=0)
        return values, gradients
