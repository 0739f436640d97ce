"""Choose a plan of fixed shapes, and certify it on rows of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product, starmap
from typing import Any, NamedTuple

import numpy as np

from ..heads.compressed import CompressedHead, search_of, weights_of
from ..heads.linear import LinearHead
from ..heads.plan import Plan
from ..heads.report import Report
from ..heads.search import Search
from ..heads.stages import nbytes
from ..heads.weights import Weights
from ..runtime.progress import track
from ..runtime.rows import Array
from ..screens.factorise import factorise
from ..screens.fixed import RANK_STEP, FixedScreen
from .certifier import passable_miss_rate
from .measure import agreement_figures
from .request import Request, Sample
from .split import split_to_tune, without_repeats
from .truth import Truth

_RANKS = (64, 128, 256, 384, 512, 768, 1024, 1536, 2048)
_SHORTLISTS = (16, 32, 64, 128, 256)
# Of the misses that could pass. A fixed shortlist does not grow for unusual rows, so on other
# documents than those of the calibration rows it misses some five times as often.
_LIKELY_SHARE = 1 / 8
_RANGE_ROWS = 4096


class Shape(NamedTuple):
    rank: int
    shortlist: int


def fixed_plan(
    exact: Search,
    rows: Sample | None,
    request: Request,
    find: Callable[[FixedScreen, Array, int], Array],
    price: Callable[[Shape], float],
    rng: np.random.Generator,
    sizes_rows: bool = True,
) -> tuple[FixedScreen | None, Report]:
    """Return the cheapest screen that keeps the agreement asked for, if any does, and its report.

    `find` gives rows' k best classes through a screen, wherever that is to run, and `price` is
    the share of plain scoring's time that a shape takes there.
    """
    weights, k = exact.weights.in_float32, request.agreement_at
    rows, n_repeats = (None, 0) if rows is None else without_repeats(rows, weights, request, rng)

    def report(screen: FixedScreen | None, **figures: Any) -> tuple[FixedScreen | None, Report]:
        plan = screen.plan if screen else Plan("plain")
        figures = {"agreement": 1.0, "agreement_bound": 1.0, "n_repeats": n_repeats} | figures
        return screen, Report(plan, request.kept, k, weights.nbytes, nbytes(screen), **figures)

    if weights.n_competing < weights.n_classes:
        return report(None, note="A plan of fixed shapes cannot bar classes.")
    split, shortage = split_to_tune(rows, request, rng)
    if split is None or rows is None:
        return report(None, note=shortage)
    ranks = [rank for rank in _RANKS if rank < min(weights.shape) + RANK_STEP]
    shapes = sorted(starmap(Shape, product(ranks, _SHORTLISTS)), key=price)
    if not (shapes := [shape for shape in shapes if price(shape) < 1 and shape.shortlist >= k]):
        return report(None, note="No screen is cheaper than the exact answer.")
    fit = rows[split.fit].X
    factors = factorise(weights, fit, max(shapes).rank, rng)

    @cache
    def at_rank(rank: int) -> FixedScreen:
        return FixedScreen.of(weights, factors, fit[:_RANGE_ROWS], rank, _SHORTLISTS[0], sizes_rows)

    def screen(shape: Shape) -> FixedScreen:
        return replace(at_rank(shape.rank), shortlist=shape.shortlist)

    def misses(shape: Shape, truth: Truth) -> Array:
        return truth.differs(find(screen(shape), truth.X, k))

    tuning, unseen = (
        Truth.of(part.X, k, exact, -1, part.groups)
        for part in (rows[split.tune], rows[split.certify])
    )
    rate = _LIKELY_SHARE * passable_miss_rate(request.kept, len(split.certify))
    likely = (shape for shape in track(shapes, "Tuning") if misses(shape, tuning).mean() <= rate)
    ladder = _ladder_to(next(likely, max(shapes)), shapes)
    passed = unseen.certifier.certify(ladder, lambda s: misses(s, unseen), 1 - request.kept)
    if not passed:
        return report(None, note=f"No screen could certify {request} on {len(unseen.X):,} rows.")
    return report(screen(passed[-1]), **agreement_figures(unseen, misses(passed[-1], unseen)))


def portable_plan(
    head: LinearHead | CompressedHead, rows: Sample | None, k: int, price: Callable[[Shape], float]
) -> tuple[FixedScreen | None, Report]:
    """The same for a graph that will run elsewhere, at the head's own promise or else the usual."""
    weights, own = weights_of(head).in_float32, getattr(head, "report", None)
    if weights.by_class is not None:  # a graph gathers dense rows
        weights = Weights.of(weights.to_array(), weights.bias).in_float32
    request = Request(own and (own.promise or own.promise_before_edits), k)

    def find(screen: FixedScreen, X: Array, k: int) -> Array:
        return screen.best(weights, X, k)[0]

    screen, report = fixed_plan(
        Search(weights_of(head)) if rows is None else search_of(head).exact,
        rows,
        request,
        find,
        price,
        np.random.default_rng(0),
        sizes_rows=False,
    )
    if own and own.score_error is not None:
        report = replace(report, note=f"{report.note} Agreement is with the int8 weights.".strip())
    return screen, report


def _ladder_to(last: Shape, shapes: list[Shape]) -> list[Shape]:
    """Safest first: the next rank, and then ever shorter shortlists."""
    longer = [s for s in shapes if s.rank == last.rank and s >= last]
    higher = sorted(
        s for s in shapes if s.rank > last.rank and s.shortlist == max(longer).shortlist
    )
    return higher[:1] + sorted(longer, reverse=True)
