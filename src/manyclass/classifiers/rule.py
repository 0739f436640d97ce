"""Estimators that are a bank of scorers, and a rule that turns their scores into a class."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils.metaestimators import available_if

from ..confidence.calibrator import calibrated
from ..index.best import Best, best_of
from ..index.links import Calibration, Link
from ..runtime.blocks import blocks
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, Rows, check_count, require_finite
from ..runtime.threads import count_threads, map_threads
from ..solvers.data import Examples
from .base import Classifier
from .learner import AnyScorers
from .snapshots import draft_of


class RuleClassifier(Classifier):
    """A subclass gives `_scores` for a block of rows, and `_best` if it knows a shorter way."""

    scorers_: AnyScorers
    calibration_: Calibration  # of the rule's own probabilities, where they need one
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scorers_")

    @property
    def n_iter_(self) -> int:
        return self.scorers_.n_iter

    @over_partitions
    def predict(self, X: Any) -> Array:
        """Return each row's best label: (n,)."""
        return self.top_k(X, 1)[0].ravel()

    @over_partitions
    def top_k(self, X: Any, k: int = 5, probabilities: bool = False) -> tuple[Array, Array]:
        """Return each row's k best labels and their scores or probabilities: (n, k) each."""
        labels, *found = scored(self, X, k, probabilities)
        return labels, found[-1]

    @over_partitions
    def decision_function(self, X: Any) -> Array:
        """Return every class's score: (n, n_classes), or (n,) for two classes."""
        scores = np.concatenate(self._by_block(self._scores, self._rows(X), len(self.classes_)))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @available_if(lambda self: self._has_probabilities())
    @over_partitions
    def predict_proba(self, X: Any) -> Array:
        """Return every class's probability: (n, n_classes)."""
        X = self._rows(X)
        return np.concatenate(self._by_block(self._calibrated, X, len(self.classes_)))

    def dot_products(self, X: Any) -> float:
        """Return the mean number of scorers that `predict` evaluates for a row of X."""
        self._rows(X)
        return float(len(self.scorers_))

    def _verify(self) -> None:
        first = getattr(self, "embedding_", None) or self.scorers_
        if first.weights.shape[1] != self.n_features_in_ or self.classes_.ndim != 1:  # type: ignore[union-attr]
            raise ValueError("The scorers do not match their estimator.")
        X = np.zeros((2, self.n_features_in_), np.float32)
        self._by_block(self._scores, X, len(self.classes_))[0].reshape(2, len(self.classes_))
        self.classes_.take(self._best(X, 2)[0])

    def _by_block(self, work: Callable[[Rows], Any], X: Rows, n_outputs: int) -> list[Any]:
        require_finite(X)
        if X.shape[0] == 1:
            return [work(X)]
        row_values = max(n_outputs + self._row_values(), 2**11 * count_threads(self.n_jobs))
        spans = blocks(X.shape[0], row_values, max(2**22, 32 * row_values))
        return map_threads(lambda rows: work(X[rows]), spans, self.n_jobs)

    def _row_values(self) -> int:
        """About how many numbers the rule holds for a row."""
        return len(self.scorers_)

    def _adjustable_link(self) -> Link | None:
        calibration = getattr(self, "calibration_", None)
        return Link("softmax", 1.0, calibration) if self._has_probabilities() else None

    def _link_scores(self, X: Any, scores: Array) -> Array:
        def best(block: Rows) -> Array:
            return best_of(_logs(self._probabilities(block)), scores.shape[1])[1]

        return np.concatenate(self._by_block(best, self._rows(X), len(self.classes_)))

    def _relinked(self, link: Link) -> Self:
        assert link.calibration is not None
        (other := draft_of(self)).calibration_ = link.calibration
        return other

    def _scores(self, X: Rows) -> Array:
        raise NotImplementedError

    def _best(self, X: Rows, k: int) -> Best:
        return best_of(self._scores(X), k)

    def _calibrate(self, probabilities: Array, probed: Examples) -> None:
        """Takes those that the rule gave rows which it had not seen."""
        is_right = probabilities.argmax(axis=1) == probed.y
        link = calibrated(Link("softmax", 1.0), _logs(probabilities), is_right, probed.weight)
        if link.calibration:
            self.calibration_ = link.calibration

    def _calibrated(self, X: Rows) -> Array:
        if not hasattr(self, "calibration_"):
            return self._probabilities(X)
        return Link("softmax", 1.0, self.calibration_).of_all(_logs(self._probabilities(X)))

    def _probabilities(self, X: Rows) -> Array:
        return softmax(self._scores(X).astype(float), axis=1)


def scored(model: RuleClassifier, X: Any, k: int, with_probabilities: bool) -> tuple[Array, ...]:
    """Return each row's best labels and their scores, and then their probabilities if asked."""
    X = model._rows(X)
    k = min(check_count(k, "k"), len(model.classes_))
    if with_probabilities and not model._has_probabilities():
        raise ValueError(f"This {type(model).__name__} has no probabilities.")

    def answer(block: Rows) -> tuple[Array, ...]:
        indices, scores = model._best(block, k)
        if not with_probabilities:
            return indices, scores
        return indices, scores, np.take_along_axis(model._calibrated(block), indices, axis=1)

    found = model._by_block(answer, X, len(model.classes_) if with_probabilities else k)
    indices, *others = map(np.concatenate, zip(*found, strict=True))
    return model.classes_.take(indices), *others


def _logs(probabilities: Array) -> Array:
    return np.log(probabilities.astype(float).clip(1e-300))
