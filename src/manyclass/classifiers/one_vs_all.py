"""One binary scorer for each class against the rest."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from ..heads.base import Head
from ..heads.label_sets import AS_LISTS, in_form, passing
from ..index.links import Link
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, stack_rows
from ..solvers import least_squares
from ..solvers.class_means import ClassMeans
from ..solvers.data import Examples, Statistics
from ..solvers.held_out import link_for, link_for_sets, usual_gap
from ..solvers.problems import Bank, Objective
from ..solvers.scorers import Scorers
from .base import with_parameters
from .closed_form import WithClosedForm
from .learner import AnyScorers, Learner, NonLinearHead, NonLinearScorers
from .multi_label import LabelSets, share_right
from .snapshots import fits, reads

_MOST_MEANS = 512  # to add classes against: all of them would dwarf a pruned head


@with_parameters
class OneVsAllClassifier(WithClosedForm):
    """One binary scorer for each class against the rest, all trained together.

    The objective, `C` and the penalised intercept are LIBLINEAR's. Probabilities are calibrated
    on rows that join the training late. With several labels a row, each has one of its own.

    Parameters
    ----------
    loss : "squared_hinge", "hinge", "logistic" or "squared"
        "squared" has a closed form, and `partial_fit`.
    C : float
        The weight of the losses against ½ |w|².
    prune : float or "auto", optional
        Drop the weights that are smaller than this as each scorer is solved, so that the head is
        sparse and no dense one ever exists. "auto" drops each scorer's weakest weights that hold a
        tenth of its squares, which suits any C and any scale of the features.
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

    loss: str = "squared_hinge"
    C: float = 1.0
    _: KW_ONLY
    prune: float | str | None = None
    estimator: Any = None
    class_weight: Any = None
    tol: float = Objective.tol
    max_iter: int = Objective.max_iter
    random_state: Any = 0
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and for each row a label, a list of labels, or a row of an
        indicator matrix."""
        learner = self._check_parameters()
        if (sets := LabelSets.of(y)) is not None:
            return self._fit_sets(learner, X, sets, sample_weight)
        examples = self._weighted(X, y, sample_weight)
        if self.estimator is None and self.prune is None and self._is_closed_form(examples.X):
            self._learn(examples)
            return self
        held_out = self._held_out(examples)
        bank = Bank.one_vs_all(examples.n_classes)
        scorers, held_out_scores = learner.train_with_held_out(examples, bank, held_out)
        self._finish(scorers, examples, held_out, held_out_scores)
        if hasattr(self, "head_"):
            self._remember(examples, None if self.prune is None else _MOST_MEANS)
        return self

    @reads
    @over_partitions
    def predict(
        self,
        X: Any,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> Any:
        """Return each row's best label: (n,). The other arguments are the head's.

        After a fit on several labels a row, return all that reach `min_score`, by default 0, in
        the form that `y` had.
        """
        if not hasattr(self, "label_form_"):
            return super().predict(
                X, allowed=allowed, exclude=exclude, min_score=min_score, unknown=unknown
            )
        found = passing(
            self.head_, self._rows(X), self.n_jobs, min_score, allowed=allowed, exclude=exclude
        )
        return in_form(self.label_form_, *found, self.classes_)

    @reads
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose label, or whole set of labels, is right."""
        if getattr(self, "label_form_", None) == AS_LISTS:
            return share_right(self.predict(X), y, sample_weight)
        return super().score(X, y, sample_weight)

    def _likely_labels(self, X: Any) -> list[Any] | None:
        if not hasattr(self, "label_form_"):
            return None
        return in_form(AS_LISTS, *passing(self.head_, self._rows(X), self.n_jobs), self.classes_)

    def _fit_sets(self, learner: Learner, X: Any, sets: LabelSets, sample_weight: Any) -> Self:
        if self.class_weight is not None:
            raise ValueError("With several labels a row, give sample_weight and not class_weight.")
        numbers, bank = sets.as_problems()
        examples = self._examples(X, numbers, sample_weight)
        held_out = self._held_out(
            replace(examples, y=0 * numbers)
        )  # most sets are rare, and may go
        scorers, held_out_scores = learner.train_with_held_out(examples, bank, held_out)
        if isinstance(scorers, NonLinearScorers):
            raise ValueError("With several labels a row, the estimator must be linear.")
        link = link_for_sets(
            held_out_scores, sets.members[held_out], examples.weight[held_out], self._has_sigmoids()
        )
        self.classes_, self.label_form_ = sets.classes, sets.form
        self._set_head(scorers, examples.X, link)
        return self

    def _check_parameters(self) -> Learner:
        if self.prune is not None and self.estimator is not None:
            raise ValueError("prune works with the built-in solver, so it takes no estimator.")
        return Learner.of(self)

    def _has_sigmoids(self) -> bool:
        if self.estimator is None:
            return self.loss == "logistic"
        return hasattr(self.estimator, "predict_proba")

    def _learn(self, examples: Examples, before: Statistics | None = None) -> None:
        if self.prune is not None:
            raise ValueError("partial_fit keeps dense sums, so it takes no prune.")
        held_out, bank = self._held_out(examples), Bank.one_vs_all(examples.n_classes)
        left_out = examples.take(held_out)
        early = self._keep(Statistics.of(examples.without(held_out)), before)
        final = self._keep(early, Statistics.of(left_out) if len(held_out) else None)
        if examples.n_classes > 1:
            rough, scorers = (
                least_squares.from_statistics(s, self.C)(bank) for s in (early, final)
            )
            held_out_scores = left_out.X @ rough[:, :-1].T + rough[:, -1]
            self._finish(
                Scorers(scorers[:, :-1], scorers[:, -1]), examples, held_out, held_out_scores
            )

    def _memory(self) -> dict[str, Any]:
        if not hasattr(self, "statistics_"):
            return super()._memory()
        means, n_rows = self.statistics_.means, np.ceil(self.statistics_.counts)
        return {"class_means_": ClassMeans.of(means[n_rows > 0], n_rows, self.head_)}

    def _finish(
        self, scorers: AnyScorers, examples: Examples, held_out: Array, scores: Array
    ) -> None:
        """`scores` are those of the held-out rows."""
        both_ways = np.array([-1, 1], np.int8)
        scores = scores * both_ways if examples.n_classes == 2 else scores
        self.usual_gap_ = usual_gap(scores)
        link = link_for(
            scores, examples, held_out, Link("ovr", 1.0) if self._has_sigmoids() else None
        )
        if isinstance(scorers, NonLinearScorers):
            parts = self.classes_, self.n_features_in_, link.name, link.temperature
            self.scorers_, self.n_iter_ = NonLinearHead(scorers, *parts, link.calibration), 1
            return
        if examples.n_classes == 2:
            weights = stack_rows([-scorers.weights, scorers.weights])
            scorers = Scorers(weights, both_ways * scorers.bias, scorers.n_iter)
        self._set_head(scorers, examples.X, self._or_earlier(link, held_out))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "head_") or hasattr(self, "scorers_")

    def _exact(self) -> Head:
        return getattr(self, "scorers_", None) or self.head_

    def _binary_scale(self) -> float:
        return 0.5  # the head holds a scorer and its negative
