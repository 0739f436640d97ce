"""Screens that estimate every class's score, under margins that are fitted to the rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...index.screen.screen import Screen
from ...runtime.progress import track
from ...screens.builder import LowRank
from ..context import TuningContext
from ..operating_points import Margins, OperatingPoint, OperatingPoints
from ..policy import POLICY
from ..prices import projection_price, table_price
from ..rows.truth import Truth

_SMALL_PROJECTION = 2**20  # weights

Family = list[LowRank]  # designs of one kind, from the widest down


class Entry(NamedTuple):
    """A screen, at the margins that are likely to be certified."""

    price: float
    margins: Margins


def by_margin(
    context: TuningContext, truth: Truth, miss_rate: float, budget: float
) -> OperatingPoints:
    """Return the ladder of the cheapest screen under the margin rule, if any is under budget."""
    builder, families, best = context.builder, search_space(context, budget), None
    if not families:
        return OperatingPoints([])
    factors = builder.factors(max(family[0].rank for family in families))
    buckets = builder.buckets(factors)

    def entry_for(design: LowRank, lowest: float) -> Entry:
        screens = _variants(context, builder.projected(factors, design, buckets), lowest)
        margins = (Margins(context.plain.with_screen(s), truth, miss_rate) for s in screens)
        return min(
            (Entry(context.price(m.at(), truth.X), m) for m in margins), key=lambda e: e.price
        )

    for family in track(families, "Tuning"):
        last_price = np.inf
        for design in _within(family, factors.rank):
            found = entry_for(design, lowest := best.price if best else budget)
            best = found if found.price < lowest else best
            if found.price > last_price:
                break  # from here on, the classes to check grow faster than the scan shrinks
            last_price = found.price
    if best is None:
        return OperatingPoints([])
    distinct = {index.plan: index for index in best.margins.indexes(context.request.promise)}
    points = (OperatingPoint(index, context.price(index, truth.X)) for index in distinct.values())
    dearest = min(budget, POLICY.max_price_ratio * best.price)
    return OperatingPoints([point for point in points if point.price < dearest], best.price)


def by_rank(context: TuningContext, truth: Truth, shortlist: int) -> OperatingPoints:
    """Return this shortlist at every rank."""
    factors = context.builder.factors(POLICY.ranks[0])
    designs = _within([LowRank(rank) for rank in POLICY.ranks], factors.rank)
    screens = (context.builder.projected(factors, design) for design in designs)
    return OperatingPoints(
        [context.with_shortlist(screen, shortlist, truth.X) for screen in screens]
    )


def search_space(context: TuningContext, budget: float) -> list[Family]:
    """Sparse rows are projected in float32, and have no use for a table in fewer bits."""
    builder, ranks = context.builder, _ranks(context, budget)
    if not ranks or not builder.has_dense_rows:
        return [[LowRank(rank) for rank in ranks]] if ranks else []
    packed = (
        [] if context.request.rank or ranks[0] < POLICY.min_packed_rank else POLICY.packed_ranks
    )
    ranks = [rank for rank in ranks if not packed or rank <= POLICY.min_packed_rank]
    return [
        *([LowRank(rank, bits, "int8") for rank in widths] for bits, widths in packed),
        [LowRank(rank, projection="int8") for rank in ranks],
        *([] if packed else [[LowRank(rank) for rank in ranks]]),
    ]


def _within(family: Family, most: int) -> Family:
    """A head may have fewer factors than a design asks for."""
    designs = dict.fromkeys(replace(design, rank=min(design.rank, most)) for design in family)
    return [d for d in designs if d.bits == 8 or d.rank > POLICY.min_packed_rank]


def _ranks(context: TuningContext, budget: float) -> list[int]:
    """Highest first."""
    builder, shape = context.builder, context.plain.shape
    if context.request.rank:
        return [context.request.rank]
    ranks = [r for r in POLICY.ranks if r <= POLICY.max_rank_share * min(shape)]
    ranks = ranks or [POLICY.ranks[-1]]
    if (sparse := builder.weights.by_class) is not None:
        # Such a head is so small and quick that a projection alone may outweigh it.
        largest = max(_SMALL_PROJECTION, 4 * sparse.nnz) / shape[1]
        return [r for r in ranks if r <= largest and projection_price(builder.X, r) < budget / 2]
    return ranks


def _variants(context: TuningContext, screen: Screen, budget: float) -> Iterator[Screen]:
    """With each number of routes, since clusters may lie too far apart for large buckets."""
    for first in range(len(screen.routes) + 1):
        routes = screen.routes[first:]
        n_scanned = len(routes[0].table.scale) if routes else len(screen.order)
        if not first or table_price(n_scanned, screen.scan.table) < budget:
            yield from context.refined_or_not(replace(screen, routes=routes))
