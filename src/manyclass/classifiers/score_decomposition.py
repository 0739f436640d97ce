"""Train a linear classifier, and compress it on rows that it has not seen."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import validate_data

from ..decomposition.certify import rows_to_tune
from ..decomposition.compress import DEFAULT_AGREEMENT, check_request, compress
from ..decomposition.report import Report
from ..head import LinearHead
from ..ranking import Ranker
from ..rows import Array, Rows, is_sparse
from ..solvers.data import Examples
from .base import LinearClassifier
from .discriminant import DiscriminantClassifier
from .linear_models import head_of
from .one_vs_all import OneVsAllClassifier

_HELD_OUT_SHARE, _MAX_HELD_OUT = 0.2, 20_000
_MIN_CLASSES_TO_SCREEN = 32


class ScoreDecompositionClassifier(LinearClassifier):
    """A linear classifier that predicts through a compressed head.

    A fifth of the rows, at most 20,000 and never a class's last, are held out to compress with.
    The classifier is not refitted on them, because that would void the promise. Where no screen
    could be certified or could pay, nothing is held out and the answers are exact.

    Parameters
    ----------
    estimator : a linear classifier, optional
        By default LDA for dense rows and one-vs-all for sparse ones. A `FrozenEstimator` or a
        `LinearHead` is not trained again, and all rows go to compressing it.
    agreement, agreement_at, rank, shortlist, random_state, n_jobs
        As for :func:`manyclass.compress`.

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

    def __init__(
        self,
        estimator: Any = None,
        agreement: float | None = None,
        agreement_at: int = 1,
        rank: int | None = None,
        shortlist: int | None = None,
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.agreement = agreement
        self.agreement_at = agreement_at
        self.rank = rank
        self.shortlist = shortlist
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,). A frozen estimator needs no labels."""
        check_request(self.agreement, self.agreement_at, self.rank, self.shortlist)
        rng = np.random.default_rng(self.random_state)
        if isinstance(self.estimator, FrozenEstimator | LinearHead):
            head, calibration = head_of(self.estimator), validate_data(self, X, accept_sparse="csr")
        else:
            head, calibration = self._train(self._examples(X, y), rng)
        self.compressed_ = compress(
            head,
            calibration,
            agreement=self.agreement,
            agreement_at=self.agreement_at,
            rank=self.rank,
            shortlist=self.shortlist,
            random_state=rng,
            n_jobs=self.n_jobs,
        )
        self.head_, self.classes_ = head, head.classes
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

    def _train(self, examples: Examples, rng: np.random.Generator) -> tuple[LinearHead, Rows]:
        X, y = examples.X, self.classes_[examples.y]
        estimator = default_estimator(X) if self.estimator is None else clone(self.estimator)
        held_out = hold_out(examples.y, min(int(len(y) * _HELD_OUT_SHARE), _MAX_HELD_OUT), rng)
        if not self._worth_holding_out(len(held_out)):
            # So few rows certify nothing, so seen ones may set the exact scan's ranges.
            few = min(
                _MAX_HELD_OUT, rows_to_tune(min(self.agreement or DEFAULT_AGREEMENT, 0.999)) - 1
            )
            return head_of(estimator.fit(X, y)), X[np.sort(rng.permutation(len(y))[:few])]
        kept = np.ones(len(y), bool)
        kept[held_out] = False
        if isinstance(estimator, DiscriminantClassifier | OneVsAllClassifier):
            estimator.fit(X, y, sample_weight=kept)  # spares a copy of X
        else:
            estimator.fit(X[kept], y[kept])
        return head_of(estimator), X[held_out]

    def _worth_holding_out(self, n_rows: int) -> bool:
        if self.agreement is None and (self.rank, self.shortlist) != (None, None):
            return n_rows > 0
        if self.agreement == 1 or len(self.classes_) < _MIN_CLASSES_TO_SCREEN:
            return False
        return n_rows >= rows_to_tune(self.agreement or DEFAULT_AGREEMENT)


def default_estimator(X: Rows) -> LinearClassifier:
    return OneVsAllClassifier("squared") if is_sparse(X) else DiscriminantClassifier("lda")


def hold_out(y: Array, n_rows: int, rng: np.random.Generator) -> Array:
    """Return at most `n_rows` random row indices, leaving every class at least one row."""
    shuffled = rng.permutation(len(y))
    first_of_each_class = np.unique(y[shuffled], return_index=True)[1]
    return np.sort(np.delete(shuffled, first_of_each_class)[:n_rows])
