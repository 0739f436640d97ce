"""One binary scorer for each class against the rest."""

from typing import Any, Self

import numpy as np

from ..heads.ranker import Ranker
from ..runtime.rows import Array
from ..solvers import least_squares
from ..solvers.data import Examples, Statistics
from ..solvers.problems import Bank, Objective
from ..solvers.scorers import Scorers
from ..solvers.temperature import choose_probes, fit_temperature
from .closed_form import WithClosedForm
from .learner import AnyScorers, Learner, NonLinearHead, NonLinearScorers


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
    estimator : a scikit-learn binary classifier, optional
        Stands in for the built-in solver. A linear one is kept as its weights. Any other gives a
        model with no `head_`, which cannot be compressed or saved.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    tol : float
        The share by which a scorer's objective may exceed its minimum.
    max_iter : int
        The most passes over X.
    random_state : int, generator or None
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
        estimator: Any = None,
        class_weight: Any = None,
        tol: float = Objective.tol,
        max_iter: int = Objective.max_iter,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.C = C
        self.estimator = estimator
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        learner = self._check_parameters()
        examples = self._weighted(X, y, sample_weight)
        if self.estimator is None and self._is_closed_form(examples.X):
            self._learn(examples)
            return self
        probes = np.arange(0) if self._has_sigmoids() else self._probes(examples)
        bank = Bank.one_vs_all(examples.n_classes)
        scorers, probe_scores = learner.train_with_probes(examples, bank, probes)
        self.class_means_ = examples.means().astype(np.float32)
        self._finish(scorers, examples.take(probes), probe_scores)
        return self

    def _check_parameters(self) -> Learner:
        return Learner.of(self)

    def _probes(self, examples: Examples) -> Array:
        return choose_probes(examples, np.random.default_rng(self.random_state))

    def _has_sigmoids(self) -> bool:
        if self.estimator is None:
            return self.loss == "logistic"
        return hasattr(self.estimator, "predict_proba")

    def _learn(self, examples: Examples, before: Statistics | None = None) -> None:
        probes, bank = self._probes(examples), Bank.one_vs_all(examples.n_classes)
        probed = examples.take(probes)
        early = self._keep(Statistics.of(examples.without(probes)), before)
        final = self._keep(early, Statistics.of(probed) if len(probes) else None)
        if examples.n_classes > 1:
            rough, scorers = (
                least_squares.from_statistics(s, self.C)(bank) for s in (early, final)
            )
            probe_scores = probed.X @ rough[:, :-1].T + rough[:, -1]
            self._finish(Scorers(scorers[:, :-1], scorers[:, -1]), probed, probe_scores)

    def _finish(self, scorers: AnyScorers, probed: Examples, probe_scores: Array) -> None:
        both_ways = np.array([-1, 1] if probed.n_classes == 2 else 1, np.int8)
        link, temperature = "ovr", 1.0
        if not self._has_sigmoids():
            link = "softmax"
            temperature = fit_temperature(probe_scores * both_ways, probed.y, probed.weight)
        if isinstance(scorers, NonLinearScorers):
            self.scorers_ = NonLinearHead(
                scorers, self.classes_, self.n_features_in_, link, temperature
            )
            self.n_iter_ = 1
            return
        if probed.n_classes == 2:
            scorers = Scorers(
                np.outer(both_ways, scorers.weights), both_ways * scorers.bias, scorers.n_iter
            )
        self._set_head(scorers, probed.X, link, temperature)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "head_") or hasattr(self, "scorers_")

    def _exact(self) -> Ranker:
        return getattr(self, "scorers_", None) or self.head_

    def _binary_scale(self) -> float:
        return 0.5  # the head holds a scorer and its negative
