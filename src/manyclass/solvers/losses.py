"""Binary losses of the margin m = y (w·x + b), with their first and second derivatives."""

import numpy as np
from scipy.special import expit

from ..runtime.rows import Array

LOSSES = ("squared_hinge", "hinge", "logistic", "squared")


def value(loss: str, margins: Array) -> Array:
    if loss == "logistic":
        return np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
    shortfall = 1 - margins if loss == "squared" else np.maximum(1 - margins, 0)
    return shortfall if loss == "hinge" else shortfall * shortfall


def pull(loss: str, margins: Array) -> Array:
    """Minus the derivative of a smooth loss."""
    if loss == "logistic":
        return expit(-margins)
    return 2 * (1 - margins if loss == "squared" else np.maximum(1 - margins, 0))


def curvature(loss: str, margins: Array) -> Array:
    if loss == "logistic":
        return expit(margins) * expit(-margins)
    return 2.0 * (margins < (np.inf if loss == "squared" else 1))
