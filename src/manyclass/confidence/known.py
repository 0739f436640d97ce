"""Certify known rows. Each training row is judged by the votes of its other copies."""

from dataclasses import replace

import numpy as np

from ..index.links import sigmoid
from ..runtime.logistic import fit_logistic
from ..runtime.rows import Array
from ..tuning.certifier import RISK
from ..tuning.rows.split import deal
from .known_rows import KnownRows, vote_evidence
from .thresholds import FIT_SHARE, NEVER, CertificationSet, Outcome, rows_to_accept
from .traffic import FEWEST_COPIES, Traffic, one_of_each

HALF_RISK = RISK / 2  # for each kind of row, so that the promise holds for any mix of the two
_BY_ODDS = (0.0, 1.0, 0.0)  # a confidence that is fitted to nothing


def certified_known(
    traffic: Traffic,
    truths: Array,
    answers: Array,
    lineage: Array,
    min_precision: float,
    rng: np.random.Generator,
) -> tuple[KnownRows | None, Outcome | None]:
    """`truths` and `answers` number each row's class and the model's, with −1 for none.

    If too few rows recur to certify anything, there is no outcome. Then only those whose copies
    disagree are kept, to be refused.
    """
    voters = one_of_each(traffic.votes, traffic.weight)
    if not (recurs := traffic.n_votes[voters] >= FEWEST_COPIES).any():
        return None, None
    voters, weight = voters[recurs], np.bincount(traffic.votes, traffic.weight)[recurs]
    hashes, rows = np.unique(traffic.hashes[voters], return_inverse=True)
    truths, say, n_levels = truths[voters], traffic.weight[voters], len(lineage)
    owners, classes, sums, _ = _tally(rows, truths, say)
    known = KnownRows(
        hashes,
        np.searchsorted(owners, np.arange(len(hashes) + 1)),
        classes.astype(np.int32),
        sums / (np.bincount(rows, say) / np.bincount(rows))[owners],
        np.tile(_BY_ODDS, (n_levels, 1)),
        np.full(n_levels, NEVER),
    )
    judged = np.flatnonzero(traffic.is_known[voters])
    if len(judged) < rows_to_accept(min_precision, HALF_RISK):
        return known.among(np.diff(known.starts) > 1), None

    groups = None if traffic.groups is None else traffic.groups[voters]
    fit, test = deal(judged, round(FIT_SHARE * len(judged)), groups, rng)
    n_others, nodes = (
        np.bincount(rows)[rows] - 1,
        np.pad(lineage, ((0, 0), (0, 1)), constant_values=-1),
    )
    found = [_leaders_of_others(rows, theirs[truths], say) for theirs in nodes]
    leaders, shares = map(np.array, zip(*found, strict=True))
    is_right = leaders == nodes[:, truths]
    features = vote_evidence(shares * n_others, n_others)
    numbers = np.array(
        [
            fit_logistic(theirs[fit], right[fit], weight[fit], tie=[0, 0.5])[0]
            for theirs, right in zip(features, is_right, strict=True)
        ]
    )
    confidences = sigmoid(numbers[:, :1] + np.vecdot(features, numbers[:, None, 1:]))

    # The model may have learned from the very label that is judged. So the vote must keep the
    # promise both by itself, which owes that label nothing, and where the model agrees with it.
    agrees = leaders == nodes[:, answers[voters]]
    is_open = (shares > 0.5) & (leaders >= 0)
    thresholds, levels = np.empty(n_levels), np.full(len(rows), -1)
    split = CertificationSet(fit, test, np.ones(len(rows), bool), weight, groups, HALF_RISK)
    for level in range(n_levels):
        is_left = is_open[level] & (levels < 0)
        parts = confidences[level], ~is_right[level], is_left, 1 - min_precision
        thresholds[level] = replace(split, is_in_part=agrees[level]).threshold(*parts)
        levels[is_left & agrees[level] & (confidences[level] >= thresholds[level])] = level
    outcome = split.outcome(confidences, is_right, levels)
    return replace(known, numbers=numbers, thresholds=thresholds), outcome


def common_votes(
    traffic: Traffic, rare: Array, truths: Array, answers: Array, is_frozen: bool
) -> tuple[Array, Array, Array]:
    """For each vote outside the `rare` rows, return a row, if the model is right, and a weight.

    A model that learned from a label is right on it only if the row's other votes agree.
    """
    voters = one_of_each(traffic.votes, traffic.weight)
    is_common = ~np.isin(voters, rare)
    voters, weight = voters[is_common], np.bincount(traffic.votes, traffic.weight)[is_common]
    is_right = (answers[voters] == truths[voters]) & (truths[voters] >= 0)
    if len(voters) and not is_frozen:
        copies, say = traffic.distinct[voters], traffic.weight[voters]
        is_right &= _leaders_of_others(copies, truths[voters], say)[0] == truths[voters]
    return voters, is_right, weight


def _tally(rows: Array, nodes: Array, say: Array) -> tuple[Array, Array, Array, Array]:
    """Return the row, node and sum of each pair that has votes, and each vote's pair."""
    pairs, own = np.unique(rows * (width := nodes.max() + 2) + nodes + 1, return_inverse=True)
    return pairs // width, pairs % width - 1, np.bincount(own, say), own


def _leaders_of_others(rows: Array, nodes: Array, say: Array) -> tuple[Array, Array]:
    """Return, for each vote, the node that leads among its row's other votes, and its share."""
    owners, voted, sums, own = _tally(rows, nodes, say)
    order, starts = np.lexsort((-sums, owners)), np.searchsorted(owners, rows)
    first, second = order[starts], order[(starts + 1).clip(max=len(order) - 1)]
    rival = np.where(own == first, second, first)
    theirs = np.where((owners[rival] == rows) & (rival != own), sums[rival], 0)
    ours = sums[own] - say
    leads = (ours > theirs) | ((ours == theirs) & (own < rival))  # a tie must not favour its own
    others = (np.bincount(rows, say)[rows] - say).clip(1e-300)
    return voted[np.where(leads, own, rival)], (np.maximum(ours, theirs) / others).clip(0, 1)
