"""The margins that a screen needs, read from rows whose exact answers are known."""

from dataclasses import dataclass

import numpy as np

from ..rows import Array, Rows
from .search import Search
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
    def of(cls, X: Rows, k: int, exact: Search, n_jobs: int | None) -> "Truth":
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
    return by_class, screen.router and needs(screen.router, positions // screen.group_size)
