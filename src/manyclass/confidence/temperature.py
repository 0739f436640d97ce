"""Probabilities for scores that have none, at a temperature fitted on unseen rows."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from ..runtime.rows import Array

DEFAULT_TEMPERATURE = 0.25  # for margins of ±1, where no row can be spared


def fit_temperature(scores: Array, y: Array, weight: Array) -> float:
    """Maximise the likelihood. As in Platt scaling, a few rows cannot prove certainty."""
    if not len(y):
        return DEFAULT_TEMPERATURE
    scores = scores - scores.max(axis=1, keepdims=True)
    true = np.arange(len(y)), y
    rivals = scores.copy()
    rivals[true] = -np.inf
    doubt = 1 / (len(y) + 2)
    targets = (1 - doubt) * scores[true] + doubt * rivals.max(axis=1)

    def loss(sharpness: float) -> float:
        return weight @ (np.log(np.exp(sharpness * scores).sum(axis=1)) - sharpness * targets)

    return _best(loss)


def fit_sigmoid_temperature(scores: Array, is_positive: Array, weight: Array) -> float:
    """The same where each label has a probability of its own."""
    if not len(scores):
        return DEFAULT_TEMPERATURE
    margins = np.where(is_positive, scores, -scores)
    doubt = 1 / (margins.size + 2)

    def loss(sharpness: float) -> float:
        by_label = np.logaddexp(0, -sharpness * margins) + doubt * sharpness * margins
        return weight @ by_label.sum(axis=1)

    return _best(loss)


def _best(loss: Callable[[float], float]) -> float:
    """`loss` takes one over the temperature."""
    best = minimize_scalar(
        lambda log: loss(float(np.exp(-log))),
        bounds=(-14, 8),
        method="bounded",
        options={"xatol": 0.02},
    )
    return float(np.exp(np.round(best.x, 2)))
