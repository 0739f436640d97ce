"""Answer where sure, at a certified precision."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..confidence.acceptance import DEPTH, Acceptance, PrecisionReport
from ..confidence.lineage import ancestry
from ..confidence.traffic import Traffic
from ..heads.base import is_head
from ..runtime.caches import remembering
from ..runtime.labels import as_labels, numbered, single_labels, type_for_both
from ..runtime.rows import Array, check_count
from .base import check_sample_weight, with_parameters
from .certifying import Certification
from .fit_options import addressed, for_rows, given_to_a_step
from .linear import follow_labels
from .multi_label import LabelSets
from .score_decomposition import ScoreDecompositionClassifier
from .views import Wrapper, view_of

_REFITTED = "Each row was held out from a model of the others. This one has learned from all."


@with_parameters
class SelectiveClassifier(ClassifierMixin, BaseEstimator):
    """Answers where it is sure, and certifies how often those answers are right.

    A row that training saw at least twice is accepted if its copies' labels back the answer, and
    the model keeps its hash. Any other is accepted by its scores. To certify those, rows are held
    out a tenth at a time, so the estimator is fitted up to eleven times. The promise is for rows
    like these, in any mix of the two kinds, with 95% confidence.

    Parameters
    ----------
    estimator : one of our classifiers, a `TextClassifier` or a `Pipeline` that ends in one
        A `FrozenEstimator` or a head is not trained again: give it rows that it has not seen.
        By default, `ScoreDecompositionClassifier()`.
    min_precision : float in (0, 1)
        The share of the accepted answers that must be right.
    parents : dict of label to parent, optional
        Where a class is unsure, the answer is its nearest ancestor that is sure. Each level keeps
        the promise by itself.
    random_state : int, generator or None

    Attributes
    ----------
    estimator_, classes_ : the fitted estimator, and its labels. If the held-out rows show its
        probabilities to be untrue, it is a copy that they have calibrated.
    report_ : the promise, and the precision and coverage that were measured; it prints well

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(3000) % 30
    >>> X = rng.normal(size=(30, 8))[y] + 0.7 * rng.normal(size=(3000, 8))
    >>> sure = SelectiveClassifier(min_precision=0.9).fit(X, y)
    >>> sure.report_.precision_bound >= 0.9, 0.3 < sure.report_.coverage < 1
    (True, True)
    """

    estimator: Any = None
    min_precision: float = 0.95
    parents: Any = None
    _: KW_ONLY
    random_state: Any = 0

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), self.estimator
        if isinstance(inner, BaseEstimator):
            tags.input_tags = get_tags(inner).input_tags
        else:
            tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "acceptance_" in state:
            state["acceptance_"] = self.acceptance_.forgetting_all_but(self.classes_)
        return state

    def fit(
        self, X: Any, y: Any, groups: Any = None, *, sample_weight: Any = None, **options: Any
    ) -> Self:
        """Fit on rows or texts, with a label each.

        Equal `groups` mark rows that are not independent. The promise is for the rows as
        `sample_weight` weighs them. Both go to the estimator's `fit`, or to a pipeline's last
        step, with `options` such as `descriptions`.
        """
        parents = self._checked_parents(y := _checked_labels(y))
        options = {name: value for name, value in options.items() if value is not None}
        weight = (
            given_to_a_step(options, "sample_weight") if sample_weight is None else sample_weight
        )
        groups = given_to_a_step(options, "groups") if groups is None else groups
        check_consistent_length(X, y, groups)
        X, weight = X.tocsr() if hasattr(X, "tocsr") else X, check_sample_weight(weight, len(y))
        groups = None if groups is None else numbered(np.asarray(groups))[1]
        with remembering():
            if self._is_frozen():
                model = self.estimator if is_head(self.estimator) else self.estimator.estimator
            else:
                model = self._unfitted()
                options = (
                    addressed(model, None if sample_weight is None else weight, groups) | options
                )
                model = model.fit(X, y, **options)
            if len(rows := np.flatnonzero(weight)) < len(y):
                options, groups = (
                    for_rows(options, rows, len(y)),
                    None if groups is None else groups[rows],
                )
                X, y, weight = _safe_indexing(X, rows), y[rows], weight[rows]

            def fit_on(kept: Array) -> Any:
                follow_labels(fold := self._unfitted(), y[kept], {})  # it may lack a class
                return fold.fit(_safe_indexing(X, kept), y[kept], **for_rows(options, kept, len(y)))

            traffic = Traffic((view := view_of(model)).hashes(X), y, weight, groups)
            model, found = Certification(
                view, X, traffic, None if self._is_frozen() else fit_on
            ).certified(parents, self.min_precision, np.random.default_rng(self.random_state))
        if found.report.precision_bound is None:
            warnings.warn(found.report.note, stacklevel=2)
        elif not self._is_frozen():
            note = f"{found.report.note} {_REFITTED}".lstrip()
            found = replace(found, report=replace(found.report, note=note))
        self.estimator_: Any = model
        self.acceptance_: Acceptance = found
        return self

    @property
    def classes_(self) -> Array:
        return view_of(self.estimator_).classes

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def report_(self) -> PrecisionReport:
        return self.acceptance_.report

    def predict(self, X: Any, *, unknown: Any = None) -> Array:
        """Return each row's label, or else its nearest sure parent, or else `unknown`: (n,)."""
        found = self._evidence(X, DEPTH)
        levels, labels = self.acceptance_.answers(*found)
        labels = labels.astype(type_for_both(labels, unknown))
        labels[levels < 0] = unknown
        return labels

    def top_k(self, X: Any, k: int = 5, probabilities: bool = False) -> tuple[Array, Array]:
        """Return suggestions for every row, accepted or not: k labels and their scores, (n, k)."""
        check_is_fitted(self)
        depth, view = max(check_count(k, "k"), DEPTH), view_of(self.estimator_)
        if probabilities and view.has_probabilities and not self.acceptance_.gives_probabilities:
            labels, scores, _ = view.top_k(view.read(X), depth, probabilities)
        else:
            labels, scores, _, _ = found = self._evidence(X, depth)
            if probabilities:
                scores = self.acceptance_.probabilities(*found)
        return labels[:, :k], scores[:, :k]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of all rows whose first suggestion is right."""
        is_right = self.top_k(X, 1)[0][:, 0].astype(object) == _checked_labels(y).astype(object)
        return float(np.average(is_right, weights=sample_weight))

    def _evidence(self, X: Any, k: int) -> tuple[Array, Array, Array, Array | None]:
        """Return all that an `Acceptance` reads of these rows."""
        check_is_fitted(self)
        view, X = view_of(self.estimator_), list(X) if isinstance(X, Iterator) else X
        return *view.top_k(view.read(X), k), view.hashes(X) if self.acceptance_.known else None

    def _checked_parents(self, y: Array) -> Mapping[Any, Any]:
        if not isinstance(self.min_precision, Real) or not 0 < self.min_precision < 1:
            raise ValueError(
                f"min_precision must be in (0, 1), such as 0.95, not {self.min_precision!r}."
            )
        parents = {} if self.parents is None else self.parents
        if not hasattr(parents, "items"):
            raise TypeError(f"parents must be a dict of label to parent, not {parents!r:.40}.")
        for label in (parents := dict(parents.items())):
            ancestry(label, parents)  # which refuses a circle
        if parents and (classes := set(y.tolist())).isdisjoint(parents):
            some = next(iter(parents)), y[:1].tolist()[0]
            raise ValueError(
                "parents has keys like {!r}, but y has labels like {!r}.".format(*some)
            )
        if parents and classes.issubset(parents) and classes.issuperset(parents.values()):
            raise ValueError(
                "Every parent has the label of a class, so an answer could mean either. Give "
                "parents labels of their own. If they are those classes, give the root None."
            )
        return parents

    def _unfitted(self) -> Any:
        return ScoreDecompositionClassifier() if self.estimator is None else clone(self.estimator)

    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator) or is_head(self.estimator)


view_of.register(SelectiveClassifier, lambda model: Wrapper(model, model.estimator_))


def accepted(model: SelectiveClassifier, X: Any) -> Array:
    """Return whether each row's best label can go unread."""
    return model.acceptance_.answers(*model._evidence(X, DEPTH))[0] == 0


def with_acceptance(model: Any, acceptance: Acceptance) -> SelectiveClassifier:
    """Return a classifier of these fitted parts."""
    frozen = model if is_head(model) else FrozenEstimator(model)
    whole = SelectiveClassifier(frozen, acceptance.report.min_precision)
    whole.estimator_, whole.acceptance_ = model, acceptance
    return whole


def _checked_labels(y: Any) -> Array:
    if LabelSets.of(y) is not None:
        raise ValueError(
            "A promise on precision needs one label a row, and these rows have several."
        )
    return as_labels(single_labels(y)).ravel()
