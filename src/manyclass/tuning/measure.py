"""Turn the tuner's outcome into a compressed head with its report."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from ..heads.compressed import CompressedHead
from ..heads.linear import LinearHead
from ..heads.links import Link
from ..heads.report import ClassMisses, Report
from ..heads.search import Search
from ..runtime.rows import Array, Rows
from .certifier import Certificate
from .tail import fit_tail, top_probability_errors
from .timing import speedups
from .truth import Truth

_PROBABILITY_ROWS = 128


@dataclass(frozen=True, eq=False)
class Outcome:
    """A search, and what it did on rows that had no part in building it."""

    search: Search
    note: str = ""
    truth: Truth | None = None
    certificate: Certificate | None = None


def finish(
    head: LinearHead, outcome: Outcome, X: Rows | None, k: int, promise: float | None
) -> CompressedHead:
    """X holds rows for the figures that need no held-out ones."""
    search, truth, certificate = outcome.search, outcome.truth, outcome.certificate
    figures: dict[str, Any] = {"note": outcome.note}
    if search.plan.mode != "screen":
        figures |= {"agreement": 1.0, "agreement_bound": 1.0}
    elif truth is not None and certificate is not None:
        same = certificate.losses == 0
        figures |= {
            "agreement": float(same.mean()),
            "agreement_bound": 1 - certificate.bound,
            "n_rows": len(same),
            "worst_classes": worst_classes(truth.winners[:, 0], same, head.classes),
        }

    if X is not None and search.screen is not None:
        figures["dot_products"] = search.dot_products(X[:_PROBABILITY_ROWS], k)
        if head.link is not None:
            link = Link(head.link, head.temperature)
            search = fit_tail(search, link, X[:_PROBABILITY_ROWS]) if search.plan.rank else search
            unused = (X if truth is None else truth.X)[:_PROBABILITY_ROWS]
            figures["probability_error"] = top_probability_errors([search], link, unused)[0]

    sizes = search.weights.nbytes, _nbytes(search.screen)
    fast = CompressedHead(head, search, Report(search.plan, promise, k, *sizes, **figures))
    if X is not None:
        batch, one_row = speedups(fast.predict, head, X)
        fast.report = replace(fast.report, speedup=batch, row_speedup=one_row)
    return fast


def worst_classes(winners: Array, same: Array, labels: Array) -> tuple[ClassMisses, ...]:
    """Return the five classes most surely in trouble: 9 misses of 10 is worse than 1 of 1."""
    rows = np.bincount(winners)
    missed = np.bincount(winners[~same], minlength=len(rows))
    worst = np.argsort(-missed / (rows + 1), kind="stable")[:5]
    worst = worst[missed[worst] > 0]
    names = [n if isinstance(n, str | int | float) else str(n) for n in labels[worst].tolist()]
    return tuple(map(ClassMisses, names, missed[worst].tolist(), rows[worst].tolist()))


def _nbytes(part: Any) -> int:
    if isinstance(part, tuple):
        return sum(map(_nbytes, part))
    if is_dataclass(part):
        return sum(_nbytes(getattr(part, field.name)) for field in fields(part))
    return getattr(part, "nbytes", 0)
