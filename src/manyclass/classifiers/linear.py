"""Estimators that end in one linear layer."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..heads.linear import LinearHead, extended
from ..heads.ranker import Ranker
from ..heads.weights import MAX_FLOAT64_WEIGHTS
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, Rows, stack_rows
from ..runtime.threads import count_threads
from ..solvers.data import Examples
from ..solvers.new_classes import scorers_for
from ..solvers.scorers import Scorers
from .base import Classifier


class LinearClassifier(Classifier):
    """An estimator that ends in one linear layer, `head_`."""

    head_: LinearHead
    class_means_: Rows
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "head_")

    @property
    def coef_(self) -> Array:
        """Shape (n_classes, n_features), or (1, n_features) for two classes."""
        return self._as_scikit_learn(self.head_.weights)

    @property
    def intercept_(self) -> Array:
        """Shape (n_classes,), or (1,) for two classes."""
        return self._as_scikit_learn(self.head_.bias)

    @over_partitions
    def predict(self, X: Any) -> Array:
        """Return each row's best label: (n,)."""
        X = self._rows(X)
        return self._ranker().predict(X, self.n_jobs)

    @over_partitions
    def top_k(self, X: Any, k: int = 5, probabilities: bool = False) -> tuple[Array, Array]:
        """Return each row's k best labels and their scores or probabilities: (n, k) each."""
        X = self._rows(X)
        return self._ranker().top_k(X, k, probabilities, self.n_jobs)

    @over_partitions
    def decision_function(self, X: Any) -> Array:
        """Return exact scores: (n, n_classes), or (n,) for two classes."""
        X = self._rows(X)
        scores = self._as_scikit_learn(self._exact().decision_function(X).T).T
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(lambda self: self._has_probabilities())
    @over_partitions
    def predict_proba(self, X: Any) -> Array:
        """Return exact probabilities: (n, n_classes)."""
        X = self._rows(X)
        return self._exact().predict_proba(X)

    def dot_products(self, X: Any) -> float:
        """Return the mean number of scorers that `predict` evaluates for a row of X."""
        X = self._rows(X)
        return self._ranker().dot_products(X)

    def add_classes(
        self,
        X: Any = None,
        y: Any = None,
        *,
        weights: Any = None,
        bias: Any = None,
        classes: Any = None,
        calibration: Any = None,
    ) -> Self:
        """Append classes to `classes_`. The old classes' scores stay as they are.

        Give a few examples, X and y, or the new classes' `weights`, `bias` and `classes`. Rows of
        old classes among the examples help as negatives. A compressed model is certified afresh
        on `calibration` rows; without them its report marks the promise as void.
        """
        check_is_fitted(self)
        if (weights is None) == (X is None):
            raise ValueError("Give either examples, X and y, or weights.")
        means = None
        if X is not None:
            if not hasattr(self, "class_means_"):
                raise ValueError("This model was saved without its classes' means: give weights.")
            labels, examples = self._labelled(X, y, None, reset=False)
            known = set(self.classes_.tolist())
            new = np.array([label not in known for label in labels.tolist()])
            if not new.any():
                raise ValueError("y has no new class.")
            y = (np.cumsum(new) * new)[examples.y]
            examples = Examples(examples.local().X, y, np.ones(len(y)), new.sum() + 1)
            (weights, bias), classes = self._scorers_for(examples), labels[new]
            means = examples.means()[1:]
        self._extend(weights, bias, classes, calibration)
        self.classes_ = self.head_.classes
        if means is not None:
            self.class_means_ = stack_rows([self.class_means_, means]).astype(np.float32)
        return self

    def _verify(self) -> None:
        count_threads(self.n_jobs)
        shape = (len(self.classes_), self.n_features_in_)
        for head in (self._exact(), self._ranker()):
            if not isinstance(head, Ranker) or (head.n_classes, head.n_features) != shape:
                raise ValueError("The head does not match its estimator.")

    def _has_probabilities(self) -> bool:
        return not hasattr(self, "head_") or self.head_.link is not None

    def _exact(self) -> Ranker:
        return self.head_

    def _ranker(self) -> Ranker:
        return self._exact()

    def _as_scikit_learn(self, by_class: Array) -> Array:
        """Two classes get one row, which is positive for the second."""
        if len(by_class) > 2:
            return by_class
        return (by_class[1:] - by_class[:1]) * self._binary_scale()

    def _binary_scale(self) -> float:
        return 1.0  # a softmax's log-odds are the difference

    def _set_head(
        self, scorers: Scorers, like: Rows, link: str | None, temperature: float = 1.0
    ) -> None:
        # Tiny heads cost nothing in float64, where near ties fall alike in every method.
        precise = like.dtype != np.float32 or scorers.weights.size <= 1024
        small = scorers.weights.size <= MAX_FLOAT64_WEIGHTS
        weights = scorers.weights.astype(float if precise and small else np.float32, copy=False)
        self.head_ = LinearHead(weights, scorers.bias, self.classes_, link, temperature=temperature)
        self.n_iter_ = scorers.n_iter

    def _scorers_for(self, examples: Examples) -> tuple[Array, Array]:
        return scorers_for(self.head_, self.class_means_, examples, self.n_jobs)

    def _extend(self, weights: Any, bias: Any, classes: Any, calibration: Any) -> None:
        self.head_ = extended(self.head_, weights, bias, classes)
