"""Find the screen that is cheapest at one miss rate, under the margin rule."""

from dataclasses import replace

import numpy as np

from ..heads.plan import Plan
from ..heads.search import Search
from ..heads.stages import Route
from ..runtime.progress import track
from ..runtime.rows import is_sparse
from ..screens.builder import Builder
from ..screens.factorise import Factors
from ..screens.low_rank import Projected
from ..screens.routing import Buckets
from .margins import Ladder
from .prices import Calls, projection_price, scan_price
from .truth import Truth

RANKS = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_LOW_BIT_RANKS, _MIN_LOW_BIT_RANK = (160, 288, 416, 544), 96  # whole chunks after the fine part
# A higher rank and wider margins are taken where they cost this little, as cover against drift.
_FOR_RANK, _FOR_MARGINS, _WIDENINGS = 1.08, 1.12, (1.1, 1.15, 1.2, 1.25, 1.35, 1.5, 2.0)
PRICE_ROWS = 384
_SMALL_PROJECTION = 2**20  # weights
# Past this many classes, screens first compete on a sample of them.
_MAX_CLASSES, _SAMPLED_CLASSES = 2**18, 2**15


class Contest:
    """The cheapest screen so far, at the margins that give one miss rate."""

    def __init__(
        self,
        builder: Builder,
        truth: Truth,
        calls: Calls,
        miss_rate: float,
        headroom: float,
        budget: float,
    ) -> None:
        self.truth, self.sample, self.calls = truth, truth.X[:PRICE_ROWS], calls
        self.builder, self.miss_rate, self.headroom = builder, miss_rate, headroom
        self.best: Ladder | None = None
        self.best_price = self.budget = budget

    def hold(self, rank: int | None, exact: Search) -> None:
        """Enter the screens that may be cheapest, at this rank or at any."""
        builder, shape = self.builder, exact.shape
        worthwhile = [r for r in RANKS if r <= 0.7 * min(shape)] or list(RANKS[:1])
        if (sparse := builder.weights.by_class) is not None:
            # Such a head is so small and quick that a projection alone may outweigh it.
            largest = max(_SMALL_PROJECTION, 4 * sparse.nnz) / shape[1]
            worthwhile = [
                r
                for r in worthwhile
                if r <= largest and projection_price(builder.X, r) < self.budget / 2
            ]
        elif shape[0] > _MAX_CLASSES and (plan := self._best_on_a_sample(rank)):
            self._enter_only(plan)
            return
        if not (worthwhile := [rank] if rank else worthwhile):
            return
        may_pack = not is_sparse(builder.X) and worthwhile[-1] >= _MIN_LOW_BIT_RANK
        factors = builder.factors(rank or (_LOW_BIT_RANKS[-1] if may_pack else worthwhile[-1]))
        buckets = builder.buckets(factors)
        if buckets and not rank and exact.screen:
            self._enter(builder.routed(builder.full_width, buckets))

        ranks = {min(r, factors.rank) for r in worthwhile}
        previous = np.inf
        for r in track(sorted(ranks, reverse=True), "Tuning"):
            low_rank, lowest = builder.low_rank(factors, r), np.inf
            if buckets:
                lowest = self._enter_either_way(builder.routed(low_rank, buckets))
            if scan_price(shape[0], r) < self.best_price:
                lowest = min(lowest, self._enter_either_way(builder.flat(low_rank)))
            if lowest > max(previous, 1.5 * self.best_price):
                break  # from here on, candidates grow faster than the scan shrinks
            previous = lowest
        if not is_sparse(builder.X):
            self._enter_fewer_bits(factors, buckets)

    def insured_winner(self) -> Ladder | None:
        if (widest := self.best) is None:
            return None
        for widening in _WIDENINGS:
            wider = replace(widest, widening=widening)
            if self._price(wider) > _FOR_MARGINS * self.best_price:
                break
            widest = wider
        return widest

    def _best_on_a_sample(self, rank: int | None) -> Plan | None:
        """Return the plan that wins among the rows' own winners and some other classes."""
        others = self.builder.rng.permutation(self.builder.weights.n_classes)[:_SAMPLED_CLASSES]
        few = self.builder.of_some(np.union1d(self.truth.winners, others))
        exact = Search(few.weights) if is_sparse(few.X) else few.flat(few.full_width)
        truth = Truth.of(self.truth.X, self.calls.k, exact, self.truth.n_jobs)
        heat = Contest(few, truth, self.calls, self.miss_rate, self.headroom, np.inf)
        heat.hold(rank, exact)
        return heat.best.search.plan if heat.best and heat.best.search.plan.rank else None

    def _enter_only(self, plan: Plan) -> None:
        """With so many classes, a route is always worth a try."""
        builder, rank = self.builder, plan.rank or 0
        buckets = builder.buckets(factors := builder.factors(rank))
        if plan.bits == 8:
            tables: Projected = builder.low_rank(factors, rank)
        else:
            tables = builder.low_bit(factors, rank, plan.bits)
        if is_sparse(builder.X) and buckets:
            routed = builder.routed(tables, buckets)
        else:
            routed = builder.all_in_integers(tables, buckets)
        self._enter_either_way(routed)
        if routed.screen and scan_price(builder.weights.n_classes, rank) < self.best_price:
            self._enter_either_way(replace(routed, screen=routed.screen.without(Route)))

    def _enter_fewer_bits(self, factors: Factors, buckets: Buckets | None) -> None:
        """Challenge the best so far with an int8 projection, and then with 4 and 2 bits."""
        builder, plan = self.builder, self.best.search.plan if self.best else Plan("plain")
        buckets = None if self.best and plan.route_margin is None else buckets

        def enter(tables: Projected) -> float:
            return self._enter_either_way(builder.all_in_integers(tables, buckets))

        if plan.rank:
            enter(builder.low_rank(factors, plan.rank))
        ranks = sorted({min(r, factors.rank) for r in _LOW_BIT_RANKS}, reverse=True)
        for bits in track((4, 2), "Tuning"):
            previous = np.inf
            for r in (r for r in ranks if r >= _MIN_LOW_BIT_RANK):
                if (own := enter(builder.low_bit(factors, r, bits))) > previous:
                    break
                previous = own

    def _enter_either_way(self, search: Search) -> float:
        """Enter a screen with and without a coarse route. Return the lower price."""
        price, screen = self._enter_refined_or_not(search), search.screen
        if screen is None or len(routes := screen.all_of(Route)) < 2:
            return price
        # Small clusters of classes may lie so far apart that no larger bucket can be ruled out.
        if scan_price(len(routes[-1].table.scale), screen.scan.table.width) >= self.best_price:
            return price
        finer = replace(search, screen=screen.with_stages(*screen.stages[1:]))
        return min(price, self._enter_refined_or_not(finer))

    def _enter_refined_or_not(self, search: Search) -> float:
        if is_sparse(self.builder.X):
            return self._enter(search)
        refined = self._enter(self.builder.refined(search))
        if refined > 2 * self.best_price:
            return refined  # too many candidates, and they cost more yet unrefined
        return min(refined, self._enter(search))

    def _enter(self, search: Search) -> float:
        ladder = Ladder.of(search, self.truth, self.headroom)
        limit, ranks = self.best_price, (search.plan.rank, self.best and self.best.search.plan.rank)
        if ranks[0] and ranks[1] and ranks[0] != ranks[1]:  # whichever came first
            limit = min(limit * (_FOR_RANK if ranks[0] > ranks[1] else 1 / _FOR_RANK), self.budget)
        if (own := self._price(ladder)) < limit:
            self.best, self.best_price = ladder, own
        return own

    def _price(self, ladder: Ladder) -> float:
        return self.calls.price(ladder.at(self.miss_rate), self.sample)
