"""Say what was certified, or why nothing was."""

from .acceptance import PrecisionReport
from .thresholds import CertificationSet, Outcome, rows_to_accept


def report_of(
    min_precision: float,
    new: Outcome,
    known: Outcome | None,
    known_share: float,
    split: CertificationSet,
) -> PrecisionReport:
    """The figures are for the training rows' mix of the two kinds, and the bound is for any."""
    kinds = [(new, 1.0)] if known is None else [(new, 1 - known_share), (known, known_share)]
    n_rows, note = sum(kind.n_rows for kind, _ in kinds), ""
    if not any(kind.by_level.any() for kind, _ in kinds):
        note = f"{_shortage(min_precision, split)} So no answer is accepted."
        return PrecisionReport(min_precision, None, None, 0.0, n_rows, note=note)
    if known is not None:
        note = (
            f"{known_share:.0%} of the rows were known from their copies, and "
            f"{known.by_level.sum():.1%} of those were accepted; of new rows, "
            f"{new.by_level.sum():.1%}."
        )
    by_level = sum((share * kind.by_level for kind, share in kinds), start=0 * new.by_level)
    right, coverage = sum(share * kind.right for kind, share in kinds), float(by_level.sum())
    precision = min(right / coverage, 1.0) if coverage else None
    figures = precision, min(kind.bound for kind, _ in kinds), min(coverage, 1.0), n_rows
    return PrecisionReport(min_precision, *figures, tuple(by_level.tolist()), note)


def _shortage(min_precision: float, split: CertificationSet) -> str:
    needed, n_rows = rows_to_accept(min_precision, split.risk), len(split.weight)
    promise, n_distinct = f"{min_precision * 100:g}% precision", int(split.is_in_part.sum())
    if n_rows < needed:
        return f"Too few rows: {promise} needs at least {needed:,}, not {n_rows:,}."
    copies = f", which are copies or near copies of {n_distinct:,}" * (n_distinct < n_rows)
    return (
        f"No threshold could certify {promise} on {n_rows:,} rows{copies}: it needs at least "
        f"{needed:,} independent rows that the model is sure of and right on."
    )
