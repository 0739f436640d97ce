"""Answer where sure, at a certified precision."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_consistent_length, check_is_fitted, has_fit_parameter

from ..heads.acceptance import DEPTH, Acceptance, PrecisionReport
from ..heads.base import is_head
from ..runtime.caches import remembering
from ..runtime.copies import first_copies
from ..runtime.labels import as_labels, numbered, single_labels, type_for_both
from ..runtime.progress import track
from ..runtime.rows import Array, check_count
from ..tuning.policy import POLICY
from ..tuning.thresholds import HeldOut, ancestry, certified_acceptance
from .asking import ask, classes_of
from .base import with_parameters
from .linear import follow_labels
from .multi_label import LabelSets
from .score_decomposition import ScoreDecompositionClassifier

_REFITTED = "Each row was held out from a model of the others. This one has learned from all."


@with_parameters
class SelectiveClassifier(ClassifierMixin, BaseEstimator):
    """Answers where it is sure, and certifies how often those answers are right.

    Rows are held out a tenth at a time, until 16,000 have been. So the estimator is fitted up to
    eleven times, and the final one learns from every row. The promise is for rows like these,
    with 95% confidence.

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
    estimator_, classes_ : the fitted estimator, and its labels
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

    def fit(self, X: Any, y: Any, groups: Any = None, **options: Any) -> Self:
        """Fit on rows or texts, with a label each.

        Equal `groups` mark rows that are not independent; by default, repeats of a row and its
        label are. `options`, such as `descriptions`, go to the estimator's `fit`.
        """
        parents = self._checked_parents(y := _checked_labels(y))
        check_consistent_length(X, y, groups)
        X, rng = X.tocsr() if hasattr(X, "tocsr") else X, np.random.default_rng(self.random_state)
        groups = None if groups is None else numbered(np.asarray(groups))[1]
        together = _repeats(X, y) if groups is None else groups
        if is_frozen := isinstance(self.estimator, FrozenEstimator) or is_head(self.estimator):
            model = getattr(self.estimator, "estimator", self.estimator)
            rows = HeldOut(*ask(model, X, DEPTH), y, together)
        else:
            with remembering():
                model = self._fitted(self._unfitted(), X, y, groups, options)
                rows = self._held_out(X, y, together, groups, options, model, rng)
        found = certified_acceptance(classes_of(model), parents, rows, self.min_precision, rng)
        if not found.report.coverage:
            warnings.warn(found.report.note, stacklevel=2)
        elif not is_frozen:
            found = replace(found, report=replace(found.report, note=_REFITTED))
        self.estimator_: Any = model
        self.acceptance_: Acceptance = found
        return self

    @property
    def classes_(self) -> Array:
        return classes_of(self.estimator_)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def report_(self) -> PrecisionReport:
        return self.acceptance_.report

    def predict(self, X: Any, *, unknown: Any = None) -> Array:
        """Return each row's label, or else its nearest sure parent, or else `unknown`: (n,)."""
        check_is_fitted(self)
        levels, labels = self.acceptance_.answers(*ask(self.estimator_, X, DEPTH))
        labels = labels.astype(type_for_both(labels, unknown))
        labels[levels < 0] = unknown
        return labels

    def top_k(self, X: Any, k: int = 5, probabilities: bool = False) -> tuple[Array, Array]:
        """Return suggestions for every row, accepted or not: k labels and their scores, (n, k)."""
        check_is_fitted(self)
        labels, scores, n_read = ask(self.estimator_, X, max(check_count(k, "k"), DEPTH))
        if probabilities:
            scores = self.acceptance_.probabilities(labels, scores, n_read)
        return labels[:, :k], scores[:, :k]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of all rows whose first suggestion is right."""
        is_right = self.top_k(X, 1)[0][:, 0].astype(object) == _checked_labels(y).astype(object)
        return float(np.average(is_right, weights=sample_weight))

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

    def _fitted(
        self, model: Any, X: Any, y: Array, groups: Array | None, options: dict[str, Any]
    ) -> Any:
        if groups is not None and has_fit_parameter(model, "groups"):
            options = options | {"groups": groups}
        return model.fit(X, y, **options)

    def _held_out(
        self,
        X: Any,
        y: Array,
        together: Array | None,
        groups: Array | None,
        options: dict[str, Any],
        whole: Any,
        rng: np.random.Generator,
    ) -> HeldOut:
        """Ask each fold's rows of a model that learned from the other folds."""
        owners = together if together is not None and together.any() else np.arange(len(y))
        folds = rng.permutation(owners.max() + 1)[owners] % POLICY.n_folds
        n_run = 1 + np.searchsorted(np.bincount(folds).cumsum(), POLICY.enough_held_out)
        asked, answers = [], []
        for fold in track(range(min(n_run, folds.max() + 1)), "Holding out"):
            held, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            asked.append(held)
            if len(set(y[kept].tolist())) < 2:
                answers.append(_no_answers(whole, len(held)))
                continue
            parts = _safe_indexing(X, kept), y[kept], None if groups is None else groups[kept]
            weights = {n: np.asarray(v)[kept] for n, v in options.items() if "sample_weight" in n}
            follow_labels(model := self._unfitted(), y[kept], {})  # a fold may lack a class
            model = self._fitted(model, *parts, options | weights)
            answers.append(ask(model, _safe_indexing(X, held), DEPTH))
        rows, depth = np.concatenate(asked), min(best.shape[1] for best, _, _ in answers)
        best, scores = (np.concatenate([part[at][:, :depth] for part in answers]) for at in (0, 1))
        n_read = np.concatenate([part[2] for part in answers])
        return HeldOut(best, scores, n_read, y[rows], None if together is None else together[rows])


def with_acceptance(model: Any, acceptance: Acceptance) -> SelectiveClassifier:
    """Return a classifier of these fitted parts."""
    frozen = model if is_head(model) else FrozenEstimator(model)
    whole = SelectiveClassifier(frozen, acceptance.report.min_precision)
    whole.estimator_, whole.acceptance_ = model, acceptance
    return whole


def _no_answers(model: Any, n_rows: int) -> tuple[Array, Array, Array]:
    best = np.tile(classes_of(model)[:DEPTH], (n_rows, 1))
    return best, np.zeros(best.shape), np.zeros(n_rows)


def _checked_labels(y: Any) -> Array:
    if LabelSets.of(y) is not None:
        raise ValueError(
            "A promise on precision needs one label a row, and these rows have several."
        )
    return as_labels(single_labels(y)).ravel()


def _repeats(X: Any, y: Array) -> Array | None:
    """Return a number for each row that its repeats share, if there are any."""
    firsts, numbers = np.unique(first_copies(X, y), return_inverse=True)
    return numbers if len(firsts) < len(y) else None
