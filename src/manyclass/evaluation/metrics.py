"""How often a model is right, and how often it equals its exact head."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..heads.compressed import CompressedHead, search_of
from ..runtime.rows import Array, Rows

TOP = 5
_DRIFT_ROWS = 2048


def accuracies(predicted: Array, top_labels: Array, y: Array) -> dict[str, float]:
    """Score predicted labels, (n,), and the best few, (n, TOP), against the true ones."""
    y = as_text(y)
    return {
        "accuracy": float(np.mean(as_text(predicted) == y)),
        "mean_class_accuracy": mean_class_accuracy(predicted, y),
        "top5_accuracy": float((as_text(top_labels) == y[:, None]).any(axis=1).mean()),
    }


def mean_class_accuracy(predicted: Array, y: Array) -> float:
    hits, classes = as_text(predicted) == as_text(y), np.unique(y, return_inverse=True)[1]
    return float(np.mean(np.bincount(classes, hits) / np.bincount(classes)))


def agreement(fast: CompressedHead, X: Rows, n_jobs: int | None = None) -> float:
    """The share of rows whose set of best classes is the exact head's, at the promised depth."""
    k = min(fast.report.agreement_at, search_of(fast).n_competing)
    found, exact = (np.sort(search_of(model).best(X, k, n_jobs)[0]) for model in (fast, fast.head))
    return float(np.equal(found, exact).all(axis=1).mean())


def drift(fast: CompressedHead, X: Rows) -> float | None:
    """How unlike the calibration rows X is, from a sample of it."""
    rows = np.random.default_rng(0).permutation(X.shape[0])[:_DRIFT_ROWS]
    return search_of(fast).drift(X[np.sort(rows)])


def as_text(labels: Any) -> Array:
    """Labels from a file are text and a model's may be numbers: 7, 7.0 and "7" are one class."""
    labels = np.asarray(labels)
    if labels.dtype.kind == "f" and np.all((labels == labels.round()) & (abs(labels) < 2**53)):
        labels = labels.astype(np.int64)
    return labels.astype(str)


def typed_like(y: Array, classes: Array) -> Array:
    """Where the classes are numbers, so are a text file's labels: "+1" is then 1."""
    if classes.dtype.kind in "iuf" and y.dtype.kind == "U":
        for kind in (np.int64, np.float64):
            with suppress(ValueError, OverflowError):
                return y.astype(kind)
    return y
