"""Choose the cheapest plan that keeps an agreement, and certify it on rows of its own.

A screen and its margins are chosen on the tuning rows. That fixes a ladder of plans from safest
to fastest. The certification rows test them in that order and stop at the first failure, so all
that pass share one 95% guarantee.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..blocks import track
from ..head import LinearHead
from ..rows import Array, Rows, is_sparse
from . import routing
from .certify import Split, agreement_bound, passable_miss_rate
from .cost import cost, plain_cost, scan_cost
from .factorise import factorise
from .margins import Ladder, Truth, headroom_for
from .screen import FullWidth, LowRank, Screen
from .search import Plan, Search

RANKS = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
# Miss rates to try, as shares of the highest that can pass.
_RUNGS = (1 / 256, 1 / 32, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_LIKELY_RUNG = 3 / 4
# Margins widen further while that costs this little: it is cheap cover against drift.
_INSURANCE, _WIDENINGS = 1.06, (1.1, 1.2, 1.35, 1.5, 2.0)
_COST_ROWS = 384


@dataclass(frozen=True, eq=False)
class Outcome:
    """A search, and what it did on rows that had no part in building it."""

    search: Search
    note: str = ""
    truth: Truth | None = None
    same: Array | None = None
    bound: float | None = None


class Tuner:
    def __init__(
        self, head: LinearHead, X: Rows, k: int, rng: np.random.Generator, n_jobs: int | None
    ) -> None:
        """X holds the rows to build screens from."""
        self.head, self.head32 = head, head._in_float32()
        self.X, self.k, self.rng, self.n_jobs = X, k, rng, n_jobs

    @cached_property
    def full_width(self) -> FullWidth:
        return FullWidth(self.head32, self.X)

    @cached_property
    def exact(self) -> Search:
        """The cheaper of the two plans that always give the head's answer."""
        plain, X = Search(self.head, None, Plan("plain")), self.X[:32]
        if is_sparse(X) or scan_cost(*self.head.weights.shape) >= plain_cost(self.head, X):
            return plain
        scan = Search(self.head, self.full_width.screen(), Plan("exact", margin=1.0))
        if cost(scan, X, self.k) >= plain_cost(self.head, X):
            return plain
        if self.head is not self.head32:  # a float64 head may depend on its last digits
            truth = Truth.of(self.X, self.k, plain, self.n_jobs)
            return scan if truth.same(scan, self.n_jobs).all() else plain
        return scan

    def truth(self, X: Rows) -> Truth:
        own = self.exact if self.head is self.head32 else Search(self.head, None, Plan("plain"))
        return Truth.of(X, self.k, own, self.n_jobs)

    def with_shortlist(self, low_rank: LowRank, shortlist: int) -> Search:
        screen = low_rank.screen()
        search = Search(self.head, screen, Plan("screen", low_rank.rank, shortlist))
        if is_sparse(self.X) or shortlist < 2 * self.k + 2:
            return search
        plan = replace(search.plan, refine=True)
        refined = Search(self.head, screen.refined_by(self.full_width), plan)
        return min(search, refined, key=lambda option: cost(option, self.X[:32], self.k))

    def tune(
        self,
        X: Rows,
        split: Split,
        groups: Array | None,
        agreement: float,
        rank: int | None,
        shortlist: int | None,
    ) -> Outcome:
        """Return the certified search, or the exact one with the reason."""
        sample = X[split.tune[:_COST_ROWS]]
        if shortlist is not None:
            rungs = self._ranks_for(shortlist)
            budget = np.inf
        else:
            budget = np.inf if rank else cost(self.exact, sample, self.k)
            miss_rate = passable_miss_rate(agreement, len(split.certify))
            likely, headroom = miss_rate * _LIKELY_RUNG, headroom_for(agreement)
            ladder = self._cheapest_ladder(X[split.tune], likely, headroom, rank, budget)
            if ladder is None:
                return Outcome(self.exact, "No screen is cheaper than the exact answer.")
            ladder = self._insured(ladder, likely, sample)
            rungs = (ladder.at(miss_rate * share) for share in _RUNGS)

        # Dropping rungs by their cost on the tuning rows leaves the test's order fixed.
        priced = {search: cost(search, sample, self.k) for search in rungs}
        truth = self.truth(X[split.certify])
        affordable = [search for search, price in priced.items() if price < budget]
        member_of = None if groups is None else groups[split.certify]
        passed = list(self._certify(affordable, truth, member_of, agreement))
        if not passed:
            reason = f"No screen could certify {agreement * 100:g}% on {len(split.certify):,} rows."
            return Outcome(self.exact, reason)
        return min(passed, key=lambda outcome: priced[outcome.search])

    def _insured(self, ladder: Ladder, miss_rate: float, X: Rows) -> Ladder:
        limit, widest = _INSURANCE * cost(ladder.at(miss_rate), X, self.k), ladder
        for widening in _WIDENINGS:
            wider = replace(ladder, widening=widening)
            if cost(wider.at(miss_rate), X, self.k) > limit:
                break
            widest = wider
        return widest

    def _certify(
        self, rungs: list[Search], truth: Truth, groups: Array | None, agreement: float
    ) -> Iterator[Outcome]:
        distinct = list({search.plan: search for search in rungs}.values())
        for search in track(distinct, "Certifying"):
            same = truth.same(search, self.n_jobs)
            bound = agreement_bound(same, groups, truth.last_score - truth.rival_score)
            if bound < agreement:
                return
            yield Outcome(search, "", truth, same, bound)

    def _ranks_for(self, shortlist: int) -> Iterable[Search]:
        factors = factorise(self.head32, self.X, RANKS[-1], self.rng)
        ranks = sorted({min(rank, factors.rank) for rank in RANKS}, reverse=True)
        return (self.with_shortlist(LowRank(self.head32, factors, r), shortlist) for r in ranks)

    def _cheapest_ladder(
        self, X: Rows, miss_rate: float, headroom: float, rank: int | None, budget: float
    ) -> Ladder | None:
        head, sample, truth = self.head32, X[:_COST_ROWS], self.truth(X)
        worthwhile = [r for r in RANKS if r <= 0.7 * min(head.weights.shape)] or RANKS[:1]
        factors = factorise(head, self.X, rank or worthwhile[-1], self.rng)
        groups = None
        if head.n_classes >= routing.MIN_CLASSES:
            groups = routing.Groups(head, factors, self.X, self.rng)

        best, best_price = None, budget

        def consider(screen: Screen, rank: int | None) -> float:
            nonlocal best, best_price
            options = [screen]
            if rank and not is_sparse(X):
                options.insert(0, screen.refined_by(self.full_width))
            lowest = np.inf
            for option in options:
                ladder = Ladder.of(self.head, option, rank, truth, headroom)
                price = cost(ladder.at(miss_rate), sample, self.k)
                lowest = min(lowest, price)
                if price < best_price:
                    best, best_price = ladder, price
                elif option.refinement and price > 2 * best_price:
                    break  # too many candidates, and they cost more yet unrefined
            return lowest

        if groups and not rank and self.exact.screen:
            consider(groups.route(self.full_width.screen(groups.order)), None)
        ranks = {min(r, factors.rank) for r in ([rank] if rank else worthwhile)}
        previous = np.inf
        for r in track(sorted(ranks, reverse=True), "Tuning"):
            low_rank, prices = LowRank(head, factors, r), [np.inf]
            if groups:
                prices.append(consider(groups.route(low_rank.screen(groups.order)), r))
            if scan_cost(head.n_classes, r) < best_price:
                prices.append(consider(low_rank.screen(), r))
            if min(prices) > max(previous, 1.5 * best_price):
                break  # from here on, candidates grow faster than the scan shrinks
            previous = min(prices)
        return best
