"""One binary scorer for each pair of classes."""

from dataclasses import KW_ONLY
from functools import lru_cache
from typing import Any, Self

import numpy as np

from ..runtime.memory import WORKING_BYTES, require_memory
from ..runtime.rows import Array, Rows, is_sparse
from ..solvers.problems import Bank, Objective
from .base import check_choice, with_parameters
from .learner import Learner
from .rule import RuleClassifier


@with_parameters
class OneVsOneClassifier(RuleClassifier):
    """C (C − 1) / 2 scorers, each trained on the rows of two classes.

    Parameters
    ----------
    decision : "vote" or "dag"
        "vote" asks every pair; a class scores its votes, and summed margins break ties. "dag"
        tests the first class left against the last and drops the loser, so it asks C − 1 pairs;
        a class scores the round that it goes out in.
    loss, C, estimator, class_weight, tol, max_iter, random_state, n_jobs
        As for :class:`OneVsAllClassifier`.

    Examples
    --------
    >>> model = OneVsOneClassifier("dag").fit([[0, 2], [2, 0], [-2, -2]], ["north", "east", "back"])
    >>> model.predict([[3, 1]]).tolist()
    ['east']
    """

    decision: str = "vote"
    _: KW_ONLY
    loss: str = "squared_hinge"
    C: float = 1.0
    estimator: Any = None
    class_weight: Any = None
    tol: float = Objective.tol
    max_iter: int = Objective.max_iter
    random_state: Any = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        check_choice("decision", self.decision, ("vote", "dag"))
        learner, examples = Learner.of(self), self._weighted(X, y, sample_weight)
        n_classes, n_features = examples.n_classes, examples.X.shape[1]
        n_pairs = n_classes * (n_classes - 1) // 2
        copies = 2 if is_sparse(examples.X) else 1  # sparse rows read the weights transposed
        require_memory(
            n_pairs * (4 * copies * n_features + 64) + WORKING_BYTES,
            f"One-vs-one, with {n_pairs:,} pairs of {n_classes:,} classes,",
            "One-vs-all needs one scorer a class.",
        )
        self.scorers_ = learner.train(examples, Bank.pairs(n_classes))
        return self

    def dot_products(self, X: Any) -> float:
        """Return the number of scorers that `predict` evaluates for a row."""
        n_pairs = super().dot_products(X)
        return n_pairs if self.decision == "vote" else len(self.classes_) - 1.0

    def _verify(self) -> None:
        n_classes = len(self.classes_)
        if len(self.scorers_) != n_classes * (n_classes - 1) // 2:
            raise ValueError("The scorers are not the pairs of the classes.")
        super()._verify()

    def _row_values(self) -> int:
        return len(self.scorers_ if self.decision == "vote" else self.classes_)

    def _scores(self, X: Rows) -> Array:
        n_classes = len(self.classes_)
        if self.decision == "dag" and n_classes > 2:
            return self.scorers_.eliminate(X, n_classes)
        first, second = pairs(n_classes)
        totals = np.empty((X.shape[0], n_classes))
        for total, scores in zip(totals, self.scorers_.scores(X), strict=True):
            margins = np.bincount(second, scores, n_classes) - np.bincount(first, scores, n_classes)
            votes = np.bincount(np.where(scores > 0, second, first), minlength=n_classes)
            total[:] = votes + margins / (3 * (np.abs(margins) + 1))  # within a third of a vote
        return totals


@lru_cache(maxsize=1)
def pairs(n_classes: int) -> tuple[Array, ...]:
    """Each scorer's first and second class."""
    return np.triu_indices(n_classes, 1)
