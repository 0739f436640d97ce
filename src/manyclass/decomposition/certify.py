"""Keep calibration rows apart by purpose, and bound agreement on rows used for nothing else."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import bdtr, betaincinv, ndtri, stdtrit

from ..rows import Array

RISK = 0.05
MIN_GROUPS = 10
_MIN_CHOICE_ROWS = 100
_MAX_FIT_ROWS, _MAX_TUNE_ROWS, _MAX_CERTIFY_ROWS = 20_000, 10_000, 20_000


def lower_bound(n_same: float, n_rows: float) -> float:
    """The one-sided 95% Clopper–Pearson bound on a rate."""
    return float(betaincinv(n_same, n_rows - n_same + 1, RISK)) if n_same > 0 else 0.0


def rows_to_certify(agreement: float) -> int:
    """The fewest rows that can certify this agreement: all of them must agree."""
    return math.ceil(math.log(RISK) / math.log(agreement))


def rows_to_tune(agreement: float) -> int:
    return rows_to_certify(agreement) + _MIN_CHOICE_ROWS


def passable_miss_rate(agreement: float, n_rows: int) -> float:
    """The highest share of misses that still certifies, or a fraction of one miss."""
    misses = np.arange(math.ceil(n_rows * (1 - agreement)) + 1)
    allowed = np.count_nonzero(bdtr(misses, n_rows, 1 - agreement) <= RISK) - 1
    return max(int(allowed), 0.3) / n_rows


def agreement_bound(same: Array, groups: Array | None, gaps: Array) -> float:
    """Bound the agreement, counting dependent rows for less (Korn and Graubard's method).

    Misses are too rare to show how alike a group's rows are, so the closest tenth of calls, by
    their `gaps` between scores, is asked too.
    """
    n_rows = float(len(same))
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        if groups.max() == 0:
            return 0.0
        close = gaps <= np.quantile(gaps, 0.1)
        n_rows /= max(1, _design_effect(same, groups), _design_effect(close, groups))
        n_rows *= (ndtri(RISK) / stdtrit(groups.max(), RISK)) ** 2
        n_rows = max(n_rows, groups.max() + 1)
    return lower_bound(same.mean() * n_rows, n_rows)


def _design_effect(flags: Array, groups: Array) -> float:
    """The variance of a mean over these groups, against that over independent rows."""
    deviations = flags - flags.mean()
    if not deviations.any():
        return 1.0
    totals = np.bincount(groups, deviations)
    return float(totals @ totals / (deviations @ deviations) * len(totals) / (len(totals) - 1))


@dataclass(frozen=True, eq=False)
class Split:
    """Row indices to factorise with, to choose a plan on and to measure it on."""

    fit: Array
    tune: Array
    certify: Array

    @classmethod
    def to_tune(
        cls, n_rows: int, agreement: float, groups: Array | None, rng: np.random.Generator
    ) -> Self:
        needed = rows_to_certify(agreement)
        most = max(_MAX_CERTIFY_ROWS, 20 * needed)
        certify, rest = _deal(np.arange(n_rows), min(max(n_rows // 2, needed), most), groups, rng)
        tune, fit = _deal(rest, min(len(rest) * 2 // 5, _MAX_TUNE_ROWS), groups, rng)
        return cls(fit[:_MAX_FIT_ROWS], tune, certify)

    @classmethod
    def to_measure(cls, n_rows: int, groups: Array | None, rng: np.random.Generator) -> Self:
        certify, fit = _deal(np.arange(n_rows), min(n_rows // 5, 2000), groups, rng)
        return cls(fit[:_MAX_FIT_ROWS], fit[:0], certify)


def _deal(
    rows: Array, n_wanted: int, groups: Array | None, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return about `n_wanted` random rows and the rest, shuffled. No group is divided."""
    rows = rng.permutation(rows)
    if groups is None or not len(rows):
        return rows[:n_wanted], rows[n_wanted:]
    member_of = np.unique(groups[rows], return_inverse=True)[1]
    order = rng.permutation(member_of.max() + 1)
    sizes = np.bincount(member_of)[order]
    n_groups = min(np.searchsorted(sizes.cumsum() - sizes, n_wanted), len(order) - 1)
    taken = np.isin(member_of, order[:n_groups])
    return rows[taken], rows[~taken]
