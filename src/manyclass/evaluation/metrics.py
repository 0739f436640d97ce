"""How often a model is right, and how often it equals its exact head."""

import numpy as np

from ..heads.compressed import CompressedHead, index_of
from ..runtime.labels import numbered
from ..runtime.rows import Array, Rows

TOP = 5
_DRIFT_ROWS = 2048


def accuracies(predicted: Array, top_labels: Array, y: Array) -> dict[str, float]:
    """Score predicted labels, (n,), and the best few, (n, TOP), against the true ones."""
    return {
        "accuracy": float(np.mean(predicted == y)),
        "mean_class_accuracy": mean_class_accuracy(predicted, y),
        "top5_accuracy": float((top_labels == y[:, None]).any(axis=1).mean()),
    }


def precision_at(k: int, top_labels: Array, sets: Array) -> float:
    """The share of each row's k best labels that are in its set."""
    rows = zip(top_labels[:, :k].tolist(), sets, strict=True)
    return float(np.mean([len(true.intersection(found)) for found, true in rows]) / k)


def mean_class_accuracy(predicted: Array, y: Array) -> float:
    classes = numbered(y)[1]
    return float(np.mean(np.bincount(classes, predicted == y) / np.bincount(classes)))


def agreement(fast: CompressedHead, X: Rows, n_jobs: int | None = None) -> float:
    """The share of rows whose set of best classes is the exact head's, at the promised depth."""
    k = min(fast.report.agreement_at, index_of(fast).n_competing)
    found, exact = (np.sort(index_of(model).best(X, k, n_jobs)[0]) for model in (fast, fast.head))
    return float(np.equal(found, exact).all(axis=1).mean())


def drift(fast: CompressedHead, X: Rows) -> float | None:
    """How unlike the calibration rows X is, from a sample of it."""
    rows = np.random.default_rng(0).permutation(X.shape[0])[:_DRIFT_ROWS]
    return index_of(fast).drift(X[np.sort(rows)])
