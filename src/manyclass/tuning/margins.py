"""The margins that a screen needs, read from rows whose exact answers are known."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..heads.rounding import weights_at
from ..heads.search import Search
from ..heads.stages import Route, Scan, Table
from ..runtime.rows import Array
from .truth import Truth

# Below this an estimate is hardly doubted at all, and the first unusual row would be missed.
MIN_MARGIN = 2.0


class Needs:
    """For each row, the margin at which its winners' bounds reach its best rival's score.

    At that margin a winner cannot be lost, in whatever order the classes are met.
    """

    def __init__(self, needs: Array) -> None:
        self.needs = np.sort(needs)[::-1]

    def margin(self, miss_rate: float) -> float:
        return max(MIN_MARGIN, self.exceeded_by(miss_rate))

    def exceeded_by(self, share: float) -> float:
        """The need that this share of rows exceeds, with an exponential tail for rare ones."""
        n_rows = len(self.needs)
        n_tail = min(max(12, n_rows // 100), n_rows - 1)
        if share * n_rows >= n_tail:
            return float(self.needs[int(share * n_rows)])
        start = self.needs[n_tail]
        # The median excess is ln 2 of the mean one, and ignores a single wild row.
        decay = np.median(self.needs[:n_tail] - start) / np.log(2)
        return float(start + decay * np.log(n_tail / (share * n_rows)))


def shortfalls(search: Search, truth: Truth) -> list[Array]:
    """Return the margin that each winner needs, (n, k): in the scan, and then in any routes."""
    screen = search.screen
    assert screen is not None
    rows, spreads = search.encode(truth.X)
    rival = truth.rival_score - truth.X @ screen.mean_class

    def needs(table: Table, positions: Array) -> Array:
        margins = np.empty(positions.shape)
        for place, at in enumerate(positions.T):
            shortfall = rival - np.vecdot(weights_at(table, at), rows) - table.offset[at]
            spread = np.maximum(spreads.astype(float) * table.spread[at], 1e-70)
            margins[:, place] = shortfall / spread
        return margins.clip(-1e6, 1e6)

    positions = np.argsort(screen.order)[truth.winners]
    by_level = [needs(r.table, positions // r.bucket_size) for r in screen.all_of(Route)]
    by_class = needs(screen.scan.table, positions)
    return [by_class, np.max(by_level, axis=0)] if by_level else [by_class]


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
    by_bucket: Needs | None
    headroom: float
    widening: float = 1.0

    @classmethod
    def of(cls, search: Search, truth: Truth, headroom: float) -> Self:
        by_class, *by_bucket = (Needs(needs.max(axis=1)) for needs in shortfalls(search, truth))
        return cls(search, by_class, next(iter(by_bucket), None), headroom)

    def at(self, miss_rate: float) -> Search:
        screen = self.search.screen
        assert screen is not None
        if self.by_bucket:
            # A wide route is dear, so its headroom is only a smaller share of the misses.
            miss_rate /= 2
            margin = self.by_bucket.margin(miss_rate / (1 + 2 * self.headroom))
            screen = screen.keeping(Route, margin=round(margin, 2))
        if screen.scan.encoder.rank:  # at full width the margin is rigorous already
            margin = self.by_class.margin(miss_rate) * (1 + self.headroom) * self.widening
            screen = screen.keeping(Scan, margin=round(margin, 2))
        return replace(self.search, screen=screen)
