"""Train a linear classifier, and compress it on rows that it has not seen."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import validate_data

from ..heads.base import Head, is_head, names_of
from ..heads.compressed import CompressedHead, certified, index_of, weights_of
from ..heads.linear import LinearHead
from ..heads.promise import Request
from ..heads.report import Report
from ..runtime.labels import single_labels
from ..runtime.names import by_name
from ..runtime.partitions import Partitioned, is_dask
from ..runtime.rows import Rows, check_rows, is_sparse, require_finite
from ..solvers.data import MAX_GRAM_FEATURES, Examples
from ..tuning.compress import calibrate
from ..tuning.prices import screen_may_pay
from ..tuning.rows.repeats import distinct_rows
from ..tuning.rows.sample import Sample, Subset
from ..tuning.rows.split import rows_to_tune
from .base import with_parameters
from .discriminant import DiscriminantClassifier
from .learner import fit_weighted
from .linear import LinearClassifier, follow_labels, take_memory
from .linear_models import head_of
from .one_vs_all import OneVsAllClassifier
from .snapshots import draft_of, fits

_HELD_OUT_SHARE = 0.2
_MAX_HELD_OUT = 20_000
_CLASS_MEAN_ROWS = 1024
_RANGE_ROWS = 3000  # to balance a proved screen by


@with_parameters
class ScoreDecompositionClassifier(LinearClassifier):
    """A linear classifier that predicts through a compressed head.

    By default its agreement is proved, and it learns from every row. For a measured plan, a fifth
    of each class, never its last row and at most 20,000 in all, is held out to compress with. If
    they certify a screen, it is not refitted on them, because that would void the promise.

    Parameters
    ----------
    estimator : a linear classifier, optional
        By default LDA for dense rows and one-vs-all for sparse ones. A `FrozenEstimator` or a
        `LinearHead` is not trained again, and all rows go to compressing it.
    C : float, optional
        The weight of the losses against the penalty. By default one-vs-all uses 10, and LDA has
        none: so with no `estimator`, giving C trains one-vs-all on dense rows too.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows in training. The promise counts rows alike.
    agreement, agreement_at, proved, rank, shortlist, screen, max_accuracy_loss, batch_size
        As for :func:`manyclass.compress`. A ranking screen learns from the training rows too.
    precision, random_state, n_jobs
        The same.

    Attributes
    ----------
    compressed_ : the `CompressedHead` behind `predict` and `top_k`
    report_ : its report
    head_, coef_, intercept_ : the exact layer, behind `decision_function` and `predict_proba`

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(6000) % 300
    >>> X = 3 * rng.normal(size=(300, 64))[y] + rng.normal(size=(6000, 64))
    >>> ScoreDecompositionClassifier().fit(X, y).score(X, y) > 0.99
    True
    """

    estimator: Any = None
    agreement: float | None = None
    agreement_at: int = 1
    rank: int | None = None
    shortlist: int | None = None
    _: KW_ONLY
    proved: bool | None = None
    C: float | None = None
    class_weight: Any = None
    screen: str | None = None
    max_accuracy_loss: float | None = None
    batch_size: int | None = None
    precision: str | None = None
    random_state: Any = 0
    n_jobs: int | None = None
    estimator_: Any = field(init=False)  # the fitted estimator, where it is one of ours

    @fits
    def fit(self, X: Any, y: Any = None, groups: Any = None, *, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,). A frozen estimator needs labels only for a
        promise on accuracy.

        `groups`, (n,), is as for :func:`manyclass.compress`.
        """
        plan = self.agreement, self.agreement_at, self.rank, self.shortlist, self.screen
        request = Request(
            *plan, self.max_accuracy_loss, self.batch_size, self.precision, self.proved
        )
        if groups is not None and np.shape(groups) != np.shape(X)[:1]:
            raise ValueError("groups needs one value for each row of X.")
        rng = np.random.default_rng(self.random_state)
        if self._is_frozen():
            if any(given is not None for given in (self.C, self.class_weight, sample_weight)):
                raise ValueError("A frozen estimator takes no C, class_weight or sample_weight.")
            self._forget()
            head, unseen = self._frozen(X, y, groups, request, rng)
            self._adopt(calibrate(head, request, unseen, None, rng, self.n_jobs))
        else:
            begin = self._weighted if groups is None else self._examples  # which keeps the order
            self._adopt(self._train(X, begin(X, y, sample_weight), groups, request, rng))
        if self.report_.score_error is not None:
            self.estimator_ = None  # it holds the float32 weights
        return self

    @property
    def report_(self) -> Report:
        return self.compressed_.report

    def _predictor(self) -> Head:
        return self.compressed_

    def _has_probabilities(self) -> bool:
        if hasattr(self, "head_") or self.estimator is None:
            return super()._has_probabilities()
        return hasattr(self.estimator, "predict_proba")

    def _binary_scale(self) -> float:
        if self.estimator_ is not None:
            return self.estimator_._binary_scale()
        return 1.0 if self.head_.link == "softmax" else 0.5  # see head_of

    def _adopt_edited(self, head: LinearHead | CompressedHead, names: Mapping[Any, Any]) -> None:
        """The estimators inside would otherwise go on knowing the old classes."""
        super()._adopt_edited(head, names)
        if self._is_frozen():
            self.estimator = self.head_
        elif self.estimator is not None:
            self.estimator = clone(self.estimator)
            follow_labels(self.estimator, self.classes_, names)
        if self.estimator_ is not None:
            self.estimator_ = draft_of(self.estimator_)
            self.estimator_._adopt_edited(self.head_, names)

    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator) or is_head(self.estimator)

    def _frozen(
        self, X: Any, y: Any, groups: Any, request: Request, rng: np.random.Generator
    ) -> tuple[LinearHead, Sample]:
        """Return the head, and the calibration rows."""
        head, X = head_of(self.estimator), Partitioned(X) if is_dask(X) else X
        X = by_name(X, names_of(head))
        needs_labels = request.promise.needs_labels or request.screen == "ranking"
        y = single_labels(y) if needs_labels else None
        if isinstance(X, Partitioned):
            drawn = np.sort(rng.permutation(X.shape[0])[: 3 * _MAX_HELD_OUT])
            y, groups = (None if part is None else np.asarray(part)[drawn] for part in (y, groups))
            X = X[drawn]
        X = validate_data(self, X, accept_sparse="csr")
        require_finite(X := check_rows(X, head.n_features))
        # The true classes are unknown, so the head's answers stand in for them.
        some = X[rng.permutation(distinct_rows(X, weights_of(head)))[:_CLASS_MEAN_ROWS]]
        found = index_of(head).winners(some, self.n_jobs)
        self.head_, self.estimator_ = head, None
        self._remember(Examples(some, found, np.ones(len(found)), head.n_classes), head.n_classes)
        return head, Sample.of(X, y, groups, head.classes)

    def _train(
        self, X: Any, examples: Examples, groups: Any, request: Request, rng: np.random.Generator
    ) -> CompressedHead:
        n_rows, profile = np.count_nonzero(examples.weight), None
        held_out = examples.hold_out(min(int(n_rows * _HELD_OUT_SHARE), _MAX_HELD_OUT), rng)
        if (why := self._reason_to_hold_none_out(request, len(held_out), examples.X)) is None:
            kept = examples.without(held_out)
            head = self._fit_head(X, kept)
            rows = Sample.of(examples.X, self.classes_[examples.y], groups, head.classes)
            training = Subset(rows, np.flatnonzero(kept.weight))
            fast = calibrate(head, request, rows[held_out], training, rng, self.n_jobs)
            if not fast.report.proved:
                return fast
            why, profile = fast.report.note, index_of(fast).profile
            if len(held_out) - fast.report.n_repeats < rows_to_tune(request.promise.agreement):
                why = f"The rows repeat each other too much to certify {request.promise}."

        head = self._fit_head(X, examples)
        seen = examples.X[rng.permutation(np.flatnonzero(examples.weight))[:_RANGE_ROWS]]
        asked = Request(
            request.promise.agreement, request.agreement_at, batch_size=request.batch_size
        )
        proved = calibrate(head, asked, Sample(seen, is_seen=True), None, rng, self.n_jobs)
        index = index_of(proved)
        # A head is surer of the rows that it has seen, so the gap is that of its held-out rows.
        gap = getattr(self.estimator_, "usual_gap_", None)
        profile = profile or (index.profile and replace(index.profile, gap=gap))
        note = f"{why} So it learned from every row." if why else proved.report.note
        certificate = replace(proved.report, note=note, **request.promise.terms)
        return certified(head, replace(index, profile=profile), request, certificate)

    def _fit_head(self, X: Any, examples: Examples) -> LinearHead:
        rows, y, weight = examples.X, self.classes_[examples.y], examples.weight
        estimator = (
            default_estimator(rows, self.C) if self.estimator is None else clone(self.estimator)
        )
        if self.C is not None:
            estimator.set_params(C=self.C)
        if isinstance(estimator, DiscriminantClassifier | OneVsAllClassifier):
            if estimator.n_jobs is None:
                estimator.set_params(n_jobs=self.n_jobs)
            # Weights of zero spare a copy of the rows.
            estimator.fit(X if isinstance(rows, Partitioned) else rows, y, sample_weight=weight)
            self.estimator_, self.head_ = estimator, head_of(estimator)
            take_memory(self, estimator)
        else:
            fit_weighted(estimator, rows, y, weight)
            self.estimator_, self.head_ = None, head_of(estimator)
            self._remember(examples)
        return self.head_

    def _reason_to_hold_none_out(self, request: Request, n_held_out: int, X: Rows) -> str | None:
        """Return None if rows are worth holding out."""
        if request.n_fixed and not request.names_a_promise:
            return None if n_held_out else "No class can spare a row to build a screen from."
        if request.promise.agreement == 1 or (request.wants_proof and not request.precision):
            return ""
        sample = X[np.arange(0, X.shape[0], 1 + X.shape[0] // 64)]
        if not (request.screen or request.precision or screen_may_pay(len(self.classes_), sample)):
            return "No screen is cheaper than the exact answer."
        if n_held_out < (needed := rows_to_tune(request.promise.agreement)):
            return (
                f"Certifying {request.promise} takes {needed:,} held-out rows, and a fifth of the "
                f"rows, up to {_MAX_HELD_OUT:,}, gives {n_held_out:,}."
            )
        return None


def as_estimator(compressed: CompressedHead) -> ScoreDecompositionClassifier:
    """Return a compressed head as a fitted estimator, for the end of a pipeline."""
    report = compressed.report
    model = ScoreDecompositionClassifier(
        agreement=report.promise, max_accuracy_loss=report.max_accuracy_loss
    )
    model.compressed_, model.head_, model.classes_ = compressed, compressed.head, compressed.classes
    model.estimator_, model.n_features_in_ = None, compressed.n_features
    return model


def default_estimator(X: Rows, C: float | None = None) -> LinearClassifier:
    """docs/methods.md has the measurements behind this choice."""
    if C is not None or is_sparse(X) or X.shape[1] > MAX_GRAM_FEATURES:
        return OneVsAllClassifier(C=10.0 if C is None else C)
    return DiscriminantClassifier("lda")
