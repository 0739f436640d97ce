"""Logistic regression on a few features, each of which can only raise the probability."""

from typing import Any

import numpy as np

from .rows import Array

_RIDGE = 0.3  # on standardised features: it tells only where rows are few, or separable
_TIE_ROWS = 2  # one right and one wrong


def fit_logistic(
    features: Array, is_right: Array, weight: Array, tie: Any = None
) -> tuple[Array, float]:
    """Return the intercept and then each feature's weight, and the loss over all rows.

    As in Platt scaling, a few rows cannot prove certainty. `tie` has the features of a toss-up. If
    every row is right, it alone shows that the features matter.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    weight, n_right, n_rows = weight / weight.mean(), np.count_nonzero(is_right), len(weight)
    targets = np.where(is_right, 1 - 1 / (n_right + 2), 1 / (n_rows - n_right + 2))
    if tie is not None:
        features, weight = np.vstack([features, tie]), np.append(weight, _TIE_ROWS)
        targets = np.append(targets, min(targets.mean(), 1 / 2))
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    deviation[deviation <= 1e-9 * np.abs(mean)] = np.inf
    design = np.column_stack([np.ones(len(weight)), (features - mean) / deviation])

    def loss(numbers: Array) -> tuple[float, Array]:
        logits, penalty = design @ numbers, _RIDGE * np.append(0, numbers[1:])
        total = weight @ (np.logaddexp(0, logits) - targets * logits) + penalty @ numbers / 2
        return total, weight * (expit(logits) - targets) @ design + penalty

    bounds = [(None, None), *[(0, None)] * len(mean)]
    found = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    slopes, logits = found[1:] / deviation, design[:n_rows] @ found
    log_loss = float(weight[:n_rows] @ np.logaddexp(0, np.where(is_right, -logits, logits)))
    return np.append(found[0] - slopes @ mean, slopes), log_loss
