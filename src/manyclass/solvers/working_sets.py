"""Problems in which few rows matter, such as one class against thousands.

Each problem is solved on its own small working set, by native coordinate descent. One pass over
X then scores every row for a whole block of problems, which proves a duality gap and finds the
rows that the working sets lack.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import _native
from ..runtime.blocks import blocks
from ..runtime.caches import WithCaches
from ..runtime.progress import checkpoint
from ..runtime.rows import Array, is_sparse, to_native
from . import losses, newton
from .data import Examples, as_float32
from .problems import Bank, Objective, Solution, Stage

_FIRST_ROWS = 256
_ADDED_ROWS = 256
_FIRST_TOLERANCE = 0.3
# Rows past this margin have no loss to speak of.
_REACH = {"hinge": 1.2, "squared_hinge": 1.2, "logistic": 20.0}


@dataclass(eq=False)
class _Problem:
    """One binary problem, and how far it has been solved."""

    signs: Array  # (n_classes,)
    scorer: Array  # (n_features + 1,)
    alpha: Array  # (n_rows,)
    rows: Array  # the working set
    complete: bool = False  # the set holds all of the problem's rows, so it needs no pass
    gap: float = np.inf  # as a share of the objective
    dual: float = 0.0
    epochs: int = 0


class WorkingSets(WithCaches):
    """Solves a bank's problems, each on the rows that matter to it."""

    def __init__(self, examples: Examples, objective: Objective, stages: list[Stage]) -> None:
        self.stages = stages
        self.X, self.y, self.objective = as_float32(examples.X), examples.y, objective
        self.class_sizes = np.bincount(self.y, minlength=examples.n_classes)
        self.shuffled = np.random.default_rng(objective.seed).permutation(len(self.y))

    @cached_property
    def descent(self) -> _native.Trainer:
        return _native.Trainer(to_native(self.X))

    def fit(self, bank: Bank) -> list[Solution]:
        """Return the solution after each stage."""
        n_rows, n_features = self.X.shape
        scorers = np.zeros((len(bank), n_features + 1), np.float32)
        problems = [
            _Problem(signs, scorer, np.zeros(n_rows, np.float32), self.shuffled[:0])
            for signs, scorer in zip(bank.signs(), scorers, strict=True)
        ]
        whole, results = self._better_whole(bank), []
        for stage in self.stages:
            cost = (self.objective.C * stage.weight).astype(np.float32)
            for problem, complete in zip(problems, whole, strict=True):
                self._admit(problem, cost, complete)
            n_iter = self._solve(problems, cost, stage.tol)
            converged = np.array([problem.gap <= stage.tol for problem in problems])
            results.append(Solution(scorers.copy(), converged, n_iter))
        return results

    def _better_whole(self, bank: Bank) -> Array:
        """Whether each problem is too small, or too even, to gain from a working set."""
        positive, negative = bank.totals(self.class_sizes)
        small = positive + negative <= max(4 * _FIRST_ROWS, len(self.y) / 10)
        even = np.minimum(positive, negative) >= (positive + negative) / 16
        return small | even | (self.objective.loss == "squared")

    def _admit(self, problem: _Problem, cost: Array, complete: bool) -> None:
        signs = problem.signs[self.y]
        if complete:
            rows = np.flatnonzero(signs)
        else:
            rarer = 1 if np.count_nonzero(signs > 0) <= np.count_nonzero(signs < 0) else -1
            others = problem.rows if len(problem.rows) else self.shuffled[:_FIRST_ROWS]
            rows = np.union1d(np.flatnonzero(signs == rarer), others[signs[others] != 0])
        problem.rows, problem.complete = rows[cost[rows] > 0], complete
        problem.gap = np.inf if not problem.epochs else _FIRST_TOLERANCE

    def _solve(self, problems: list[_Problem], cost: Array, tol: float) -> int:
        for n_iter in range(1, self.objective.max_iter + 1):
            for problem in problems:
                checkpoint()
                # Solving further than the rows left out allow would be wasted.
                rough = 0 if problem.complete else min(problem.gap / 10, _FIRST_TOLERANCE)
                self._descend(problem, cost, max(rough, tol * (0.9 if problem.complete else 0.5)))
            if partial := [problem for problem in problems if not problem.complete]:
                scores = self._scores(np.stack([problem.scorer for problem in partial]))
                for problem, row_scores in zip(partial, scores, strict=True):
                    self._review(problem, row_scores, cost)
            if not (problems := [problem for problem in problems if not problem.gap <= tol]):
                return n_iter
        return self.objective.max_iter

    def _descend(self, problem: _Problem, cost: Array, tol: float) -> None:
        rows, loss, n_features = problem.rows, self.objective.loss, self.X.shape[1]
        if not len(rows):
            problem.gap = problem.dual = 0.0
            return
        signed_costs, alpha = cost[rows] * problem.signs[self.y[rows]], problem.alpha[rows]
        patience = 100 + 2 * n_features  # epochs: about the price of Newton's method
        if loss != "hinge" and n_features <= newton.MAX_FEATURES and problem.epochs >= patience:
            problem.scorer[:], alpha, problem.dual = newton.newton(
                self.X[rows], signed_costs, loss, problem.scorer, tol
            )
            problem.gap = tol
        else:
            # Bounded in work, so that Ctrl-C is heard.
            values = len(rows) * (self.X.nnz / len(self.y) if is_sparse(self.X) else n_features)
            max_epochs = int(np.clip(2e8 / (values + 1), 5, 1000 if loss == "hinge" else patience))
            done = self.descent.binary(
                loss, rows, signed_costs, alpha, problem.scorer, tol, max_epochs
            )
            problem.dual, problem.gap = done.dual, 1 - done.dual / done.primal
            problem.epochs += done.epochs
        problem.alpha[rows] = alpha

    def _scores(self, scorers: Array) -> Array:
        """Return (problems, rows), without the intercepts."""
        if not is_sparse(self.X):
            return scorers[:, :-1] @ self.X.T
        scores = np.empty((len(scorers), len(self.y)), np.float32)
        by_feature = np.ascontiguousarray(scorers[:, :-1].T)
        for rows in blocks(len(self.y), len(scorers), 2**18):
            scores[:, rows] = (self.X[rows] @ by_feature).T
        return scores

    def _review(self, problem: _Problem, scores: Array, cost: Array) -> None:
        """Measure the gap on all rows; keep the support vectors and add the worst of the rest."""
        loss, signs = self.objective.loss, problem.signs.take(self.y)
        margins = (scores + problem.scorer[-1]) * signs
        near = np.flatnonzero(margins < _REACH[loss])
        near = near[signs[near] * cost[near] != 0]
        primal = problem.scorer @ problem.scorer / 2 + cost[near] @ losses.value(
            loss, margins[near]
        )
        problem.gap = 1 - problem.dual / primal if primal else 0.0

        support = problem.rows[problem.alpha[problem.rows] > 0]
        outside = near[problem.alpha[near] == 0]
        if len(outside) > (n_added := _ADDED_ROWS + len(support)):
            outside = outside[np.argpartition(margins[outside], n_added)[:n_added]]
        problem.rows = np.sort(np.concatenate([support, outside]))
