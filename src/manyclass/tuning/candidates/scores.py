"""Screens that estimate every class's score."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...index.screen.rounding import CHUNK
from ...index.screen.screen import Screen
from ...runtime.progress import track
from ..operating_points import Ladder, Margins, OperatingPoint, Trial
from ..policy import POLICY
from ..prices import projection_price, table_price
from ..rows.truth import Truth
from ..workbench import Workbench

_SMALL_PROJECTION = 2**20  # weights

Family = list[Callable[[], Screen]]  # screens of one kind, from the widest down


class Entry(NamedTuple):
    """A screen, at the margins that are likely to be certified."""

    price: float
    margins: Margins


def by_margin(bench: Workbench, trials: list[Trial], budget: float) -> Ladder:
    """Return the ladder of the cheapest screen under the margin rule, if any is under budget."""
    X, best = trials[0].truth.X, None

    def entry(screen: Screen) -> Entry:
        margins = Margins(bench.plain.with_screen(screen), trials, bench.chance)
        return Entry(bench.price(margins.at(), X), margins)

    candidates = [(kind, b) for kind, family in enumerate(_families(bench, budget)) for b in family]
    last_prices, spent = dict[int, float](), set[int]()
    for kind, build in track(candidates, "Tuning"):
        if kind in spent:
            continue
        lowest = best.price if best else budget
        found = _cheapest_variant(bench, build(), entry, lowest)
        if found.price > last_prices.get(kind, np.inf):
            spent.add(kind)  # from here on, the classes to check grow faster than the scan shrinks
        last_prices[kind] = found.price
        if found.price < lowest:
            best = found
    if best is None:
        return Ladder([])
    distinct = {index.plan: index for index in best.margins.indexes(bench.request.promise)}
    points = (OperatingPoint(index, bench.price(index, X)) for index in distinct.values())
    dearest = min(budget, POLICY.max_price_ratio * best.price)
    return Ladder([point for point in points if point.price < dearest], best.price)


def by_rank(bench: Workbench, truth: Truth, shortlist: int) -> Ladder:
    """Return this shortlist at every rank."""
    factors = bench.builder.factors(POLICY.ranks[0])
    ranks = dict.fromkeys(min(rank, factors.rank) for rank in POLICY.ranks)
    screens = (bench.builder.projected(factors, rank) for rank in ranks)
    return Ladder([bench.with_shortlist(screen, shortlist, truth.X) for screen in screens])


def _families(bench: Workbench, budget: float) -> list[Family]:
    """The search space: signs where the head allows them, and low ranks."""
    builder, ranks = bench.builder, _ranks(bench, budget)
    has_signs = builder.has_signs and not bench.request.rank
    if not (ranks or has_signs):
        return []
    factors = builder.factors(ranks[0]) if ranks else None
    buckets, families = builder.buckets(None if has_signs else factors), list[Family]()
    if has_signs:
        most = builder.any_row.n_dimensions // CHUNK
        widths = sorted({CHUNK * round(most * share) or CHUNK for share in POLICY.sign_shares})
        families.append([partial(builder.in_signs, n, bench.chance, buckets) for n in widths[::-1]])
    if factors:
        ranks = list(dict.fromkeys(min(rank, factors.rank) for rank in ranks))
        is_sketched = builder.has_dense_rows and not bench.request.rank
        for in_int8 in (True, False) if builder.has_dense_rows else (False,):
            design = buckets, in_int8, is_sketched
            families.append([partial(builder.projected, factors, r, *design) for r in ranks])
    if buckets and bench.exact.screen and not (has_signs or bench.request.rank):
        families.append([lambda: buckets.route(builder.full_width.screen(buckets.order))])
    return families


def _ranks(bench: Workbench, budget: float) -> list[int]:
    """Highest first."""
    builder, shape = bench.builder, bench.plain.shape
    if bench.request.rank:
        return [bench.request.rank]
    ranks = [r for r in POLICY.ranks if r <= POLICY.max_rank_share * min(shape)]
    ranks = ranks or [POLICY.ranks[-1]]
    if (sparse := builder.weights.by_class) is not None:
        # Such a head is so small and quick that a projection alone may outweigh it.
        largest = max(_SMALL_PROJECTION, 4 * sparse.nnz) / shape[1]
        return [r for r in ranks if r <= largest and projection_price(builder.X, r) < budget / 2]
    if builder.has_signs:  # which are the cheaper from one chunk on
        ranks = [r for r in ranks if r < CHUNK]
        return ranks if builder.basis.share_beyond(ranks[0]) < POLICY.max_left_out else []
    return ranks


def _cheapest_variant(
    bench: Workbench, screen: Screen, entry: Callable[[Screen], Entry], budget: float
) -> Entry:
    """With each number of routes, since clusters may lie too far apart for large buckets."""
    is_projected = screen.scan.encoder.rank is not None

    def entries() -> Iterator[Entry]:
        lowest = budget
        for first in range(len(screen.routes) + is_projected):
            routes = screen.routes[first:]
            n_scanned = len(routes[0].table.scale) if routes else len(screen.order)
            if not first or table_price(n_scanned, screen.scan.table) < lowest:
                fewer = replace(screen, routes=routes)
                for variant in bench.refined_or_not(fewer) if is_projected else [fewer]:
                    yield (found := entry(variant))
                    lowest = min(lowest, found.price)

    return min(entries(), key=lambda found: found.price)
