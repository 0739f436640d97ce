"""Bring an estimator that an earlier release saved or pickled to today's attributes."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from ...classifiers.centroid import CentroidClassifier
from ...classifiers.distances import radius_of
from ...classifiers.linear import WithHead, settle, take_memory
from ...solvers.class_means import MIN_ROWS, ClassMeans
from ...solvers.lda import Metric

RETIRED_FIELDS = ("class_means",)


def upgrade_estimator(model: Any) -> None:
    for parameter in signature(type(model)).parameters.values():
        if parameter.default is not parameter.empty:  # it may be newer than the pickle
            vars(model).setdefault(parameter.name, parameter.default)
    # They have been a bare array, and then `background_`, which is still their field in a file.
    means = vars(model).pop("background_", vars(model).pop("class_means_", None))
    if isinstance(means, ClassMeans):
        vars(model)["class_means_"], means = means, None
    if not (isinstance(model, WithHead) and hasattr(model, "head_")):
        return
    inner, is_edited = getattr(model, "estimator_", None), hasattr(model, "edited_")
    if means is not None:
        _remember(model, means, inner)
    if is_edited:
        model.__dict__.pop("statistics_", None)
    if isinstance(model, CentroidClassifier) and not hasattr(model, "radius_"):
        model.radius_, model.remainders_ = radius_of(model.head_.weights), None
    if isinstance(model, CentroidClassifier) and not hasattr(model, "uncalibrated_"):
        model.uncalibrated_ = 0.0
    is_renamed = inner is not None and not np.array_equal(inner.classes_, model.classes_)
    settle(model, is_edited or is_renamed)


def _remember(model: Any, means: Any, inner: Any) -> None:
    if inner is not None:
        take_memory(model, inner)
    if getattr(model, "loss", None) == "lda" and (known := getattr(model, "statistics_", None)):
        exact_mean = known.counts @ known.means / known.counts.sum()
        model.metric_ = replace(Metric.of(known, model.shrinkage), centre=exact_mean)
    elif not hasattr(model, "metric_"):
        model.class_means_ = _class_means(model, means)


def _class_means(model: Any, means: Any) -> ClassMeans:
    """Unless each class had its mean, it is not known whose they are, and they may be rows."""
    n_classes, n_means = len(model.classes_), means.shape[0]
    is_frozen = getattr(model, "estimator_", model) is None
    if n_means == n_classes and not is_frozen:
        return ClassMeans.of(means, np.full(n_classes, MIN_ROWS))
    return ClassMeans(ClassMeans.of(means, np.ones(n_means)).means, np.full(n_classes, -1))
