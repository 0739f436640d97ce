"""What every estimator shares: scikit-learn's input contract, and the view of a linear head."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from ..head import LinearHead
from ..ranking import Ranker
from ..rows import Array, Rows, require_finite
from ..solvers.data import Examples

_FLOATS = [np.float64, np.float32]


class Classifier(ClassifierMixin, BaseEstimator):
    classes_: Array
    n_features_in_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _examples(self, X: Any, y: Any, sample_weight: Any = None) -> Examples:
        """Check the training data, and set `classes_` and `n_features_in_`."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS)
        require_finite(X)
        classes, indices = encode_labels(y)
        weight = check_sample_weight(sample_weight, len(y))
        if (class_weight := getattr(self, "class_weight", None)) == "balanced":
            counts = np.bincount(indices, weight)
            weight = weight * counts.sum() / len(counts) / np.where(counts > 0, counts, 1)[indices]
        elif class_weight is not None:
            weight = weight * compute_sample_weight(class_weight, y)
        if len(classes) < 2:
            raise ValueError("Training needs at least two classes, but y has only one class.")
        self.classes_ = classes
        return Examples(X, indices, weight, len(classes))

    def _rows(self, X: Any) -> Rows:
        """Check rows to predict."""
        check_is_fitted(self)
        # scikit-learn's check costs more than a fast prediction, and has nothing to add here.
        if (
            type(X) is np.ndarray
            and X.dtype.kind == "f"
            and X.shape[1:] == (self.n_features_in_,)
            and not hasattr(self, "feature_names_in_")
        ):
            return X
        return validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False)


class LinearClassifier(Classifier):
    """An estimator that ends in one linear layer, `head_`."""

    head_: LinearHead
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

    def predict(self, X: Any) -> Array:
        """Return each row's best label: (n,)."""
        X = self._rows(X)
        return self._ranker().predict(X, self.n_jobs)

    def top_k(self, X: Any, k: int = 5, probabilities: bool = False) -> tuple[Array, Array]:
        """Return each row's k best labels and their scores or probabilities: (n, k) each."""
        X = self._rows(X)
        return self._ranker().top_k(X, k, probabilities, self.n_jobs)

    def decision_function(self, X: Any) -> Array:
        """Return exact scores: (n, n_classes), or (n,) for two classes."""
        X = self._rows(X)
        scores = self._as_scikit_learn(self.head_.decision_function(X).T).T
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> Array:
        """Return exact probabilities: (n, n_classes)."""
        X = self._rows(X)
        return self.head_.predict_proba(X)

    def _has_probabilities(self) -> bool:
        return not hasattr(self, "head_") or self.head_.link is not None

    def _ranker(self) -> Ranker:
        return self.head_

    def _as_scikit_learn(self, by_class: Array) -> Array:
        """Two classes get one row, which is positive for the second."""
        if len(by_class) > 2:
            return by_class
        return (by_class[1:] - by_class[:1]) * self._binary_scale()

    def _binary_scale(self) -> float:
        # A softmax's log-odds are the difference; other heads hold one scorer and its negative.
        return 1.0 if self.head_.link == "softmax" else 0.5

    def _set_head(self, weights: Array, bias: Array, X: Rows, link: str | None) -> None:
        self.head_ = LinearHead(weights.astype(X.dtype, copy=False), bias, self.classes_, link)


def encode_labels(y: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's index among them."""
    try:
        classes, indices = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError("Unknown label type: the labels in y must be of one type.") from error
    # Refuses regression targets. Repeating the labels spares few-shot data a warning.
    unique_labels(np.tile(classes, 3))
    return classes, indices


def check_sample_weight(sample_weight: Any, n_rows: int) -> Array:
    weight = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {n_rows} rows.")
    if not np.isfinite(weight).all() or weight.min() < 0:
        raise ValueError("sample_weight must be finite and not negative.")
    if not weight.any():
        raise ValueError("Every sample weight is zero.")
    return weight


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_penalty(C: Any) -> None:
    if not isinstance(C, int | float | np.number) or not 0 < C < np.inf:
        raise ValueError(f"C must be a positive number, not {C!r}.")
