"""The head of a fitted scikit-learn model."""

from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.utils.validation import check_is_fitted

from ..heads.compressed import exact_part, named
from ..heads.linear import LinearHead, head_of_layer
from ..runtime.names import as_names
from ..runtime.rows import Array, Rows, is_sparse, stack_rows
from .linear import WithHead

_SURE = 100.0  # a score whose sigmoid is 1


def head_of(model: Any) -> LinearHead:
    """Return a head with the scores, labels and, where a link gives them, the probabilities."""
    if head := exact_part(model):
        return head
    if isinstance(model, FrozenEstimator):
        return head_of(model.estimator)
    check_is_fitted(model)
    if hasattr(model, "best_estimator_"):
        return head_of(model.best_estimator_)
    if isinstance(model, WithHead) and (head := exact_part(model._exact())):
        return head
    if not hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} is not a classifier.")

    if isinstance(model, MultinomialNB | ComplementNB):
        bias = model.class_log_prior_ if isinstance(model, MultinomialNB) else None
        weights = model.feature_log_prob_
        link: str | None = "softmax"
    elif isinstance(model, OneVsRestClassifier | MultiOutputClassifier):
        return _of_binary_models(model)
    elif isinstance(model, SVC | NuSVC) and len(model.classes_) > 2:
        raise ValueError("An SVC scores pairs of classes, so it has no head. Try LinearSVC.")
    else:
        (weights, bias), link = _layer(model), _link(model)

    head = head_of_layer(weights, bias, model.classes_, link)
    if getattr(model, "multi_class", None) == "multinomial":  # even for two classes
        head = LinearHead(head.weights, head.bias, head.classes, "softmax")
    return named(head, as_names(getattr(model, "feature_names_in_", None)))


def _of_binary_models(model: Any) -> LinearHead:
    is_multi_label, parts = getattr(model, "multilabel_", True), model.estimators_
    if any(len(getattr(part, "classes_", ())) > 2 for part in parts):
        raise ValueError("An output with more than two classes is a head of its own.")
    layers = [_constant(part) if hasattr(part, "y_") else _layer(part) for part in parts]
    weights, bias = zip(*layers, strict=True)
    link = next(filter(None, map(_link, parts)), None) and ("sigmoid" if is_multi_label else "ovr")
    classes = model.classes_ if isinstance(model, OneVsRestClassifier) else None
    head = head_of_layer(stack_rows(list(weights)), np.concatenate(bias), classes, link)
    return named(head, as_names(getattr(model, "feature_names_in_", None)))


def _constant(model: Any) -> tuple[Rows, Array]:
    """scikit-learn fits nothing for a label that every row has, or none."""
    return np.zeros((1, model.n_features_in_)), np.where(model.y_ > 0, _SURE, -_SURE)


def _layer(model: Any) -> tuple[Rows, Array]:
    if not hasattr(model, "coef_"):
        hint = " Pass its last step, and transform the rows first." * isinstance(model, Pipeline)
        raise ValueError(f"{type(model).__name__} is not a linear model: it has no coef_.{hint}")
    weights = model.coef_ if is_sparse(model.coef_) else np.atleast_2d(model.coef_)
    return weights, np.broadcast_to(model.intercept_, weights.shape[0])


def _link(model: Any) -> str | None:
    if isinstance(model, LogisticRegression):
        is_ovr = model.solver == "liblinear" or getattr(model, "multi_class", None) == "ovr"
        return "ovr" if is_ovr else "softmax"
    if isinstance(model, LinearDiscriminantAnalysis):
        return "softmax"
    return "ovr" if getattr(model, "loss", None) in ("log_loss", "logistic") else None
