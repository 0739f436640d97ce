"""Certify new rows, by the scores of models that had not seen them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from ..runtime.logistic import fit_logistic
from ..runtime.rows import Array
from .acceptance import Acceptance, PrecisionReport, evidence
from .lineage import ancestry, lineage_of
from .thresholds import NEVER, CertificationSet, Outcome


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows that a classifier had not seen, with its best labels and scores for each."""

    best: Array
    scores: Array
    n_known_tokens: Array
    y: Array


def certified_new(
    classes: Array,
    parents: Mapping[Any, Any],
    rows: HeldOut,
    split: CertificationSet,
    min_precision: float,
) -> tuple[Acceptance, Outcome]:
    """Return the confidences and thresholds, with a report that is still empty."""
    labels, lineage = lineage_of(classes, parents)
    report = PrecisionReport(min_precision, None, None, 0.0, 0)
    numbers, thresholds = np.zeros((len(lineage), 6)), np.full(len(lineage), NEVER)
    found = Acceptance(labels, lineage, numbers, thresholds, *_rivals(rows, split.fit), report)

    nodes, truths = found.nodes_of(rows.best), [ancestry(y, parents) for y in rows.y.tolist()]
    is_right = np.array(
        [list(map(list.__contains__, truths, labels[n[:, 0]].tolist())) for n in nodes]
    )
    is_right[0] = rows.best[:, 0].astype(object) == rows.y.astype(object)

    def fit_confidences(some: Array) -> None:
        for level in range(len(lineage)):
            if len(asked := some[nodes[level, some, 0] >= 0]):
                parts = nodes[level, asked], rows.scores[asked], rows.n_known_tokens[asked]
                features = evidence(*parts, found.temperature)
                best, gap, _, _, n_known_tokens = features.T
                tie = [np.median(best - gap), 0, 0, 0, np.median(n_known_tokens)]
                weight = split.weight[asked]
                numbers[level] = fit_logistic(features, is_right[level, asked], weight, tie)[0]

    fit_confidences(split.fit)
    confidences = found.confidences(rows.best, rows.scores, rows.n_known_tokens)[1]
    levels = np.full(len(rows.y), -1)
    for level, (confidence, wrong) in enumerate(zip(confidences, ~is_right, strict=True)):
        is_left = (levels < 0) & (confidence > 0) & (rows.n_known_tokens > 0)
        thresholds[level] = split.threshold(confidence, wrong, is_left, 1 - min_precision)
        levels[is_left & (confidence >= thresholds[level])] = level
    outcome = split.outcome(confidences, is_right, levels)
    if not outcome.by_level.any():  # none is certified, so all can make the probabilities true
        fit_confidences(np.flatnonzero(split.is_in_part))
    return found, outcome


def _rivals(rows: HeldOut, fit: Array) -> tuple[float, float]:
    """Return the temperature of the best classes' softmax, and `Acceptance.rival_share`."""
    is_true = rows.best[fit].astype(object) == rows.y[fit, None].astype(object)
    share = (is_true[:, 1:].sum() + 1) / (len(fit) - is_true[:, 0].sum() + 2)
    behind = (rows.scores[fit] - rows.scores[fit, :1]).astype(float)
    behind, is_true = (
        part[(is_true & np.isfinite(behind)).any(axis=1)] for part in (behind, is_true)
    )
    if not len(behind) or not (usual := -np.median(behind[np.isfinite(behind)])):
        return 1.0, float(share)
    true = behind[np.arange(len(behind)), is_true.argmax(axis=1)]

    def loss(log: float) -> float:
        sharpness = np.exp(-log) / usual
        return float(np.sum(logsumexp(behind * sharpness, axis=1) - true * sharpness))

    return float(usual * np.exp(minimize_scalar(loss, bounds=(-3, 2), method="bounded").x)), float(
        share
    )
