"""Fit the other questions to the index that was chosen, and measure it for its certificate."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...heads.base import link_of
from ...heads.certificate import Certificate, ClassMisses, plain
from ...heads.compressed import CompressedHead, certified, weights_of
from ...heads.linear import LinearHead
from ...heads.promise import AccuracyPromise, Request
from ...index.index import Index
from ...index.links import Link
from ...index.profile import RowProfile
from ...index.questions import TOLERANCE
from ...index.weights.base import Weights
from ...runtime.progress import is_on_worker
from ...runtime.rows import Array, Rows
from ..context import TuningContext
from ..rows.truth import Truth
from .long_lists import long_lists
from .tail import ProbabilityError, fit_tail, with_unfitted_tail
from .timing import speedups

_SAMPLE_ROWS = 128
_FITTING_ROWS = 768
_SCORED_ROWS = 32
_MOMENT_ROWS = 8192
_LIST_ROWS = 1024  # a few unusual rows make most of a long list's misses


def measured(
    head: LinearHead,
    index: Index,
    context: TuningContext,
    certificate: Certificate,
    unseen: Truth | None,
) -> CompressedHead:
    """`unseen` rows had no part in building the index. Without them, the builder's own serve."""
    original, figures, k = weights_of(head), dict[str, Any](), context.k
    X = unseen.X if unseen else context.builder.X
    if index.plan.mode != "screen" and index.weights is original:
        figures |= {"agreement": 1.0, "agreement_bound": 1.0}
        figures |= {"accuracy_loss": 0.0, "accuracy_loss_bound": 0.0}
    elif unseen:
        figures |= _misses(index, unseen, head.classes)
        if index.is_proved and index.weights is original:  # the bound is then the proof's
            figures["agreement_bound"] = context.request.promise.agreement
    if index.weights is not original:
        figures["score_error"] = _score_error(original, index.weights, X)
    index = replace(index, tolerance=TOLERANCE)
    if index.has_signs or X is None:  # estimates that may not add up, unless rows show that they do
        index = replace(index, tail_margin=None)
    if X is None:
        index = with_unfitted_tail(index)
        return certified(head, index, context.request, replace(certificate, **figures))

    index = replace(index, profile=_profile_of(index, context.builder.X))
    if index.screen is not None:
        if unseen and certificate.promise and not index.is_proved:
            lists = long_lists(index, context, X[-_LIST_ROWS:], certificate.promise)
            index = replace(index, long_lists=lists)
        figures["dot_products"] = index.dot_products(X[:_SAMPLE_ROWS], k)
        figures["multiply_adds"] = index.multiply_adds(X[:_SAMPLE_ROWS], k)
        if head.link not in (None, "sigmoid"):  # which need no other class's score
            link = Link(head.link, head.temperature)
            index = fit_tail(index, ProbabilityError(original, link, X[-_SAMPLE_ROWS:]))
            figures["probability_error"] = ProbabilityError(
                original, link_of(head), X[:_SAMPLE_ROWS]
            )(index)
    return timed(head, index, context.request, replace(certificate, **figures), X)


def timed(
    head: LinearHead, index: Index, request: Request, shown: Certificate, X: Rows
) -> CompressedHead:
    untimed = certified(head, index, request, shown)
    if is_on_worker():  # timing would change BLAS's threads under whoever is using them
        return untimed
    return certified(untimed.head, index, request, replace(shown, **speedups(untimed, head, X)))


def _misses(index: Index, unseen: Truth, labels: Array) -> dict[str, Any]:
    figures = unseen.shown(misses := unseen.misses(index))
    figures["worst_classes"] = worst_classes(unseen.winners[:, 0], ~misses, labels)
    if unseen.rows.y is not None:
        losses = unseen.losses(index, AccuracyPromise(1.0))
        figures["accuracy_loss"] = float(losses.mean())
        figures["accuracy_loss_bound"] = unseen.certifier.bound(losses)
    return figures


def _profile_of(index: Index, X: Rows) -> RowProfile:
    """Some of the rows give the moments, and the others are measured by them."""
    if not (n_measured := min(X.shape[0] // 3, _FITTING_ROWS)):
        return RowProfile.of(X, index.weights.n_classes)
    profile = RowProfile.of(X[n_measured : n_measured + _MOMENT_ROWS], index.weights.n_classes)
    distance, gap = (np.median(of(X[:n_measured])) for of in (profile.distances, index.gaps))
    return replace(profile, distance=float(distance), gap=float(gap))


def _score_error(original: Weights, rounded: Weights, X: Rows | None) -> float:
    """Without rows, it is for features of unit variance."""
    if X is None:
        X = np.random.default_rng(0).standard_normal((_SCORED_ROWS, original.n_features))
    X = X[:_SCORED_ROWS]
    return float(np.sqrt(np.mean(np.square(rounded.scores(X) - original.scores(X)), dtype=float)))


def worst_classes(winners: Array, same: Array, labels: Array) -> tuple[ClassMisses, ...]:
    """Return the five classes most surely in trouble: 9 misses of 10 is worse than 1 of 1."""
    rows = np.bincount(winners)
    missed = np.bincount(winners[~same], minlength=len(rows))
    worst = np.argsort(-missed / (rows + 1), kind="stable")[:5]
    worst = worst[missed[worst] > 0]
    names = map(plain, labels[worst].tolist())
    return tuple(map(ClassMisses, names, missed[worst].tolist(), rows[worst].tolist()))
