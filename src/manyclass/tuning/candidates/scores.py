"""Screens that estimate every class's score."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...index.screen.screen import Screen
from ...runtime.progress import track
from ..operating_points import Ladder, Margins, OperatingPoint
from ..policy import POLICY
from ..prices import projection_price, scan_price
from ..rows.truth import Truth
from ..workbench import Workbench

_SMALL_PROJECTION = 2**20  # weights
_MIN_LOW_BIT_RANK = 96


class Design(NamedTuple):
    """What sets a screen apart before it is built."""

    rank: int | None  # None for all features
    bits: int = 8
    int8_projection: bool = False


class Entry(NamedTuple):
    """A screen, at the margins that are likely to be certified."""

    price: float
    design: Design
    margins: Margins


def by_margin(bench: Workbench, truth: Truth, n_tests: int, budget: float) -> Ladder:
    """Return the ladder of the cheapest screen under the margin rule, if any is under budget."""
    families = _families(bench, budget)
    if bench.plain.shape[0] > POLICY.max_compared_classes and bench.plain.weights.by_class is None:
        families = _best_on_a_sample(bench, truth, n_tests, families)
    if (best := _cheapest(bench, truth, n_tests, families, budget)) is None:
        return Ladder([])
    distinct = {index.plan: index for index in best.margins.indexes(bench.request.promise)}
    points = (OperatingPoint(index, bench.price(index, truth.X)) for index in distinct.values())
    dearest = min(budget, POLICY.max_price_ratio * best.price)
    return Ladder([point for point in points if point.price < dearest], best.price)


def by_rank(bench: Workbench, truth: Truth, shortlist: int) -> Ladder:
    """Return this shortlist at every rank."""
    factors = bench.builder.factors(POLICY.ranks[0])
    ranks = dict.fromkeys(min(rank, factors.rank) for rank in POLICY.ranks)
    screens = (bench.builder.projected(factors, rank) for rank in ranks)
    return Ladder([bench.with_shortlist(screen, shortlist, truth.X) for screen in screens])


def _families(bench: Workbench, budget: float) -> list[list[Design]]:
    """The search space. Within a family, the highest rank comes first."""
    shape, asked, X = bench.plain.shape, bench.request.rank, bench.builder.X
    ranks = [r for r in POLICY.ranks if r <= POLICY.max_rank_share * min(shape)]
    ranks = ranks or [POLICY.ranks[-1]]
    if (sparse := bench.plain.weights.by_class) is not None:
        # Such a head is so small and quick that a projection alone may outweigh it.
        largest = max(_SMALL_PROJECTION, 4 * sparse.nnz) / shape[1]
        ranks = [r for r in ranks if r <= largest and projection_price(X, r) < budget / 2]
    ranks = [asked] if asked else ranks
    families = [[Design(rank) for rank in ranks]]
    if bench.builder.has_dense_rows and ranks:
        low_bit_ranks = (ranks if asked else POLICY.low_bit_ranks) * (ranks[0] >= _MIN_LOW_BIT_RANK)
        families = [[Design(rank, bits, True) for rank in low_bit_ranks] for bits in (2, 4)]
        families += [[Design(rank, 8, in_int8) for rank in ranks] for in_int8 in (True, False)]
    if bench.exact.screen and not asked:
        families.append([Design(None)])
    return [family for family in families if family]


def _cheapest(
    bench: Workbench, truth: Truth, n_tests: int, families: list[list[Design]], budget: float
) -> Entry | None:
    if not families:
        return None
    builder, best = bench.builder, None
    factors = builder.factors(max(family[0].rank or POLICY.ranks[-1] for family in families))
    buckets = builder.buckets(factors)
    # Rounded weights take half of the misses.
    agreement = 1 - bench.request.promise.limit / (2 if bench.request.precision else 1)

    def entries(design: Design) -> Iterator[Entry]:
        if design.rank:
            screen = builder.projected(
                factors, design.rank, design.bits, buckets, design.int8_projection
            )
        elif buckets:
            screen = buckets.route(builder.full_width.screen(buckets.order))
        else:
            return
        for variant in _variants(bench, screen, budget):
            margins = Margins(bench.plain.with_screen(variant), truth, agreement, n_tests)
            yield Entry(bench.price(margins.at(), truth.X), design, margins)

    families = [f for f in families if f[0].bits == 8 or factors.rank >= _MIN_LOW_BIT_RANK]
    for family in track(families, "Tuning"):
        previous = np.inf
        for design in dict.fromkeys(
            s._replace(rank=s.rank and min(s.rank, factors.rank)) for s in family
        ):
            entry = min(entries(design), key=lambda entry: entry.price, default=None)
            if entry is None or entry.price > previous:
                break  # from here on, the classes to check grow faster than the scan shrinks
            previous = entry.price
            if entry.price < budget:
                best, budget = entry, entry.price
    return best


def _variants(bench: Workbench, screen: Screen, budget: float) -> Iterator[Screen]:
    """With each number of routes, since clusters may lie too far apart for large buckets."""
    is_projected = screen.scan.encoder.rank is not None
    for first in range(len(screen.routes) + is_projected):
        routes = screen.routes[first:]
        n_scanned = len(routes[0].table.scale) if routes else len(screen.order)
        if not first or scan_price(n_scanned, screen.scan.table.width) < budget:
            fewer = replace(screen, routes=routes)
            yield from bench.refined_or_not(fewer) if is_projected else [fewer]


def _best_on_a_sample(
    bench: Workbench, truth: Truth, n_tests: int, families: list[list[Design]]
) -> list[list[Design]]:
    """Keep the design that is cheapest among the rows' winners and some other classes."""
    others = bench.builder.rng.permutation(bench.plain.shape[0])[: POLICY.sampled_classes]
    builder = bench.builder.of_some(np.union1d(truth.winners, others))
    few = Workbench(builder.weights, builder, bench.request)
    best = _cheapest(few, few.truth(truth.rows), n_tests, families, np.inf)
    return [[best.design]] if best else families
