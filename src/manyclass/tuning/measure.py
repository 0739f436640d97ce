"""Turn the tuner's outcome into a compressed head with its report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..heads.compressed import CompressedHead
from ..heads.linear import LinearHead
from ..heads.links import Link
from ..heads.report import ClassMisses, Report
from ..heads.search import Search
from ..heads.stages import nbytes
from ..runtime.rows import Array, Rows
from .request import Request
from .tail import fit_tail, top_probability_errors
from .timing import speedups
from .truth import Truth

_SAMPLE_ROWS = 128


@dataclass(frozen=True, eq=False)
class Outcome:
    """A search, and rows that had no part in building it, with their labels if those are known."""

    search: Search
    note: str = ""
    truth: Truth | None = None
    y: Array | None = None


def finish(
    head: LinearHead, outcome: Outcome, X: Rows | None, k: int, promised: Request | None
) -> CompressedHead:
    """X holds rows for the figures that need no held-out ones."""
    search, truth = outcome.search, outcome.truth
    figures: dict[str, Any] = {"note": outcome.note, "promise": None}
    if promised and promised.on_accuracy:
        figures |= {"max_accuracy_loss": float(promised.max_accuracy_loss)}
    elif promised:
        figures |= {"promise": promised.kept}
    if search.plan.mode != "screen":
        figures |= {"agreement": 1.0, "agreement_bound": 1.0}
        figures |= {"accuracy_loss": 0.0, "accuracy_loss_bound": 0.0}
    elif truth is not None:
        misses = truth.misses(search)
        figures |= {
            "agreement": float(np.mean(~misses)),
            "agreement_bound": 1 - truth.certifier.bound(misses),
            "n_rows": len(misses),
            "worst_classes": worst_classes(truth.winners[:, 0], ~misses, head.classes),
        }
        if outcome.y is not None:
            losses = truth.accuracy_losses(search, outcome.y, head.classes)
            figures["accuracy_loss"] = float(losses.mean())
            figures["accuracy_loss_bound"] = truth.certifier.bound(losses)

    # A screen has less to do on the rows that it was fitted to.
    unseen = X if truth is None else truth.X
    if X is not None and unseen is not None and search.screen is not None:
        sample = unseen[:_SAMPLE_ROWS]
        figures["dot_products"] = search.dot_products(sample, k)
        figures["multiply_adds"] = search.multiply_adds(sample, k)
        if head.link is not None:
            link = Link(head.link, head.temperature)
            search = fit_tail(search, link, X[:_SAMPLE_ROWS])
            figures["probability_error"] = top_probability_errors([search], link, sample)[0]

    figures |= {"head_bytes": search.weights.nbytes, "screen_bytes": nbytes(search.screen)}
    fast = CompressedHead(head, search, Report(search.plan, agreement_at=k, **figures))
    if unseen is not None:
        batch, one_row = speedups(fast.predict, head, unseen)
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
