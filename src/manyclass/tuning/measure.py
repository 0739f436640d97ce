"""Turn the tuner's outcome into a compressed head with its report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..heads.compressed import CompressedHead, weights_of
from ..heads.linear import LinearHead, like
from ..heads.links import Link
from ..heads.report import ClassMisses, Report, plain
from ..heads.search import Search
from ..heads.stages import nbytes
from ..heads.usual import UsualRows
from ..heads.weights import Weights
from ..runtime.rows import Array, Rows
from .long_lists import long_lists
from .prices import Calls
from .request import Request
from .tail import ProbabilityError, fit_tail
from .timing import speedups
from .truth import Truth

_SAMPLE_ROWS, _FITTING_ROWS, _SCORED_ROWS, _MOMENT_ROWS = 128, 768, 32, 8192
_LIST_ROWS = 2048  # a few unusual rows make most of a long list's misses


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
    search, truth, original = outcome.search, outcome.truth, weights_of(head)
    is_rounded = search.weights is not original
    figures: dict[str, Any] = {"note": outcome.note, "promise": None}
    if promised:
        figures |= promised.promised
    if search.plan.mode != "screen" and not is_rounded:
        figures |= {"agreement": 1.0, "agreement_bound": 1.0}
        figures |= {"accuracy_loss": 0.0, "accuracy_loss_bound": 0.0}
    elif truth is not None:
        misses = truth.misses(search)
        figures |= agreement_figures(truth, misses)
        figures["worst_classes"] = worst_classes(truth.winners[:, 0], ~misses, head.classes)
        if outcome.y is not None:
            losses = truth.accuracy_losses(search, outcome.y, head.classes)
            figures["accuracy_loss"] = float(losses.mean())
            figures["accuracy_loss_bound"] = truth.certifier.bound(losses)

    # A screen has less to do on the rows that it was fitted to.
    unseen = X if truth is None else truth.X
    if unseen is not None and search.screen is not None:
        sample, spare = unseen[:_SAMPLE_ROWS], unseen[-_FITTING_ROWS:]
        if promised and truth and not promised.on_accuracy:
            lists = long_lists(
                search, truth.exact, unseen[-_LIST_ROWS:], Calls.of(promised), promised.kept
            )
            search = replace(search, long_lists=lists)
        figures["dot_products"] = search.dot_products(sample, k)
        figures["multiply_adds"] = search.multiply_adds(sample, k)
        if head.link not in (None, "sigmoid"):  # which need no other class's score
            link = Link(head.link, head.temperature)
            search = fit_tail(search, ProbabilityError(original, link, spare[-_SAMPLE_ROWS:]))
            figures["probability_error"] = ProbabilityError(original, link, sample)(search)

    figures |= {"head_bytes": search.weights.nbytes, "screen_bytes": nbytes(search.screen)}
    kept = head
    if is_rounded:
        figures["score_error"] = _score_error(original, search.weights, unseen)
        kept = like(head, search.weights)
    if X is not None:
        search = replace(search, usual=_usual_rows(search, X))
    report = Report(search.plan, agreement_at=k, **figures)
    if unseen is not None:
        batch, one_row = speedups(CompressedHead(kept, search, report).predict, head, unseen)
        report = replace(report, speedup=batch, row_speedup=one_row)
    return CompressedHead(kept, search, report)


def _usual_rows(search: Search, X: Rows) -> UsualRows:
    """Some of the rows give the moments, and the others are measured by them."""
    if not (n_measured := min(X.shape[0] // 3, _FITTING_ROWS)):
        return UsualRows.of(X, search.weights.n_classes)
    usual = UsualRows.of(X[n_measured : n_measured + _MOMENT_ROWS], search.weights.n_classes)
    distance, gap = (np.median(of(X[:n_measured])) for of in (usual.distances, search.gaps))
    return replace(usual, distance=float(distance), gap=float(gap))


def _score_error(original: Weights, rounded: Weights, X: Rows | None) -> float:
    """Without rows, it is for features of unit variance."""
    if X is None:
        X = np.random.default_rng(0).standard_normal((_SCORED_ROWS, original.n_features))
    X = X[:_SCORED_ROWS]
    return float(np.sqrt(np.mean(np.square(rounded.scores(X) - original.scores(X)), dtype=float)))


def agreement_figures(truth: Truth, misses: Array) -> dict[str, Any]:
    return {
        "agreement": float(np.mean(~misses)),
        "agreement_bound": 1 - truth.certifier.bound(misses),
        "n_rows": len(misses),
    }


def worst_classes(winners: Array, same: Array, labels: Array) -> tuple[ClassMisses, ...]:
    """Return the five classes most surely in trouble: 9 misses of 10 is worse than 1 of 1."""
    rows = np.bincount(winners)
    missed = np.bincount(winners[~same], minlength=len(rows))
    worst = np.argsort(-missed / (rows + 1), kind="stable")[:5]
    worst = worst[missed[worst] > 0]
    names = map(plain, labels[worst].tolist())
    return tuple(map(ClassMisses, names, missed[worst].tolist(), rows[worst].tolist()))
