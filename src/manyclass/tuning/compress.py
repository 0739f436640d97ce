"""The way in: from a head and some rows to a compressed head."""

from numbers import Real
from typing import Any

import numpy as np

from ..heads.compressed import CompressedHead, weights_of
from ..heads.linear import LinearHead
from ..heads.search import Search
from ..runtime.partitions import Partitioned, is_dask
from ..runtime.rows import Array, Rows, check_count, check_rows, require_finite
from ..runtime.threads import blas_threads
from ..screens.builder import Builder
from .certifier import MIN_GROUPS
from .measure import Outcome, finish
from .split import Split, rows_to_tune
from .truth import Truth
from .tuner import Rungs, Tuner

DEFAULT_AGREEMENT = 0.99
# What stands in for the one of rank and shortlist that is not given, where it cannot be tuned.
_UNTUNED_RANK, _UNTUNED_SHORTLIST = 128, 100


def compress(
    head: LinearHead,
    X: Any = None,
    *,
    agreement: float | None = None,
    agreement_at: int = 1,
    rank: int | None = None,
    shortlist: int | None = None,
    groups: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> CompressedHead:
    """Return a head that gives the same answers faster, with a report of how often and how fast.

    Parameters
    ----------
    head : LinearHead
    X : array or CSR matrix of shape (n, n_features), optional
        Rows like those to come, that the head was not trained on. No labels are needed. 99% takes
        at least 399 rows, and thousands give a faster plan. With too few, the answers are exact.
    agreement : float in (0, 1], default 0.99
        The share of answers that must equal the head's, certified with 95% confidence. At 1.0
        every answer does, on any input.
    agreement_at : int
        Answers agree when their sets of this many best labels are equal.
    rank, shortlist : int, optional
        The numbers of pseudo-classifiers and of classes verified, clamped to what the head has.
        Give one and the rest of the plan is tuned; give both and there is no promise.
        ``shortlist=0`` skips verification.
    groups : array of shape (n,), optional
        Equal values mark rows that are not independent, such as one document's tokens.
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
    if isinstance(head, CompressedHead):
        head = head.head
    if not isinstance(head, LinearHead):
        raise TypeError(f"head must be a LinearHead, not {type(head).__name__}: see load_head.")
    check_request(agreement, agreement_at, rank, shortlist)
    k = min(int(agreement_at), head.n_classes)
    rank = None if rank is None else int(rank)
    shortlist = None if shortlist is None else min(int(shortlist), head.n_classes)
    if is_dask(X):
        X = Partitioned(X, head.n_features)  # only the rows that are drawn get fetched
    elif X is not None:
        X = check_rows(X, head.n_features)
        require_finite(X)
    if groups is not None:
        groups = np.asarray(groups)
        if X is None or groups.shape != X.shape[:1]:
            raise ValueError(f"groups needs one value for each row of X, not shape {groups.shape}.")
    rng = np.random.default_rng(random_state)

    promise = DEFAULT_AGREEMENT if agreement is None else float(agreement)
    split, shortage = _split(X, groups, promise, rng)
    n_given = (rank is not None) + (shortlist is not None)
    with blas_threads(n_jobs):
        if n_given == 2 or (n_given == 1 and agreement is None and (shortage or shortlist == 0)):
            shortlist = min(_UNTUNED_SHORTLIST, head.n_classes) if shortlist is None else shortlist
            return _as_given(head, X, groups, k, rank or _UNTUNED_RANK, shortlist, rng, n_jobs)
        if X is None:
            return finish(head, Outcome(Search(weights_of(head)), shortage), None, k, promise)
        rows = X[(split or Split.to_measure(X.shape[0], None, rng)).fit]
        tuner = Tuner(Builder(weights_of(head), rows, rng), k, n_jobs)
        if split is None:
            return finish(head, Outcome(tuner.exact, shortage), rows, k, promise)
        if shortlist is None:
            rungs = tuner.by_margin(X[split.tune], promise, len(split.certify), rank)
        else:
            rungs = tuner.by_rank(X[split.tune], shortlist)
        if rungs is None:
            outcome = Outcome(tuner.exact, "No screen is cheaper than the exact answer.")
        else:
            truth = tuner.truth(X[split.certify], None if groups is None else groups[split.certify])
            outcome = _cheapest_certified(rungs, truth, promise, tuner)
        return finish(head, outcome, rows, k, promise)


def check_request(agreement: Any, agreement_at: Any, rank: Any, shortlist: Any) -> None:
    check_count(agreement_at, "agreement_at")
    if rank is not None:
        check_count(rank, "rank")
    if shortlist is not None:
        check_count(shortlist, "shortlist", minimum=0)
    if agreement is None:
        return
    if not isinstance(agreement, Real) or not 0 < float(agreement) <= 1:
        raise ValueError(f"agreement must be in (0, 1], such as 0.99, not {agreement!r}.")
    if rank is not None and shortlist is not None:
        raise ValueError("rank and shortlist fix the plan, so agreement cannot be given with both.")
    if agreement == 1 and (rank is not None or shortlist is not None):
        raise ValueError("agreement=1.0 scans every feature, so it takes no rank or shortlist.")


def _split(
    X: Rows | None, groups: Array | None, agreement: float, rng: np.random.Generator
) -> tuple[Split | None, str]:
    """Return the rows' parts for tuning, or the reason that there can be none."""
    if X is None:
        return None, "There are no calibration rows to build a screen from."
    if agreement == 1:
        return None, ""
    percent = f"{agreement * 100:g}%"
    if X.shape[0] < (needed := rows_to_tune(agreement)):
        return None, f"Too few calibration rows: {percent} needs {needed:,}, not {X.shape[0]:,}."
    split = Split.to_tune(X.shape[0], agreement, groups, rng)
    if groups is not None and (
        len(np.unique(groups[split.certify])) < MIN_GROUPS or not len(split.tune)
    ):
        return None, f"Too few groups: {percent} needs about {2 * MIN_GROUPS} of similar size."
    return split, ""


def _cheapest_certified(rungs: Rungs, truth: Truth, agreement: float, tuner: Tuner) -> Outcome:
    passed = truth.certifier.certify(list(rungs), truth.misses, 1 - agreement)
    if not passed:
        reason = f"No screen could certify {agreement * 100:g}% on {len(truth.winners):,} rows."
        return Outcome(tuner.exact, reason)
    cheapest = min(passed, key=rungs.__getitem__)
    return Outcome(cheapest, "", truth, passed[cheapest])


def _as_given(
    head: LinearHead,
    X: Rows | None,
    groups: Array | None,
    k: int,
    rank: int,
    shortlist: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> CompressedHead:
    """Build the paper's plan, and measure it on a few rows that are kept out of it."""
    split = None if X is None else Split.to_measure(X.shape[0], groups, rng)
    rows = None if X is None or split is None else X[split.fit]
    builder = Builder(weights_of(head), rows, rng)
    low_rank = builder.low_rank(builder.factors(rank), rank)
    if X is None or split is None or not len(split.certify):
        return finish(head, Outcome(builder.shortlisted(low_rank, shortlist)), rows, k, None)

    tuner = Tuner(builder, k, n_jobs)
    search = tuner.with_shortlist(low_rank, shortlist)
    truth = tuner.truth(X[split.certify], None if groups is None else groups[split.certify])
    certificate = truth.certifier.measure(truth.misses(search))
    return finish(head, Outcome(search, "", truth, certificate), rows, k, None)
