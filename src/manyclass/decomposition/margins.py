"""The margins that a screen needs, read from rows whose exact answers are known."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..head import LinearHead
from ..rows import Array, Rows
from .screen import Screen
from .search import Plan, Search
from .table import Table

# Below this an estimate is hardly doubted at all, and the first unusual row would be missed.
MIN_MARGIN = 2.0


@dataclass(frozen=True, eq=False)
class Truth:
    """Rows with the head's k best classes, the k-th best score and the next one."""

    X: Rows
    winners: Array  # (n, k)
    last_score: Array  # (n,)
    rival_score: Array  # (n,)

    @classmethod
    def of(cls, X: Rows, k: int, exact: Search, n_jobs: int | None) -> Self:
        indices, scores = exact.best(X, min(k + 1, exact.head.n_classes), n_jobs)
        return cls(X, indices[:, :k], scores[:, k - 1], scores[:, -1])

    def same(self, search: Search, n_jobs: int | None) -> Array:
        """Whether the search finds each row's set of k classes."""
        found, _ = search.best(self.X, self.winners.shape[1], n_jobs)
        return np.equal(np.sort(found, axis=1), np.sort(self.winners, axis=1)).all(axis=1)


class Needs:
    """For each row, the margin at which its winners' bounds reach its best rival's score.

    At that margin a winner cannot be lost, in whatever order the classes are met.
    """

    def __init__(self, needs: Array) -> None:
        self.needs = np.sort(needs)[::-1]

    def margin(self, miss_rate: float) -> float:
        """The margin that this share of rows exceeds, with an exponential tail for rare ones."""
        n_rows = len(self.needs)
        n_tail = min(max(12, n_rows // 100), n_rows - 1)
        if miss_rate * n_rows >= n_tail:
            return max(MIN_MARGIN, float(self.needs[int(miss_rate * n_rows)]))
        start = self.needs[n_tail]
        # The median excess is ln 2 of the mean one, and ignores a single wild row.
        decay = np.median(self.needs[:n_tail] - start) / np.log(2)
        return max(MIN_MARGIN, float(start + decay * np.log(n_tail / (miss_rate * n_rows))))


def needed_margins(search: Search, truth: Truth) -> tuple[Needs, Needs | None]:
    """Return what the screen's classes need, and what its groups need if it has a router."""
    screen = search.screen
    assert screen is not None
    rows, spreads = search.encode(truth.X)
    rival = truth.rival_score - truth.X @ screen.mean_class

    def needs(table: Table, positions: Array) -> Needs:
        worst = np.full(len(rows), -np.inf)
        for at in positions.T:
            shortfall = rival - np.vecdot(table.weights(at), rows) - table.offset[at]
            spread = np.maximum(spreads.astype(float) * table.spread[at], 1e-70)
            worst = np.maximum(worst, shortfall / spread)
        return Needs(worst.clip(-1e6, 1e6))

    positions = np.argsort(screen.order)[truth.winners]
    by_class = needs(screen.table, positions)
    return by_class, needs(screen.router, positions // screen.group_size) if screen.router else None


def headroom_for(agreement: float) -> float:
    """The share by which margins exceed their need: none up to 90%, a half from 99% on.

    The factors fit the winners of the calibration rows best, so other rows need wider margins.
    At a high rank few classes are near the best, and the width costs little.
    """
    return float(np.clip(-np.log10(1 - agreement) - 1, 0, 1)) / 2


@dataclass(frozen=True, eq=False)
class Ladder:
    """One screen at any miss rate."""

    search: Search
    by_class: Needs
    by_group: Needs | None
    headroom: float
    widening: float = 1.0

    @classmethod
    def of(
        cls, head: LinearHead, screen: Screen, rank: int | None, truth: Truth, headroom: float
    ) -> Self:
        plan = Plan("screen", rank, margin=1.0, refine=screen.refinement is not None)
        search = Search(head, screen, plan)
        return cls(search, *needed_margins(search, truth), headroom)

    def at(self, miss_rate: float) -> Search:
        plan = self.search.plan
        if self.by_group:
            # A wide route is dear, so its headroom is only a smaller share of the misses.
            miss_rate /= 2
            margin = self.by_group.margin(miss_rate / (1 + 2 * self.headroom))
            plan = replace(plan, route_margin=round(margin, 2))
        if plan.rank:  # at full width a margin of 1 is rigorous
            margin = self.by_class.margin(miss_rate) * (1 + self.headroom) * self.widening
            plan = replace(plan, margin=round(margin, 2))
        return replace(self.search, plan=plan)
