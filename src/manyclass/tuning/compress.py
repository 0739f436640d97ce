"""The way in: from a head and some rows to a compressed head."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..heads.base import names_of
from ..heads.compressed import CompressedHead, certified, exact_part, index_of, named, weights_of
from ..heads.linear import LinearHead, like
from ..heads.promise import Request
from ..index.index import Index
from ..index.questions import TOLERANCE
from ..index.weights.base import Weights
from ..index.weights.edited import edited
from ..runtime.names import by_name, column_names
from ..runtime.partitions import Partitioned, is_dask
from ..runtime.rows import Array, check_rows, require_finite
from ..runtime.threads import blas_threads
from ..screens.builder import Builder
from .context import TuningContext
from .rows.sample import Sample, Subset
from .tuner import Tuner

_LIKE_ROWS = 4096  # made up from the moments of rows that are gone


def compress(
    head: LinearHead,
    X: Any = None,
    *,
    agreement: float | None = None,
    agreement_at: int = 1,
    proved: bool | None = None,
    rank: int | None = None,
    shortlist: int | None = None,
    screen: str | None = None,
    y: Any = None,
    max_accuracy_loss: float | None = None,
    batch_size: int | None = None,
    precision: str | None = None,
    groups: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> CompressedHead:
    """Return a head that gives the same answers faster, with a report of how often and how fast.

    Parameters
    ----------
    head : LinearHead
    X : array or CSR matrix of shape (n, n_features), optional
        Rows like those to come, that the head was not trained on. No labels are needed. They make
        a proved plan faster, and a measured one rests on them. A row that repeats another is
        counted once.
    agreement : float in (0, 1], default 0.99
        The share of answers that must equal the head's, with 95% confidence. At 1.0 every answer
        does, on any input.
    agreement_at : int
        Answers agree when their sets of this many best labels are equal.
    proved : bool, optional
        By default the agreement is proved for any rows, or else the search is exact. With False,
        it is measured on X and holds only for rows like those, and the search may be faster. That
        takes thousands of rows to pay (99% needs at least 399). `rank`, `shortlist`, `screen` and
        `max_accuracy_loss` ask for a measured plan too.
    rank, shortlist : int, optional
        The numbers of pseudo-classifiers and of classes verified, clamped to what the head has.
        Give one and the rest of the plan is tuned; give both and there is no promise.
        ``shortlist=0`` skips verification.
    screen : "scores" or "ranking", optional
        "scores" is the paper's: it estimates every class's score. "ranking" is fitted to put the
        likely classes first, which on image features takes a far lower rank. By default the tuner
        chooses, and a plan that `rank` and `shortlist` fix is the paper's.
    y : labels of shape (n,), optional
        The report then gives the loss of accuracy, and a ranking screen learns from them.
    max_accuracy_loss : float in [0, 1), optional
        A promise in place of `agreement`: accuracy is at most this far below the head's, certified
        with 95% confidence. It needs `y`. For 0.01, some 8,000 rows give a fast plan.
    batch_size : int, optional
        The rows a call that plans are priced for. One row is bound by the bytes that it reads, and
        a batch by arithmetic. The default suits both, and any plan answers any batch.
    precision : "int8", optional
        Keep only int8 weights, which take 0.3 of the bytes. With its screen, a large head's file
        is then under 0.4 of the head, and a small one's about half. The promise is still measured
        against `head`, but their rounding only on rows like X.
        If it cannot be certified, the weights stay as they are, and the report says why.
    groups : array of shape (n,), optional
        Equal values mark rows that are not independent, such as one document's tokens. By default,
        neighbours and near copies are grouped where they resemble each other.
    random_state : int, generator or None
        The same inputs and seed give the same plan.
    n_jobs : int, optional
        Threads; -1 is all cores. By default searches use one, and BLAS is left as it is set.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> head = LinearHead(rng.normal(size=(2000, 12)) @ rng.normal(size=(12, 256)))
    >>> fast = compress(head, rng.normal(size=(3000, 256)))
    >>> fast.report.agreement_bound >= 0.99
    True
    """
    plan = rank, shortlist, screen, max_accuracy_loss, batch_size, precision, proved
    request = Request(agreement, agreement_at, *plan)
    head, rows = checked(head, X, y, groups)
    return calibrate(head, request, rows, None, random_state, n_jobs)


def checked(head: LinearHead, X: Any, y: Any, groups: Any) -> tuple[LinearHead, Sample | None]:
    """Return the exact head, which takes the names of X's columns, and the calibration rows."""
    if (exact := exact_part(head)) is None:
        raise TypeError(f"head must be a LinearHead, not {type(head).__name__}: see load_head.")
    head = named(exact, column_names(X))
    X = by_name(X, names_of(head))
    if is_dask(X):
        X = Partitioned(X, head.n_features)  # only the rows that are drawn get fetched
    elif X is not None:
        X = check_rows(X, head.n_features)
        require_finite(X)
    elif y is not None or groups is not None:
        raise ValueError("y and groups need one value for each row of X, but there is no X.")
    return head, None if X is None else Sample.of(X, y, groups, head.classes)


def compress_again(head: LinearHead, request: Request, X: Any, groups: Any) -> CompressedHead:
    return compress(head, X, groups=groups, **asdict(request))


def proved_index(index: Index, agreement: float, k: int) -> Index | None:
    """Return a proved screen over the same weights, if one may pay. It suits the same rows."""
    profile, rng = index.profile, np.random.default_rng(0)
    if profile and profile.is_sparse:
        return None

    def build(weights: Weights) -> Index:
        X = profile.some_rows(_LIKE_ROWS, rng) if profile else None
        context = TuningContext(weights, Builder(weights, X, rng), Request(agreement, k))
        return context.proved_whatever_its_price()

    competing, barred, source = _without_barred(weights := index.weights)
    if len(barred):
        proved = build(edited(weights, competing).tidied()).edited(source, edited(weights, barred))
    else:
        proved = build(weights)
    if proved.plan.mode != "screen":
        return None
    return Index(weights, proved.screen, tail_margin=None, tolerance=TOLERANCE)


def _without_barred(weights: Weights) -> tuple[Array, Array, Array]:
    """Return the classes that compete, the others, and each class's place among the two."""
    is_barred = weights.bias == -np.inf
    competing, barred = np.flatnonzero(~is_barred), np.flatnonzero(is_barred)
    return competing, barred, np.argsort(np.append(competing, barred))


def calibrate(
    head: LinearHead,
    request: Request,
    rows: Sample | None,
    training: Subset | None,
    random_state: Any,
    n_jobs: int | None,
    context: type[TuningContext] = TuningContext,
) -> CompressedHead:
    """Barred classes take no part in a screen, so they leave first and come back afterwards."""
    competing, barred, source = _without_barred(weights := weights_of(head).tidied())
    part = head if weights is weights_of(head) else like(head, weights)
    if len(barred):
        part, training = (
            like(head, edited(weights, competing).tidied(), head.classes[competing]),
            None,
        )
        if rows is not None and rows.y is not None:
            y = np.where(np.isin(rows.y, competing), source[rows.y], -1)
            rows = replace(rows, y=y, classes=part.classes)
    with blas_threads(n_jobs):
        fast = Tuner(part, request, rows, random_state, n_jobs, context).compressed(training)
    if not len(barred):
        return fast
    index = index_of(fast).edited(source, edited(weights, barred))
    if fast.head is part:  # and not in int8
        index = replace(index, weights=weights)
    return certified(head, index, request, fast.report)
