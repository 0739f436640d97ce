"""Keep calibration rows apart by purpose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..heads.weights import Weights
from ..runtime.rows import Array
from .certifier import MIN_GROUPS, rows_to_certify
from .repeats import distinct_rows
from .request import Request, Sample

_MIN_CHOICE_ROWS = 100
_MAX_FIT_ROWS, _MAX_TUNE_ROWS, _MAX_CERTIFY_ROWS = 20_000, 10_000, 20_000


def rows_to_tune(agreement: float) -> int:
    return rows_to_certify(agreement) + _MIN_CHOICE_ROWS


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
        tune, fit = _deal(rest, min(len(rest) * 2 // 5, _MAX_TUNE_ROWS), groups, rng)
        return cls(fit[:_MAX_FIT_ROWS], tune, certify)

    @classmethod
    def to_measure(cls, n_rows: int, groups: Array | None, rng: np.random.Generator) -> Self:
        certify, fit = _deal(np.arange(n_rows), min(n_rows // 5, 2000), groups, rng)
        return cls(fit[:_MAX_FIT_ROWS], fit[:0], certify)


def without_repeats(
    rows: Sample, weights: Weights, request: Request, rng: np.random.Generator
) -> tuple[Sample, int]:
    """Return the distinct rows, or as many as a split could use, and the number of repeats."""
    distinct = distinct_rows(rows.X, weights)
    if len(distinct) == len(rows):
        return rows, 0
    most = _MAX_FIT_ROWS + _MAX_TUNE_ROWS + _most_to_certify(request.kept)
    return rows[np.sort(rng.permutation(distinct)[:most])], len(rows) - len(distinct)


def _most_to_certify(agreement: float) -> int:
    return max(_MAX_CERTIFY_ROWS, 20 * rows_to_certify(agreement)) if agreement < 1 else 0


def split_to_tune(
    rows: Sample | None, request: Request, rng: np.random.Generator
) -> tuple[Split | None, str]:
    """Return the rows' parts for tuning, or the reason that there can be none."""
    if rows is None:
        return None, "There are no calibration rows to build a screen from."
    if request.kept == 1:
        return None, ""
    if len(rows) < (needed := rows_to_tune(request.kept)):
        kind = "labelled" if request.on_accuracy else "calibration"
        return None, f"Too few {kind} rows: {request} needs {needed:,}, not {len(rows):,}."
    split = Split.to_tune(len(rows), request.kept, rows.groups, rng)
    if rows.groups is not None and (
        len(np.unique(rows.groups[split.certify])) < MIN_GROUPS or not len(split.tune)
    ):
        return None, f"Too few groups: {request} needs about {2 * MIN_GROUPS} of similar size."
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
