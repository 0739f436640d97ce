"""The one calibrator: the best class's probability, learned from rows that a model had not seen.

It becomes part of the model's `Link`, so every way of asking gives a row the same probability.
"""

from dataclasses import replace

import numpy as np

from ..index.links import Calibration, Link
from ..runtime.blocks import blocks
from ..runtime.logistic import fit_logistic
from ..runtime.rows import Array

MIN_HELD_OUT = 20
# In nats a row, or about four points of probability. The scores of models that each lacked some
# rows are not quite the whole model's, so a smaller loss says nothing against its link.
_FOLD_TOLERANCE = 0.005


def calibrated(
    link: Link, scores: Array, is_right: Array, weight: Array, tolerance: float = 0.0
) -> Link:
    """Return the link with a calibration, unless the held-out rows cannot tell that it needs one.

    `is_right` is for each held-out row's best class. `tolerance` is a loss a row that may stay.
    """
    if len(scores) < MIN_HELD_OUT:
        return link
    spans = blocks(len(scores), scores.shape[1], 2**20)
    second, best = best_two(scores).T.astype(float)
    gap = (best - second).clip(max=1e30)
    features, tie = np.column_stack([best, gap, np.sqrt(gap)]), [np.median(best - gap), 0, 0]
    numbers, loss = fit_logistic(features, is_right, weight, tie)
    before = np.concatenate([link.of_all(scores[at].astype(float)).max(axis=1) for at in spans])
    loss_before = (
        -np.log(np.where(is_right, before, 1 - before).clip(1e-12)) @ weight / weight.mean()
    )
    if loss_before <= loss + len(numbers) + tolerance * len(scores):  # Akaike's criterion
        return link
    return replace(link, calibration=Calibration(*numbers.tolist()))


def recalibrated(link: Link, scores: Array, is_right: Array, weight: Array, is_new: Array) -> Link:
    """Return a fitted model's link if it is true of this traffic, and of its new rows alone."""
    stays = all(
        calibrated(link, scores[rows], is_right[rows], weight[rows], _FOLD_TOLERANCE) is link
        for rows in (is_new, slice(None))
    )
    return link if stays else calibrated(link, scores, is_right, weight)


def best_two(scores: Array) -> Array:
    """Return each row's second score and its best: (n, 2)."""
    spans = blocks(len(scores), scores.shape[1], 2**20)
    return np.vstack([np.partition(scores[at], -2)[:, -2:] for at in spans])
