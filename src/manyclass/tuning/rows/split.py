"""Keep calibration rows apart by purpose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...heads.promise import Promise
from ...index.weights.base import Weights
from ...runtime.rows import Array
from ..certifier import rows_to_certify
from ..policy import POLICY
from .repeats import distinct_rows
from .sample import Sample


def rows_to_tune(agreement: float) -> int:
    return rows_to_certify(agreement) + POLICY.min_choice_rows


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
        needed, most = rows_to_certify(agreement), _most_to_certify(agreement)
        certify, rest = _deal(np.arange(n_rows), min(max(n_rows // 2, needed), most), groups, rng)
        tune, fit = _deal(rest, min(len(rest) * 2 // 5, POLICY.max_tune_rows), groups, rng)
        return cls(fit[: POLICY.max_fit_rows], tune, certify)

    @classmethod
    def to_measure(cls, n_rows: int, groups: Array | None, rng: np.random.Generator) -> Self:
        certify, fit = _deal(
            np.arange(n_rows), min(n_rows // 5, POLICY.max_measure_rows), groups, rng
        )
        return cls(fit[: POLICY.max_fit_rows], fit[:0], certify)


def without_repeats(
    rows: Sample | None, weights: Weights, promise: Promise, rng: np.random.Generator
) -> tuple[Sample | None, int]:
    """Return the distinct rows, or as many as a split could use, and the number of repeats."""
    if rows is None or len(distinct := distinct_rows(rows.X, weights)) == len(rows):
        return rows, 0
    most = POLICY.max_fit_rows + POLICY.max_tune_rows + _most_to_certify(promise.agreement)
    return rows[np.sort(rng.permutation(distinct)[:most])], len(rows) - len(distinct)


def _most_to_certify(agreement: float) -> int:
    return max(POLICY.max_certify_rows, 20 * rows_to_certify(agreement)) if agreement < 1 else 0


def split_to_tune(
    rows: Sample | None, promise: Promise, rng: np.random.Generator
) -> tuple[Split | None, str]:
    """Return the rows' parts for tuning, or the reason that there can be none."""
    if rows is None:
        return None, "There are no calibration rows to build a screen from."
    if promise.agreement == 1:
        return None, ""
    if len(rows) < (needed := rows_to_tune(promise.agreement)):
        kind = "labelled" if promise.needs_labels else "calibration"
        return None, f"Too few {kind} rows: {promise} needs {needed:,}, not {len(rows):,}."
    split = Split.to_tune(len(rows), promise.agreement, rows.groups, rng)
    if rows.groups is not None and (
        len(np.unique(rows.groups[split.certify])) < POLICY.min_groups
        or min(len(split.tune), len(split.fit)) < POLICY.min_fit_rows
    ):
        return (
            None,
            f"Too few groups: {promise} needs about {2 * POLICY.min_groups} of similar size.",
        )
    return split, ""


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
