"""One discriminant over all classes."""

from collections.abc import Callable
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np

from ..confidence.calibrator import MIN_HELD_OUT
from ..index.links import Link
from ..runtime.rows import Array
from ..runtime.threads import blas_threads
from ..solvers import lda
from ..solvers.crammer_singer import crammer_singer
from ..solvers.data import Examples, Statistics
from ..solvers.held_out import link_for, usual_gap
from ..solvers.problems import Objective
from ..solvers.scorers import Scorers
from ..solvers.softmax import softmax
from .base import check_choice, check_objective, with_parameters
from .closed_form import WithClosedForm
from .snapshots import fits

_PROBE_TOLERANCE = 0.02


@with_parameters
class DiscriminantClassifier(WithClosedForm):
    """All classes' linear scores, trained together. No matrix of rows × classes is ever held.

    Probabilities are the softmax, unless held-out rows show that it needs calibrating.

    Parameters
    ----------
    loss : "softmax", "crammer_singer" or "lda"
        Softmax has the objective of scikit-learn's `LogisticRegression`, and Crammer–Singer that
        of LIBLINEAR, with no probabilities. LDA has a closed form, and `partial_fit`.
    C : float
        The weight of the losses against ½ |W|². LDA ignores it.
    shrinkage : float in [0, 1], optional
        LDA's pull of the covariance toward a multiple of the identity. By default it is
        estimated, and the pull is toward the diagonal, so the features' units do not matter.
    class_weight, tol, max_iter, random_state, n_jobs
        As for :class:`OneVsAllClassifier`.

    Attributes
    ----------
    head_, coef_, intercept_ : the linear layer

    Examples
    --------
    >>> model = DiscriminantClassifier().fit([[0, 2], [2, 0], [-2, -2]], ["north", "east", "back"])
    >>> model.predict([[3, 1]]).tolist()
    ['east']
    """

    _closed_form = "lda"

    loss: str = "softmax"
    C: float = 1.0
    _: KW_ONLY
    shrinkage: float | None = None
    class_weight: Any = None
    tol: float = Objective.tol
    max_iter: int = Objective.max_iter
    random_state: Any = 0
    n_jobs: int | None = None

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        objective = self._check_parameters()
        examples = self._weighted(X, y, sample_weight)
        with blas_threads(self.n_jobs):
            if self._is_closed_form(examples.X):
                self._learn(examples)
                return self
            scorers, link = self._solved(examples, objective), None
            if self._has_probabilities():
                rough = replace(objective, tol=max(objective.tol, _PROBE_TOLERANCE))
                link = self._link(
                    examples,
                    lambda at: self._solved(examples.without(at), rough).scores(examples.X[at]),
                )
        self._set_head(scorers, examples.X, link)
        self._remember(examples)
        return self

    def _check_parameters(self) -> Objective:
        check_choice("loss", self.loss, ("softmax", "crammer_singer", "lda"))
        shrinkage = 0 if self.shrinkage is None else self.shrinkage
        if not isinstance(shrinkage, int | float | np.number) or not 0 <= shrinkage <= 1:
            raise ValueError(f"shrinkage must be None or in [0, 1], not {shrinkage!r}.")
        return check_objective(self.loss, self)

    def _solved(self, examples: Examples, objective: Objective) -> Scorers:
        if self.loss == "softmax":
            return softmax(examples, objective)
        if self.loss == "lda":
            return lda.from_wide_rows(examples.local(), self.shrinkage)
        return crammer_singer(examples.local(), objective, self.n_jobs)

    def _link(self, examples: Examples, score: Callable[[Array], Array]) -> Link:
        """The softmax, calibrated where needed. `score` takes some rows as unseen."""
        link, held_out = Link("softmax", 1.0), self._held_out(examples)
        if len(held_out) >= MIN_HELD_OUT:
            link = link_for(scores := score(held_out), examples, held_out, link)
            self.usual_gap_ = usual_gap(scores)
        return self._or_earlier(link, held_out)

    def _learn(self, examples: Examples, before: Statistics | None = None) -> None:
        statistics = self._keep(Statistics.of(examples), before)

        def score(held_out: Array) -> Array:
            return lda.left_out_scores(statistics, examples.take(held_out), self.shrinkage)

        if examples.n_classes > 1:
            self.metric_ = metric = lda.Metric.of(statistics, self.shrinkage)
            scorers = metric.scorers(statistics.means, statistics.counts / statistics.counts.sum())
            self._set_head(scorers, examples.X, self._link(examples, score))

    def _has_probabilities(self) -> bool:
        return self.loss != "crammer_singer"
