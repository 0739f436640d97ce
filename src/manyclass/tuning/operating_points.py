"""A candidate screen's operating points: its margins from safest to fastest, with their prices.

All of this is settled on the tuning rows, before certification sees a row of its own.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..heads.promise import Promise
from ..index.index import Index
from ..index.screen.rounding import weights_at
from ..index.screen.stages import Margin
from ..index.screen.table import Table
from ..runtime.rows import Array
from .certifier import passable_miss_rate
from .policy import POLICY
from .rows.truth import Truth


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """An index with all of its margins set."""

    index: Any
    price: float


@dataclass(frozen=True, eq=False)
class Ladder:
    """One candidate's points, whose misses grow steadily. Those of several would not."""

    points: list[OperatingPoint]  # safest first
    price: float = np.inf  # of the point that is likely to be certified

    @classmethod
    def up_to(
        cls, fastest_first: Iterable[OperatingPoint], is_likely: Callable[[Any], bool], best: float
    ) -> Self:
        """Stop well past the first likely point, or where that could no longer be the `best`."""
        points, likely = list[OperatingPoint](), np.inf
        for point in fastest_first:
            if point.price > POLICY.max_price_ratio * likely or best < min(likely, point.price):
                break
            points.insert(0, point)
            if likely == np.inf and is_likely(point.index):
                likely = point.price
        return cls(points, likely)


class Needs:
    """For each row, the margin at which its winners' bounds reach its best rival's score.

    At that margin a winner cannot be lost, in whatever order the classes are met.
    """

    def __init__(self, needs: Array) -> None:
        self.needs = np.sort(needs)[::-1]

    def exceeded_by(self, share: float) -> float:
        """The need that this share of rows exceeds, with an exponential tail for rare ones."""
        n_rows = len(self.needs)
        n_tail = min(max(12, n_rows // 100), n_rows - 1)
        if share * n_rows >= n_tail:
            return float(self.needs[min(int(share * n_rows), n_rows - 1)])
        start = self.needs[n_tail]
        # The median excess is ln 2 of the mean one, and ignores a single wild row.
        decay = np.median(self.needs[:n_tail] - start) / np.log(2)
        return float(start + decay * np.log(n_tail / (share * n_rows)))


class Margins:
    """The margins at which a screen keeps an agreement, as the tuning rows show them."""

    def __init__(self, index: Index, truth: Truth, agreement: float, n_tests: int) -> None:
        """`n_tests` rows are to certify it."""
        self.index, self.truth = index, truth
        self.by_class, *self.by_bucket = (Needs(n.max(axis=1)) for n in shortfalls(index, truth))
        self.miss_rate = miss_rate_for(agreement, n_tests)
        self.widening = 1 + POLICY.headroom * _caution(agreement)

    def at(self, share: float = 1.0) -> Index:
        """Return the index that misses this share of the rate aimed at."""
        screen, rate = self.index.screen, self.miss_rate * share
        assert screen is not None

        def margin(needs: Needs, widening: float) -> float:
            return round(max(POLICY.min_margin, needs.exceeded_by(rate)) * widening, 2)

        for needs in self.by_bucket:  # a wide route is dear, so it gets no headroom
            screen = screen.routed_at(margin(needs, 1))
        if screen.scan.encoder.rank:  # at full width the margin is rigorous already
            screen = screen.keeping(Margin(margin(self.by_class, self.widening)))
        return self.index.with_screen(screen)

    def indexes(self, promise: Promise) -> Iterator[Index]:
        """Safest first. Many a miss costs no accuracy, so that promise tries them all."""
        for share in POLICY.miss_shares:
            index = self.at(share)
            is_bold = share > 1 and not promise.needs_labels
            if is_bold and self.truth.misses(index).mean() > self.miss_rate:
                return
            yield index


def miss_rate_for(agreement: float, n_tests: int) -> float:
    """The rate to aim at: one that `n_tests` rows are likely to certify, and that stands drift."""
    return passable_miss_rate(agreement, n_tests) / POLICY.drift ** _caution(agreement)


def _caution(agreement: float) -> float:
    """From none at 90% to all at 99%: a loose promise has room enough."""
    return float(np.clip(-np.log10(1 - agreement) - 1, 0, 1))


def shortfalls(index: Index, truth: Truth) -> list[Array]:
    """Return the margin that each winner needs, (n, k): in the scan, and then in any routes."""
    screen = index.screen
    assert screen is not None
    rows, spreads = index.encode(truth.X)
    rival = truth.rival_score - truth.X @ screen.mean_class

    def needs(table: Table, positions: Array) -> Array:
        margins = np.empty(positions.shape)
        for place, at in enumerate(positions.T):
            shortfall = rival - np.vecdot(weights_at(table, at), rows) - table.offset[at]
            spread = np.maximum(spreads.astype(float) * table.spread[at], 1e-70)
            margins[:, place] = shortfall / spread
        return margins.clip(-1e6, 1e6)

    positions = np.argsort(screen.order)[truth.winners]
    by_level = [needs(route.table, positions // route.bucket_size) for route in screen.routes]
    by_class = needs(screen.scan.table, positions)
    return [by_class, np.max(by_level, axis=0)] if by_level else [by_class]
