"""Screens of fixed shapes, for graphs and GPUs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from ...index.best import Best
from ...index.plan import Plan
from ...runtime.progress import track
from ...runtime.rows import Array
from ...screens.fixed import RANK_STEP, FixedScreen
from ..context import TuningContext
from ..operating_points import OperatingPoint, OperatingPoints
from ..policy import POLICY
from ..rows.truth import Truth

_RANGE_ROWS = 4096


class Shape(NamedTuple):
    """All that sets a fixed plan's time."""

    rank: int
    shortlist: int


@dataclass(frozen=True, eq=False)
class Runtime:
    """Where a plan of fixed shapes is to run."""

    find: Callable[[FixedScreen, Array, int], Array]  # rows' k best classes through a screen
    price: Callable[[Shape], float]  # as a share of plain scoring's
    sizes_rows: bool = True  # as in `FixedScreen`


@dataclass(frozen=True, eq=False)
class FixedIndex:
    """What the certifier needs of a screen in its runtime."""

    screen: FixedScreen
    runtime: Runtime

    @property
    def plan(self) -> Plan:
        return self.screen.plan

    def best(self, X: Array, k: int, n_jobs: int | None) -> Best:
        return self.runtime.find(self.screen, X, k), np.empty(0)


def by_shape(
    context: TuningContext, truth: Truth, miss_rate: float, runtime: Runtime
) -> OperatingPoints:
    """Return the cheapest shape that is likely to pass, after some safer ones.

    A fixed shortlist cannot grow for a row that lies where a low rank leaves off. So every
    direction is kept, unless a measured plan was asked for.
    """
    builder = context.builder
    if runtime.price(Shape(RANK_STEP, POLICY.fixed_shortlists[0])) >= 1:
        return OperatingPoints([])
    factors = builder.factors(min(*context.plain.shape, POLICY.fixed_ranks[-1] + 1))
    full = factors.rank + -factors.rank % RANK_STEP
    lower = [] if context.request.wants_proof else [r for r in POLICY.fixed_ranks if r < full]
    ranks = [*lower, full] if full <= POLICY.fixed_ranks[-1] else lower
    prices = {s: runtime.price(s) for s in starmap(Shape, product(ranks, POLICY.fixed_shortlists))}
    cheapest_first = sorted(prices, key=prices.__getitem__)
    shapes = [s for s in cheapest_first if prices[s] < 1 and s.shortlist >= context.k]
    if not shapes:
        return OperatingPoints([])

    @cache
    def at_rank(rank: int) -> FixedScreen:
        X = builder.X[:_RANGE_ROWS]
        return FixedScreen.of(builder.weights, factors, X, rank, 0, runtime.sizes_rows)

    def point(shape: Shape) -> OperatingPoint:
        screen = replace(at_rank(shape.rank), shortlist=shape.shortlist)
        return OperatingPoint(FixedIndex(screen, runtime), prices[shape])

    def passes(shape: Shape) -> bool:
        return bool(truth.misses(point(shape).index).mean() <= miss_rate)

    likely = filter(passes, track(shapes, "Tuning"))
    last = next(likely, max(shapes))
    longer = sorted((s for s in shapes if s.rank == last.rank and s >= last), reverse=True)
    higher = sorted(s for s in shapes if s.rank > last.rank and s.shortlist == longer[0].shortlist)
    return OperatingPoints(list(map(point, higher[:1] + longer)), prices[last])
