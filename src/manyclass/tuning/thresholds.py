"""Certify a precision: a loss a row among those accepted, whose thresholds are tested in order.

That is Learn then Test (Angelopoulos and others, 2021), with the certifier of agreement.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from ..heads.acceptance import Acceptance, PrecisionReport, evidence
from ..runtime.labels import as_labels, is_missing, joined
from ..runtime.logistic import fit_logistic
from ..runtime.rows import Array
from .certifier import Certifier, rows_to_certify
from .policy import POLICY
from .rows.split import deal

_NEVER = 2.0  # a threshold that no chance reaches


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows that a classifier had not seen, with its best labels and scores for each."""

    best: Array
    scores: Array
    n_read: Array
    y: Array
    groups: Array | None


def rows_to_accept(min_precision: float) -> int:
    """The fewest that could certify it: all must be accepted, and all right."""
    return int(np.ceil(rows_to_certify(min_precision) / (1 - POLICY.confidence_share))) + 1


def lineage_of(classes: Array, parents: Mapping[Any, Any]) -> tuple[Array, Array]:
    """Return the labels of all nodes, and each class's node at each level, or −1."""
    numbers = {label: at for at, label in reversed(list(enumerate(classes.tolist())))}
    lines, others = [ancestry(label, parents) for label in classes.tolist()], list[Any]()
    lineage = np.full((max(map(len, lines)), len(classes)), -1, np.int32)
    for at, line in enumerate(lines):
        for level, label in enumerate(line):
            if label not in numbers:
                numbers[label] = len(classes) + len(others)
                others.append(label)
            lineage[level, at] = numbers[label]
    return joined(classes, as_labels(others)), lineage


def ancestry(label: Any, parents: Mapping[Any, Any]) -> list[Any]:
    """The label, its parent, and so on. A root has none, or None, or itself."""
    line = [label]
    while not is_missing(parent := parents.get(line[-1])) and parent != line[-1]:
        if parent in line:
            raise ValueError(f"parents goes round in a circle through {parent!r}.")
        line.append(parent)
    return line


def certified_acceptance(
    classes: Array,
    parents: Mapping[Any, Any],
    rows: HeldOut,
    min_precision: float,
    rng: np.random.Generator,
) -> Acceptance:
    """Some of the rows fit the chances and choose where to start. The others certify."""
    labels, lineage = lineage_of(classes, parents)
    n_rows, n_levels = len(rows.y), len(lineage)
    fit, test = deal(np.arange(n_rows), round(POLICY.confidence_share * n_rows), rows.groups, rng)
    report = PrecisionReport(min_precision, None, None, 0.0, len(test))
    numbers, thresholds = np.zeros((n_levels, 6)), np.full(n_levels, _NEVER)
    found = Acceptance(labels, lineage, numbers, thresholds, *_rivals(rows, fit), report)

    nodes, truths = found.nodes_of(rows.best), [ancestry(y, parents) for y in rows.y.tolist()]
    is_right = np.array(
        [list(map(list.__contains__, truths, labels[n[:, 0]].tolist())) for n in nodes]
    )
    is_right[0] = rows.best[:, 0].astype(object) == rows.y.astype(object)

    def fit_chances(some: Array) -> None:
        for level in range(n_levels):
            if len(known := some[nodes[level, some, 0] >= 0]):
                parts = nodes[level, known], rows.scores[known], rows.n_read[known]
                features = evidence(*parts, found.temperature)
                best, gap, _, _, n_read = features.T
                tie = [np.median(best - gap), 0, 0, 0, np.median(n_read)]
                weight = np.ones(len(known))
                numbers[level] = fit_logistic(features, is_right[level, known], weight, tie)[0]

    fit_chances(fit)
    chances = found.chances(rows.best, rows.scores, rows.n_read)[1]
    levels = np.where(rows.n_read > 0, -1, -2)
    for level, (chance, wrong) in enumerate(zip(chances, ~is_right, strict=True)):
        is_open = (levels == -1) & (chance > 0)
        parts = fit[is_open[fit]], test[is_open[test]]
        thresholds[level] = _threshold(chance, wrong, *parts, rows.groups, 1 - min_precision)
        levels[is_open & (chance >= thresholds[level])] = level

    if not len(answered := test[levels[test] >= 0]):
        fit_chances(np.arange(n_rows))  # none is certified, so all can make the probabilities true
        return _refusing(found, n_rows)
    at = levels[answered], answered
    bound = _certifier(chances[at], rows.groups, answered).bound(~is_right[at])
    shares = np.bincount(at[0], minlength=n_levels) / len(test)
    figures = float(is_right[at].mean()), 1 - bound, len(answered) / len(test), len(test)
    return replace(found, report=PrecisionReport(min_precision, *figures, tuple(shares.tolist())))


def _threshold(
    chance: Array, wrong: Array, fit: Array, test: Array, groups: Array | None, limit: float
) -> float:
    """The surest few rows cannot pass for want of numbers, and the first failure ends the tests.
    So they start where the fitted rows, and the chances themselves, expect the widest clearance."""
    if not (len(test) and len(fit)):
        return _NEVER
    ladder = np.unique(np.quantile(chance[test], np.linspace(0, 1, POLICY.n_thresholds)))[::-1]
    seen = chance[fit] >= ladder[:, None]
    losses = (seen @ (wrong[fit] + 1 - chance[fit]) / 2 + limit / 2) / (seen.sum(axis=1) + 1)
    sizes = len(test) - np.searchsorted(np.sort(chance[test]), ladder)
    clearance = (limit - losses) * np.sqrt(sizes) - np.sqrt(limit) * (sizes * limit < 3)
    threshold = _NEVER
    for step in ladder[np.argmax(clearance) :]:
        accepted = test[chance[test] >= step]
        if _certifier(chance[accepted], groups, accepted).bound(wrong[accepted]) > limit:
            break
        threshold = float(step)
    # Any threshold in the gap below accepts the same rows, and one at its edge would hang on noise.
    below = chance[test].max(where=chance[test] < threshold, initial=min(threshold, 1 - limit))
    return threshold if threshold == _NEVER else float(threshold + below) / 2


def _certifier(chances: Array, groups: Array | None, rows: Array) -> Certifier:
    return Certifier(chances, None if groups is None else groups[rows])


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


def _refusing(found: Acceptance, n_rows: int) -> Acceptance:
    asked = found.report.min_precision
    needed, promise = rows_to_accept(asked), f"{asked * 100:g}% precision"
    if n_rows < needed:
        why = f"Too few rows: {promise} needs at least {needed:,}, not {n_rows:,}."
    else:
        why = (
            f"No threshold could certify {promise} on {n_rows:,} rows: it needs at least "
            f"{needed:,} independent rows that the model is sure of and right on."
        )
    report = replace(found.report, note=f"{why} So no answer is accepted.")
    return replace(found, thresholds=np.full(len(found.lineage), _NEVER), report=report)
