"""Turn the tuner's outcome into a compressed head with its report."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from ..rows import Array, Rows
from .compressed import CompressedHead
from .probabilities import fit_tail, top_probability_errors
from .report import ClassMisses, Report
from .timing import speedups
from .tune import Outcome

_PROBABILITY_ROWS = 128


def finish(outcome: Outcome, X: Rows | None, k: int, promise: float | None) -> CompressedHead:
    """X holds rows for the figures that need no held-out ones."""
    search, truth, same = outcome.search, outcome.truth, outcome.same
    head = search.head
    figures: dict[str, Any] = {"note": outcome.note}
    if search.plan.mode != "screen":
        figures |= {"agreement": 1.0, "agreement_bound": 1.0}
    elif truth is not None and same is not None:
        figures |= {
            "agreement": float(same.mean()),
            "agreement_bound": outcome.bound,
            "n_rows": len(same),
            "worst_classes": worst_classes(truth.winners[:, 0], same, head.classes),
        }

    if X is not None and search.screen is not None:
        figures["dot_products"] = search.dot_products(X[:_PROBABILITY_ROWS], k)
        if head.link is not None:
            search = fit_tail(search, X[:_PROBABILITY_ROWS]) if search.plan.rank else search
            unused = (X if truth is None else truth.X)[:_PROBABILITY_ROWS]
            figures["probability_error"] = top_probability_errors([search], unused)[0]

    report = Report(search.plan, promise, k, head.weights.nbytes, _nbytes(search.screen), **figures)
    if X is not None:
        batch, one_row = speedups(CompressedHead(search, report).predict, head, X)
        report = replace(report, speedup=batch, row_speedup=one_row)
    return CompressedHead(search, report)


def worst_classes(winners: Array, same: Array, labels: Array) -> tuple[ClassMisses, ...]:
    """Return the five classes most surely in trouble: 9 misses of 10 is worse than 1 of 1."""
    rows = np.bincount(winners)
    missed = np.bincount(winners[~same], minlength=len(rows))
    worst = np.argsort(-missed / (rows + 1), kind="stable")[:5]
    worst = worst[missed[worst] > 0]
    names = [n if isinstance(n, str | int | float) else str(n) for n in labels[worst].tolist()]
    return tuple(map(ClassMisses, names, missed[worst].tolist(), rows[worst].tolist()))


def _nbytes(part: Any) -> int:
    if is_dataclass(part):
        return sum(_nbytes(getattr(part, field.name)) for field in fields(part))
    return getattr(part, "nbytes", 0)
