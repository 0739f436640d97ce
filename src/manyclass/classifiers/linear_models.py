"""The head of a fitted scikit-learn model."""

from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.svm import SVC, NuSVC
from sklearn.utils.validation import check_is_fitted

from ..heads.compressed import named
from ..heads.linear import LinearHead, head_of_layer
from ..runtime.names import as_names
from ..runtime.rows import Array, to_dense


def head_of(model: Any) -> LinearHead:
    """Return a head with the scores, labels and, where a link gives them, the probabilities."""
    if isinstance(model, LinearHead):
        return model
    if isinstance(model, FrozenEstimator):
        return head_of(model.estimator)
    check_is_fitted(model)
    if hasattr(model, "best_estimator_"):
        return head_of(model.best_estimator_)
    if hasattr(model, "head_"):
        return model.head_
    if not hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} is not a classifier.")

    if isinstance(model, MultinomialNB | ComplementNB):
        bias = model.class_log_prior_ if isinstance(model, MultinomialNB) else None
        weights = model.feature_log_prob_
        link: str | None = "softmax"
    elif isinstance(model, OneVsRestClassifier):
        if model.multilabel_:
            raise ValueError("A multi-label model has no single best class.")
        weights, bias = map(np.concatenate, zip(*map(_layer, model.estimators_), strict=True))
        link = "ovr" if _link(model.estimators_[0]) else None
    elif isinstance(model, SVC | NuSVC) and len(model.classes_) > 2:
        raise ValueError("An SVC scores pairs of classes, so it has no head. Try LinearSVC.")
    else:
        (weights, bias), link = _layer(model), _link(model)

    head = head_of_layer(weights, bias, model.classes_, link)
    if getattr(model, "multi_class", None) == "multinomial":  # even for two classes
        head.link = "softmax"
    return named(head, as_names(getattr(model, "feature_names_in_", None)))


def _layer(model: Any) -> tuple[Array, Array]:
    if not hasattr(model, "coef_"):
        hint = " Pass its last step, and transform the rows first." * hasattr(model, "steps")
        raise ValueError(f"{type(model).__name__} is not a linear model: it has no coef_.{hint}")
    weights = np.atleast_2d(to_dense(model.coef_, model.coef_.dtype))
    return weights, np.broadcast_to(model.intercept_, len(weights))


def _link(model: Any) -> str | None:
    if isinstance(model, LogisticRegression):
        is_ovr = model.solver == "liblinear" or getattr(model, "multi_class", None) == "ovr"
        return "ovr" if is_ovr else "softmax"
    if isinstance(model, LinearDiscriminantAnalysis):
        return "softmax"
    return "ovr" if getattr(model, "loss", None) in ("log_loss", "logistic") else None
