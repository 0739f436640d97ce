"""Lay out a screen's plans from safest to fastest, with their prices.

All of this is settled on the tuning rows, before certification sees a row of its own.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

import numpy as np

from ..heads.search import Search
from ..runtime.rows import Array, Rows, is_sparse
from ..screens.builder import Builder
from ..screens.low_rank import LowRank
from ..screens.ranking.tables import RankingTables
from .certifier import passable_miss_rate
from .contest import PRICE_ROWS, RANKS, Contest
from .margins import headroom_for
from .prices import Calls, scan_price
from .request import Request
from .rungs import Rung
from .truth import Truth

# Miss rates to try, as shares of the highest that can pass.
_RUNGS = (1 / 256, 1 / 32, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_LIKELY_RUNG = 3 / 4
# Many a miss costs no accuracy, since the head was wrong too.
_LENIENT_RUNGS = (*_RUNGS, 2.0, 4.0, 8.0)
# A winner's need is to reach its best rival's score. Where that rival is its near twin, and so is
# missed with it, far narrower margins do. These are added while real misses stay rare.
_BOLDER_RUNGS = (1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_MIN_RUNGS, _DEAREST = 5, 4
_ROUGH_PRICE_ROWS = 32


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

    def fastest_exact(self) -> Search:
        """Where the exact answer is the plan, a scan in 4 bits may be worth its building."""
        if self.exact.screen is None:
            return self.exact
        return min(self.exact, self.builder.exact_in_four_bits(), key=self._rough_price)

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
        miss_rate /= 2 if request.precision else 1  # the rounded weights take the other half
        contest = Contest(
            self.builder, truth, self.calls, miss_rate * _LIKELY_RUNG, headroom, budget
        )
        contest.hold(request.rank, self.exact)
        if (ladder := contest.insured_winner()) is None:
            return []
        shares = _LENIENT_RUNGS if request.on_accuracy else _RUNGS
        searches = [ladder.at(min(miss_rate * share, 0.99)) for share in shares]
        if not request.on_accuracy:
            bolder = (ladder.at(min(miss_rate * share, 0.99)) for share in _BOLDER_RUNGS)
            searches += takewhile(lambda own: truth.misses(own).mean() < miss_rate / 3, bolder)
        rungs = self._rungs(searches, truth, budget)
        # The dearest rungs take the longest to test, and hardly ever decide.
        while len(rungs) > _MIN_RUNGS and rungs[0].price > _DEAREST * contest.best_price:
            del rungs[0]
        return rungs

    def _rungs(self, searches: Iterable[Search], truth: Truth, budget: float) -> list[Rung]:
        distinct = {search.plan: search for search in searches}.values()
        return [Rung(s, own) for s in distinct if (own := self._price(s, truth.X)) < budget]

    def _price(self, search: Search, X: Rows) -> float:
        return self.calls.price(search, X[:PRICE_ROWS])

    def _rough_price(self, search: Search) -> float:
        return self._price(search, self.builder.X[:_ROUGH_PRICE_ROWS])
