"""Answer where sure, at a certified precision."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..confidence.acceptance import DEPTH, Acceptance, PrecisionReport
from ..confidence.folds import Folds
from ..confidence.known import HALF_RISK, certified_known
from ..confidence.lineage import ancestry, lineage_of
from ..confidence.near_copies import bigrams, near_copies
from ..confidence.new import HeldOut, certified_new
from ..confidence.report import report_of
from ..confidence.thresholds import rows_to_accept
from ..confidence.traffic import Traffic
from ..heads.base import is_head
from ..runtime.caches import remembering
from ..runtime.labels import as_labels, numbered, single_labels, type_for_both
from ..runtime.progress import track
from ..runtime.rows import Array, check_count
from ..tuning.certifier import RISK
from .asking import as_read, ask, ask_to_accept, classes_of, hashes_of
from .base import check_sample_weight, with_parameters
from .fit_options import addressed, for_rows, given_to_a_step
from .linear import follow_labels
from .multi_label import LabelSets
from .score_decomposition import ScoreDecompositionClassifier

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

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), self.estimator
        if hasattr(inner, "__sklearn_tags__"):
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
                model = getattr(self.estimator, "estimator", self.estimator)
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
            traffic = Traffic(hashes_of(model, X), y, weight, groups)
            found = self._certified(model, X, traffic, parents, options)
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
        found = ask_to_accept(self.estimator_, self.acceptance_, X)
        levels, labels = self.acceptance_.answers(*found)
        labels = labels.astype(type_for_both(labels, unknown))
        labels[levels < 0] = unknown
        return labels

    def top_k(self, X: Any, k: int = 5, probabilities: bool = False) -> tuple[Array, Array]:
        """Return suggestions for every row, accepted or not: k labels and their scores, (n, k)."""
        check_is_fitted(self)
        depth = max(check_count(k, "k"), DEPTH)
        found = ask_to_accept(self.estimator_, self.acceptance_, X, depth)
        labels, scores = (
            found[0],
            self.acceptance_.probabilities(*found) if probabilities else found[1],
        )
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

    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator) or is_head(self.estimator)

    def _certified(
        self,
        model: Any,
        X: Any,
        traffic: Traffic,
        parents: Mapping[Any, Any],
        options: dict[str, Any],
    ) -> Acceptance:
        classes, asked = classes_of(model), self.min_precision
        rng, lineage = np.random.default_rng(self.random_state), lineage_of(classes, parents)[1]
        truths, answers = _places(traffic.y, classes), _known_answers(model, X, traffic)
        known, on_known = certified_known(traffic, truths, answers, lineage, asked, rng)
        risk = RISK if on_known is None else HALF_RISK
        rare, copies = traffic.rare_rows(rows_to_accept(asked, risk)), _copies(model, X, traffic)
        folds = Folds.of(traffic, rare, copies, self._is_frozen(), rng)
        rows, held_out = self._held_out(model, X, folds, options)
        trial = folds.trial(rows, risk, rng)
        found, on_new = certified_new(classes, parents, held_out, trial, asked)
        share = float(np.average(traffic.is_known, weights=traffic.weight))
        return replace(found, known=known, report=report_of(asked, on_new, on_known, share, trial))

    def _held_out(
        self, whole: Any, X: Any, folds: Folds, options: dict[str, Any]
    ) -> tuple[Array, HeldOut]:
        """Ask each fold's rows of a model that has not seen them. Return those rows too."""
        y, asked, answers = folds.traffic.y, [], []
        for held, kept in track(list(folds), "Holding out"):
            asked.append(held)
            if self._is_frozen():
                model = whole
            elif len(set(y[kept].tolist())) < 2:
                answers.append(_no_answers(whole, len(held)))
                continue
            else:
                follow_labels(model := self._unfitted(), y[kept], {})  # a fold may lack a class
                model.fit(_safe_indexing(X, kept), y[kept], **for_rows(options, kept, len(y)))
            answers.append(ask(model, _safe_indexing(X, held), DEPTH))
        rows, depth = np.concatenate(asked), min(best.shape[1] for best, _, _ in answers)
        best, scores = (np.concatenate([part[at][:, :depth] for part in answers]) for at in (0, 1))
        return rows, HeldOut(best, scores, np.concatenate([part[2] for part in answers]), y[rows])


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


def _places(labels: Array, classes: Array) -> Array:
    numbers = {label: at for at, label in enumerate(classes.tolist())}
    return np.array([numbers.get(label, -1) for label in labels.tolist()])


def _known_answers(model: Any, X: Any, traffic: Traffic) -> Array:
    """Return the number of the model's class for each known row, and −1 for any other."""
    firsts = np.unique(traffic.distinct, return_index=True)[1]
    answers, is_known = np.full(len(firsts), -1), traffic.is_known[firsts]
    if is_known.any():
        best, _, n_known_tokens = ask(model, _safe_indexing(X, firsts[is_known]), 1)
        answers[is_known] = np.where(n_known_tokens > 0, _places(best[:, 0], classes_of(model)), -1)
    return answers[traffic.distinct]


def _copies(model: Any, X: Any, traffic: Traffic) -> Array:
    """Return a number for each row that its copies and near copies share."""
    _, firsts, counts = np.unique(traffic.distinct, return_index=True, return_counts=True)
    rows, coder = as_read(model, _safe_indexing(X, firsts))
    if coder is not None:
        rows = bigrams(list(map(getattr(coder, "normalised", str), rows)))
    elif not issparse(rows):
        rows = np.asarray(rows)
        rows = rows if rows.dtype in (np.float32, np.float64) else rows.astype(np.float32)
    return near_copies(rows, numbered(traffic.y[firsts])[1], counts)[traffic.distinct]
