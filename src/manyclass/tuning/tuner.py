"""Choose a screen by its price, and lay out its plans from safest to fastest.

All of this is settled on the tuning rows, before certification sees a row of its own.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..heads.search import Search
from ..runtime.progress import track
from ..runtime.rows import Array, Rows, is_sparse
from ..screens.builder import Builder
from ..screens.factorise import Factors
from ..screens.low_rank import LowRank, Projected
from ..screens.ranking.tables import RankingTables
from ..screens.routing import Buckets
from .certifier import passable_miss_rate
from .margins import Ladder, headroom_for
from .prices import Calls, scan_price
from .request import Request
from .rungs import Rung
from .truth import Truth

RANKS = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_LOW_BIT_RANKS, _MIN_LOW_BIT_RANK = (160, 288, 416, 544), 96  # whole chunks after the fine part
# Miss rates to try, as shares of the highest that can pass.
_RUNGS = (1 / 256, 1 / 32, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_LIKELY_RUNG = 3 / 4
# Many a miss costs no accuracy, since the head was wrong too.
_LENIENT_RUNGS = (*_RUNGS, 2.0, 4.0, 8.0)
# A higher rank and wider margins are taken where they cost this little, as cover against drift.
_INSURANCE, _WIDENINGS = 1.06, (1.1, 1.2, 1.35, 1.5, 2.0)
_PRICE_ROWS, _ROUGH_PRICE_ROWS = 384, 32


class Tuner:
    def __init__(self, builder: Builder, calls: Calls, n_jobs: int | None) -> None:
        self.builder, self.calls, self.k, self.n_jobs = builder, calls, calls.k, n_jobs
        self.plain = Search(builder.weights)
        # Screens verify in float32, and a float64 head may depend on its last digits.
        self._loses_digits = builder.weights is not builder.weights.in_float32

    @cached_property
    def exact(self) -> Search:
        """The cheaper of the two plans that always give the head's answer."""
        X, plain_price = self.builder.X, self._rough_price(self.plain)
        if is_sparse(X) or scan_price(*self.plain.shape) >= plain_price:
            return self.plain
        scan = self.builder.flat(self.builder.full_width)
        if self._rough_price(scan) >= plain_price:
            return self.plain
        return self.plain if self._loses_digits and self.truth(X).misses(scan).any() else scan

    def truth(self, X: Rows, groups: Array | None = None) -> Truth:
        exact = self.plain if self._loses_digits else self.exact
        return Truth.of(X, self.k, exact, self.n_jobs, groups)

    def with_shortlist(self, low_rank: LowRank | RankingTables, shortlist: int) -> Search:
        search = self.builder.shortlisted(low_rank, shortlist)
        if is_sparse(self.builder.X) or shortlist < 2 * self.k + 2:
            return search
        return min(search, self.builder.refined(search), key=self._rough_price)

    def budget(self, X: Rows) -> float:
        return self._price(self.exact, X)

    def by_rank(self, truth: Truth, shortlist: int) -> list[Rung]:
        """Return this shortlist at every rank, safest first."""
        factors = self.builder.factors(RANKS[-1])
        ranks = sorted({min(rank, factors.rank) for rank in RANKS}, reverse=True)
        tables = (self.builder.low_rank(factors, rank) for rank in ranks)
        return self._rungs((self.with_shortlist(t, shortlist) for t in tables), truth, np.inf)

    def by_margin(self, truth: Truth, request: Request, n_tests: int, budget: float) -> list[Rung]:
        """Return the cheapest screen at margins that `n_tests` rows may certify, safest first."""
        miss_rate, headroom = passable_miss_rate(request.kept, n_tests), headroom_for(request.kept)
        contest = _Contest(truth, self.calls, miss_rate * _LIKELY_RUNG, headroom, budget)
        self._enter_screens(contest, request.rank)
        if (ladder := contest.insured_winner()) is None:
            return []
        shares = _LENIENT_RUNGS if request.on_accuracy else _RUNGS
        return self._rungs(
            (ladder.at(min(miss_rate * share, 0.99)) for share in shares), truth, budget
        )

    def _enter_screens(self, contest: "_Contest", rank: int | None) -> None:
        builder, shape = self.builder, self.plain.shape
        worthwhile = [r for r in RANKS if r <= 0.7 * min(shape)] or RANKS[:1]
        may_pack = not is_sparse(builder.X) and worthwhile[-1] >= _MIN_LOW_BIT_RANK
        factors = builder.factors(rank or (_LOW_BIT_RANKS[-1] if may_pack else worthwhile[-1]))
        buckets = builder.buckets(factors)
        if buckets and not rank and self.exact.screen:
            contest.enter(builder.routed(builder.full_width, buckets))

        ranks = {min(r, factors.rank) for r in ([rank] if rank else worthwhile)}
        previous = np.inf
        for r in track(sorted(ranks, reverse=True), "Tuning"):
            low_rank, lowest = builder.low_rank(factors, r), np.inf
            if buckets:
                lowest = self._enter_either_way(contest, builder.routed(low_rank, buckets))
            if scan_price(shape[0], r) < contest.best_price:
                lowest = min(lowest, self._enter_either_way(contest, builder.flat(low_rank)))
            if lowest > max(previous, 1.5 * contest.best_price):
                break  # from here on, candidates grow faster than the scan shrinks
            previous = lowest
        if not is_sparse(builder.X):
            self._enter_fewer_bits(contest, factors, buckets)

    def _enter_fewer_bits(
        self, contest: "_Contest", factors: Factors, buckets: Buckets | None
    ) -> None:
        """Challenge the best so far with an int8 projection, and then with 4 and 2 bits."""
        builder, plan = self.builder, (contest.best.search if contest.best else self.exact).plan
        buckets = None if contest.best and plan.route_margin is None else buckets

        def enter(tables: Projected) -> float:
            return self._enter_either_way(contest, builder.all_in_integers(tables, buckets))

        if plan.rank:
            enter(builder.low_rank(factors, plan.rank))
        lowest = min(plan.rank or factors.rank, factors.rank)
        ranks = {min(r, factors.rank) for r in _LOW_BIT_RANKS}
        for bits in track((4, 2), "Tuning"):
            previous = 1.5 * contest.best_price
            for r in sorted(r for r in ranks if r >= max(lowest, _MIN_LOW_BIT_RANK)):
                if (own := enter(builder.low_bit(factors, r, bits))) > previous:
                    break
                previous = own

    def _enter_either_way(self, contest: "_Contest", search: Search) -> float:
        """Enter a screen with and without refinement. Return the lower price."""
        if is_sparse(self.builder.X):
            return contest.enter(search)
        refined = contest.enter(self.builder.refined(search))
        if refined > 2 * contest.best_price:
            return refined  # too many candidates, and they cost more yet unrefined
        return min(refined, contest.enter(search))

    def _rungs(self, searches: Iterable[Search], truth: Truth, budget: float) -> list[Rung]:
        distinct = {search.plan: search for search in searches}.values()
        return [Rung(s, own) for s in distinct if (own := self._price(s, truth.X)) < budget]

    def _price(self, search: Search, X: Rows) -> float:
        return self.calls.price(search, X[:_PRICE_ROWS])

    def _rough_price(self, search: Search) -> float:
        return self._price(search, self.builder.X[:_ROUGH_PRICE_ROWS])


class _Contest:
    """The cheapest screen so far, at the margins that give one miss rate."""

    def __init__(
        self, truth: Truth, calls: Calls, miss_rate: float, headroom: float, budget: float
    ) -> None:
        self.truth, self.sample, self.calls = truth, truth.X[:_PRICE_ROWS], calls
        self.miss_rate, self.headroom = miss_rate, headroom
        self.best: Ladder | None = None
        self.best_price = self.budget = budget

    def enter(self, search: Search) -> float:
        ladder = Ladder.of(search, self.truth, self.headroom)
        is_safer = self.best and (search.plan.rank or 0) > (self.best.search.plan.rank or np.inf)
        limit = min(_INSURANCE * self.best_price, self.budget) if is_safer else self.best_price
        if (own := self._price(ladder)) < limit:
            self.best, self.best_price = ladder, own
        return own

    def insured_winner(self) -> Ladder | None:
        if (widest := self.best) is None:
            return None
        for widening in _WIDENINGS:
            wider = replace(widest, widening=widening)
            if self._price(wider) > _INSURANCE * self.best_price:
                break
            widest = wider
        return widest

    def _price(self, ladder: Ladder) -> float:
        return self.calls.price(ladder.at(self.miss_rate), self.sample)
