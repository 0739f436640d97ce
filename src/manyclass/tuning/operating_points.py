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
from ..runtime.rows import Array, Rows
from .policy import POLICY
from .rows.truth import Truth


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """An index with all of its margins set."""

    index: Any
    price: float


@dataclass(frozen=True, eq=False)
class OperatingPoints:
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


class RequiredMargins:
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
    """The margins at which a screen misses some share of these rows."""

    def __init__(self, index: Index, truth: Truth, miss_rate: float) -> None:
        shortfalls = Estimates(index, truth.X, truth.winners).shortfalls(truth.rival_score)
        self._needs = [RequiredMargins(stage.max(axis=1)) for stage in shortfalls]
        self.index, self.miss_rate = index, miss_rate

    def at(self, share: float = 1.0) -> Index:
        """Return the index that misses this share of the rate aimed at. Its stages share that."""
        screen, rate = self.index.screen, self.miss_rate * share
        assert screen is not None
        by_class, *by_bucket = self._needs
        if by_bucket:
            routed = rate * POLICY.route_miss_share
            screen, rate = (
                screen.routed_at(round(by_bucket[0].exceeded_by(routed), 2)),
                rate - routed,
            )
        screen = screen.keeping(Margin(round(by_class.exceeded_by(rate), 2)))
        return self.index.with_screen(screen)

    def indexes(self, promise: Promise) -> Iterator[Index]:
        """Safest first. Many a miss costs no accuracy, so that promise tries bolder ones too."""
        shares = (share for share in POLICY.miss_shares if share <= 1 or promise.needs_labels)
        return map(self.at, shares)


class Estimates:
    """What each of a screen's tables makes of some classes for each row."""

    def __init__(self, index: Index, X: Rows, classes: Array) -> None:
        screen = index.screen
        assert screen is not None
        (rows, row_spreads), shift = index.encode(X), X @ screen.mean_class

        def of_table(table: Table, positions: Array) -> tuple[Array, Array]:
            entries, places = np.unique(positions, return_inverse=True)
            weights, places = weights_at(table, entries), places.reshape(positions.shape)
            products = np.column_stack([np.vecdot(weights[at], rows) for at in places.T])
            spread = row_spreads[:, None].astype(float) * table.spread[positions]
            return products + table.offset[positions] + shift[:, None], spread.clip(1e-70)

        positions = np.argsort(screen.order)[classes]
        self._scan = of_table(screen.scan.table, positions)
        self._routes = [of_table(r.table, positions // r.bucket_size) for r in screen.routes]

    def shortfalls(self, rival_score: Array, k: int | None = None) -> list[Array]:
        """The margins that each row's first k classes need: in the scan, then in any routes."""
        by_class, *by_level = (
            ((rival_score[:, None] - estimates[:, :k]) / spreads[:, :k]).clip(-1e6, 1e6)
            for estimates, spreads in (self._scan, *self._routes)
        )
        return [by_class, np.max(by_level, axis=0)] if by_level else [by_class]
