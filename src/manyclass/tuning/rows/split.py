"""Keep calibration rows apart by purpose."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...heads.promise import DEFAULT_AGREEMENT, Promise
from ...index.weights.base import Weights
from ...runtime.rows import Array
from ..certifier import rows_to_certify
from ..policy import POLICY
from .repeats import distinct_in, groups_in, sketch_of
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
        cls, n_rows: int, promise: Promise, groups: Array | None, rng: np.random.Generator
    ) -> Self:
        needed, most = rows_to_certify(promise.agreement), _most(promise, POLICY.certify_multiple)
        certify, rest = deal(np.arange(n_rows), min(max(n_rows // 2, needed), most), groups, rng)
        tune, fit = deal(
            rest, min(len(rest) * 2 // 5, _most(promise, POLICY.tune_multiple)), groups, rng
        )
        return cls(fit[: POLICY.max_fit_rows], tune, certify)

    @classmethod
    def to_measure(cls, n_rows: int, groups: Array | None, rng: np.random.Generator) -> Self:
        certify, fit = deal(
            np.arange(n_rows), min(n_rows // 5, POLICY.max_measure_rows), groups, rng
        )
        return cls(fit[: POLICY.max_fit_rows], fit[:0], certify)


def independent(
    rows: Sample | None, weights: Weights, promise: Promise, rng: np.random.Generator
) -> tuple[Sample | None, int]:
    """Return as many distinct rows as a split could use, and the number of repeats.

    If they came with no groups, those that depend on each other get some.
    """
    if rows is None:
        return None, 0
    sketch = sketch_of(rows.X, weights)
    most = POLICY.max_fit_rows + _most(promise, POLICY.tune_multiple + POLICY.certify_multiple)
    kept = distinct = distinct_in(sketch)
    if (n_repeats := len(rows) - len(distinct)) or len(distinct) > most:
        rows = rows[kept := np.sort(rng.permutation(distinct)[:most])]
    if rows.groups is None:
        rows = replace(rows, groups=groups_in(sketch[kept], rows.y))
    return rows, n_repeats


def _most(promise: Promise, multiple: int) -> int:
    if promise.agreement == 1:
        return 0
    multiple *= POLICY.accuracy_multiple if promise.needs_labels else 1
    return multiple * rows_to_certify(max(promise.agreement, DEFAULT_AGREEMENT))


def split_to_tune(
    rows: Sample | None, promise: Promise, rng: np.random.Generator
) -> tuple[Split | None, str]:
    """Return the rows' parts for tuning, or the reason that there can be none."""
    if rows is None:
        return None, "There are no calibration rows to fit a screen to."
    if promise.agreement == 1 or rows.is_seen:
        return None, ""
    if len(rows) < (needed := rows_to_tune(promise.agreement)):
        kind = "labelled" if promise.needs_labels else "calibration"
        return None, f"Too few {kind} rows: {promise} needs {needed:,}, not {len(rows):,}."
    split = Split.to_tune(len(rows), promise, rows.groups, rng)
    if rows.groups is not None and (
        len(np.unique(rows.groups[split.certify])) < POLICY.min_groups
        or min(len(split.tune), len(split.fit)) < POLICY.min_fit_rows
    ):
        return (
            None,
            f"Too few groups: {promise} needs about {2 * POLICY.min_groups} of similar size.",
        )
    return split, ""


def deal(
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
