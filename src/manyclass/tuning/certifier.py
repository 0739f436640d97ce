"""Bound a mean loss, with 95% confidence, from rows that are used for nothing else."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

import numpy as np
from scipy.special import bdtr, betaincinv, ndtri, stdtrit

from ..runtime.progress import track
from ..runtime.rows import Array

Candidate = TypeVar("Candidate")

RISK = 0.05
_LEVELS = 128
_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class Certifier:
    """For any loss that is at most 1 a row."""

    gaps: Array  # how close a call each row is, such as between its best scores
    groups: Array | None = None  # equal values mark rows that are not independent
    weights: Array | None = None
    risk: float = RISK

    def bound(self, losses: Array) -> float:
        """On the mean loss of all rows like these."""
        return mean_bound(losses, self._independent_rows(losses), self.weights, self.risk)

    def certify(
        self, candidates: Sequence[Candidate], losses: Callable[[Candidate], Array], limit: float
    ) -> list[Candidate]:
        """Return the candidates that keep the limit, up to the first that does not.

        Their order, safest first, must not depend on these rows. Stopping there is what lets all
        that pass share one guarantee.
        """
        tests = track(candidates, "Certifying")
        return list(takewhile(lambda candidate: self.bound(losses(candidate)) <= limit, tests))

    def _independent_rows(self, losses: Array) -> float:
        """Count dependent or unevenly weighted rows for less (Korn and Graubard's method).

        Losses are too rare to show how alike a group's rows are, so the closest tenth of calls
        is asked too.
        """
        weights = np.ones(len(losses)) if self.weights is None else self.weights
        weights = weights / weights.max()
        if self.groups is None and weights.min() == 1:
            return len(losses)
        groups = np.arange(len(losses)) if self.groups is None else self.groups
        groups = np.unique(groups, return_inverse=True)[1]
        if groups.max() == 0:
            return 0
        close = self.gaps <= np.quantile(self.gaps, 0.1)
        effects = (_design_effect(values, groups, weights) for values in (losses, close))
        n_rows = weights.sum() ** 2 / (weights @ weights) / max(1, *effects)
        n_rows *= (ndtri(self.risk) / stdtrit(groups.max(), self.risk)) ** 2
        return max(n_rows, min(groups.max() + 1, weights.sum()))


def mean_bound(
    losses: Array, n_rows: float, weights: Array | None = None, risk: float = RISK
) -> float:
    """Gaffke's bound: a quantile of the mean under Dirichlet weights, with one more row at 1.

    For losses of 0 and 1 that is Clopper and Pearson's bound. They count as `n_rows` rows.
    """
    losses = np.asarray(losses, float)
    if not losses.max() <= 1:
        raise ValueError("A row's loss must be at most 1.")
    if len(levels := np.unique(losses)) > _LEVELS:  # rounding losses up is safe
        levels = np.unique(np.quantile(losses, np.linspace(0, 1, _LEVELS), method="higher"))
    levels = np.union1d(levels, [1])
    counts = np.bincount(np.searchsorted(levels, losses), weights, len(levels))
    counts = counts * (n_rows / counts.sum()) + (levels == 1)
    if len(levels) == 1 or not n_rows:
        return 1.0
    if len(levels) == 2:
        return float(1 - (1 - levels[0]) * betaincinv(*counts, risk))
    means = np.random.default_rng(0).dirichlet(counts, _DRAWS) @ levels
    return float(np.quantile(means, 1 - risk))


def rows_to_certify(agreement: float, risk: float = RISK) -> int:
    """The fewest rows that can certify this agreement: all of them must agree."""
    return math.ceil(math.log(risk) / math.log(agreement))


def passable_miss_rate(agreement: float, n_rows: int) -> float:
    """The highest share of misses that still certifies, or a fraction of one miss."""
    misses = np.arange(math.ceil(n_rows * (1 - agreement)) + 1)
    allowed = np.count_nonzero(bdtr(misses, n_rows, 1 - agreement) <= RISK) - 1
    return max(int(allowed), 0.3) / n_rows


def _design_effect(values: Array, groups: Array, weights: Array) -> float:
    """The variance of a mean over these groups, against that over independent rows."""
    if values.min() == values.max():
        return 1.0
    deviations = values - np.average(values, weights=weights)
    totals = np.bincount(groups, weights * deviations)
    alone = np.average(deviations**2, weights=weights) * (weights @ weights)
    return float(totals @ totals / alone * len(totals) / (len(totals) - 1))
