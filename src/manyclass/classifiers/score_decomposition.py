"""Train a linear classifier, and compress it on rows that it has not seen."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import validate_data

from ..heads.compressed import CompressedHead
from ..heads.linear import LinearHead
from ..heads.ranker import Ranker
from ..heads.report import Report
from ..runtime.partitions import Partitioned, is_dask
from ..runtime.rows import Array, Rows, check_rows, is_sparse, require_finite
from ..solvers.data import MAX_GRAM_FEATURES, Examples
from ..tuning.calibration import Calibration
from ..tuning.prices import screen_may_pay
from ..tuning.request import Request, Sample, Subset
from ..tuning.split import rows_to_tune
from .discriminant import DiscriminantClassifier
from .linear import LinearClassifier
from .linear_models import head_of
from .one_vs_all import OneVsAllClassifier

_HELD_OUT_SHARE, _MAX_HELD_OUT = 0.2, 20_000


class ScoreDecompositionClassifier(LinearClassifier):
    """A linear classifier that predicts through a compressed head.

    A fifth of each class, never its last row and at most 20,000 in all, is held out to compress
    with. The classifier is not refitted on them, because that would void the promise. Where no
    screen could be certified or could pay, nothing is held out and the answers are exact.

    Parameters
    ----------
    estimator : a linear classifier, optional
        By default LDA for dense rows and one-vs-all for sparse ones. A `FrozenEstimator` or a
        `LinearHead` is not trained again, and all rows go to compressing it.
    agreement, agreement_at, rank, shortlist, screen, max_accuracy_loss, batch_size, precision
        As for :func:`manyclass.compress`. A ranking screen learns from the training rows too.
    random_state, n_jobs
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

    estimator_: Any  # the fitted estimator, where it is one of ours

    def __init__(
        self,
        estimator: Any = None,
        agreement: float | None = None,
        agreement_at: int = 1,
        rank: int | None = None,
        shortlist: int | None = None,
        *,
        screen: str | None = None,
        max_accuracy_loss: float | None = None,
        batch_size: int | None = None,
        precision: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.agreement = agreement
        self.agreement_at = agreement_at
        self.rank = rank
        self.shortlist = shortlist
        self.screen = screen
        self.max_accuracy_loss = max_accuracy_loss
        self.batch_size = batch_size
        self.precision = precision
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,). A frozen estimator needs labels only for a
        promise on accuracy.

        `groups`, (n,), is as for :func:`manyclass.compress`.
        """
        plan = self.agreement, self.agreement_at, self.rank, self.shortlist, self.screen
        request = Request(*plan, self.max_accuracy_loss, self.batch_size, self.precision)
        if groups is not None and np.shape(groups) != np.shape(X)[:1]:
            raise ValueError("groups needs one value for each row of X.")
        rng = np.random.default_rng(self.random_state)
        if isinstance(self.estimator, FrozenEstimator | LinearHead):
            (head, unseen), training = self._adopt(X, y, groups, request, rng), None
        else:
            head, unseen, training = self._train(X, y, groups, request, rng)
        self.compressed_ = Calibration(head, request, unseen, training, rng, self.n_jobs).run()
        self.head_, self.classes_ = self.compressed_.head, head.classes
        if self.head_ is not head:
            self.estimator_ = None  # it holds the float32 weights
        return self

    @property
    def report_(self) -> Report:
        return self.compressed_.report

    def _ranker(self) -> Ranker:
        return self.compressed_

    def _has_probabilities(self) -> bool:
        if hasattr(self, "head_") or self.estimator is None:
            return super()._has_probabilities()
        return hasattr(self.estimator, "predict_proba")

    def _binary_scale(self) -> float:
        if self.estimator_ is not None:
            return self.estimator_._binary_scale()
        return 1.0 if self.head_.link == "softmax" else 0.5  # see head_of

    def _scorers_for(self, examples: Examples) -> tuple[Array, Array]:
        if isinstance(self.estimator_, DiscriminantClassifier) and self.estimator_.loss == "lda":
            return self.estimator_._scorers_for(examples)
        return super()._scorers_for(examples)

    def _extend(self, weights: Any, bias: Any, classes: Any, calibration: Any) -> None:
        self.compressed_ = self.compressed_.add_classes(
            weights, bias, classes, calibration=calibration
        )
        self.head_ = self.compressed_.head

    def _adopt(
        self, X: Any, y: Any, groups: Any, request: Request, rng: np.random.Generator
    ) -> tuple[LinearHead, Sample]:
        """Return the head, and the calibration rows."""
        head, X = head_of(self.estimator), Partitioned(X) if is_dask(X) else X
        y = y if request.on_accuracy or request.screen == "ranking" else None
        if isinstance(X, Partitioned):
            drawn = np.sort(rng.permutation(X.shape[0])[: 3 * _MAX_HELD_OUT])
            y, groups = (None if part is None else np.asarray(part)[drawn] for part in (y, groups))
            X = X[drawn]
        X = validate_data(self, X, accept_sparse="csr")
        require_finite(X := check_rows(X, head.n_features))
        # The true classes are unknown, so rows stand in for their means.
        self.class_means_ = X[rng.permutation(X.shape[0])[: min(head.n_classes, 2048)]]
        self.estimator_ = None
        return head, Sample.of(X, y, groups, head.classes)

    def _train(
        self, X: Any, y: Any, groups: Any, request: Request, rng: np.random.Generator
    ) -> tuple[LinearHead, Sample, Subset]:
        """Return the head, the calibration rows and the training rows."""
        examples = self._examples(X, y)
        rows, y = examples.X, self.classes_[examples.y]
        estimator = default_estimator(rows) if self.estimator is None else clone(self.estimator)
        held_out = examples.hold_out(min(int(len(y) * _HELD_OUT_SHARE), _MAX_HELD_OUT), rng)
        calibration = held_out
        sample = rows[np.arange(0, len(y), 1 + len(y) // 64)]
        if not self._worth_holding_out(request, len(held_out), sample):
            # So few rows certify nothing, so seen ones may set the exact scan's ranges.
            few = rows_to_tune(min(request.kept, 0.999)) - 1
            held_out, calibration = held_out[:0], np.sort(rng.permutation(len(y))[:few])
        kept = examples.without(held_out).weight > 0
        if isinstance(estimator, DiscriminantClassifier | OneVsAllClassifier):
            if estimator.n_jobs is None:
                estimator.set_params(n_jobs=self.n_jobs)
            estimator.fit(X if is_dask(X) else rows, y, sample_weight=kept)  # spares a copy of X
            self.estimator_, self.class_means_ = estimator, estimator.class_means_
        else:
            estimator.fit(rows[np.flatnonzero(kept)], y[kept])
            self.estimator_, self.class_means_ = None, examples.means().astype(np.float32)
        head = head_of(estimator)
        everything = Sample.of(rows, y, groups, head.classes)
        return head, everything[calibration], Subset(everything, np.flatnonzero(kept))

    def _worth_holding_out(self, request: Request, n_rows: int, sample: Rows) -> bool:
        if request.n_fixed and not request.names_a_promise:
            return n_rows > 0
        asked = request.screen or request.precision
        if request.kept == 1 or not (asked or screen_may_pay(len(self.classes_), sample)):
            return False
        return n_rows >= rows_to_tune(request.kept)


def as_estimator(compressed: CompressedHead) -> ScoreDecompositionClassifier:
    """Return a compressed head as a fitted estimator, for the end of a pipeline."""
    report = compressed.report
    model = ScoreDecompositionClassifier(
        agreement=report.promise, max_accuracy_loss=report.max_accuracy_loss
    )
    model.compressed_, model.head_, model.classes_ = compressed, compressed.head, compressed.classes
    model.estimator_, model.n_features_in_ = None, compressed.n_features
    return model


def default_estimator(X: Rows) -> LinearClassifier:
    """docs/methods.md has the measurements behind this choice."""
    if is_sparse(X) or X.shape[1] > MAX_GRAM_FEATURES:
        return OneVsAllClassifier(C=10.0)
    return DiscriminantClassifier("lda")
