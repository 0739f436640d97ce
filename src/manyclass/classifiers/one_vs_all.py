"""One binary scorer for each class against the rest."""

from typing import Any, Self

import numpy as np

from ..rows import Array
from ..solvers import least_squares
from ..solvers.bank import solve_with_probes
from ..solvers.data import Examples, Statistics
from ..solvers.losses import LOSSES
from ..solvers.problems import Bank, Objective, Scorers
from ..solvers.temperature import choose_probes, fit_temperature
from .base import check_choice, check_objective
from .closed_form import WithClosedForm


class OneVsAllClassifier(WithClosedForm):
    """One binary scorer for each class against the rest, all trained together.

    The objective, `C` and the penalised intercept are LIBLINEAR's. Probabilities are normalised
    sigmoids for the logistic loss, and otherwise a softmax at a fitted temperature.

    Parameters
    ----------
    loss : "squared_hinge", "hinge", "logistic" or "squared"
        "squared" has a closed form, and `partial_fit`.
    C : float
        The weight of the losses against ½ |w|².
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    tol : float
        The share by which a scorer's objective may exceed its minimum.
    max_iter : int
        The most passes over X.
    n_jobs : int, optional
        Threads; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    head_, coef_, intercept_ : the linear layer

    Examples
    --------
    >>> model = OneVsAllClassifier().fit([[0, 2], [2, 0], [-2, -2]], ["north", "east", "back"])
    >>> model.predict([[3, 1]]).tolist()
    ['east']
    """

    _closed_form = "squared"

    def __init__(
        self,
        loss: str = "squared_hinge",
        C: float = 1.0,
        *,
        class_weight: Any = None,
        tol: float = Objective.tol,
        max_iter: int = Objective.max_iter,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        objective = self._check_parameters()
        examples = self._weighted(X, y, sample_weight)
        if self._is_closed_form(examples.X):
            self._learn(examples)
            return self
        probes = np.arange(0) if self.loss == "logistic" else choose_probes(examples)
        bank = Bank.one_vs_all(examples.n_classes)
        scorers, probe_scores = solve_with_probes(examples, bank, objective, self.n_jobs, probes)
        self.class_means_ = examples.means().astype(np.float32)
        self._finish(scorers, examples.take(probes), probe_scores)
        return self

    def _check_parameters(self) -> Objective:
        check_choice("loss", self.loss, LOSSES)
        return check_objective(self.loss, self.C, self.tol, self.max_iter)

    def _learn(self, examples: Examples, before: Statistics | None = None) -> None:
        probes, bank = choose_probes(examples), Bank.one_vs_all(examples.n_classes)
        probed = examples.take(probes)
        early = self._keep(Statistics.of(examples.without(probes)), before)
        final = self._keep(early, Statistics.of(probed) if len(probes) else None)
        if examples.n_classes > 1:
            rough, scorers = (
                least_squares.from_statistics(s, self.C)(bank) for s in (early, final)
            )
            probe_scores = probed.X @ rough[:, :-1].T + rough[:, -1]
            self._finish(Scorers(scorers[:, :-1], scorers[:, -1]), probed, probe_scores)

    def _finish(self, scorers: Scorers, probed: Examples, probe_scores: Array) -> None:
        if probed.n_classes == 2:
            scorers.weights, scorers.bias = (
                np.outer([-1, 1], scorers.weights),
                [-1, 1] * scorers.bias,
            )
            probe_scores = probe_scores * [-1, 1]
        if self.loss == "logistic":
            self._set_head(scorers, probed.X, "ovr")
        else:
            temperature = fit_temperature(probe_scores, probed.y, probed.weight)
            self._set_head(scorers, probed.X, "softmax", temperature)

    def _binary_scale(self) -> float:
        return 0.5
