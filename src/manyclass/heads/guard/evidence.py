"""Tests on a stream of hits and misses that stay valid however often they are read.

Each is a bet against a rate of misses. If that rate is true, the chance that the stake ever grows
twentyfold is at most 5% (Ville's inequality).
"""

from collections.abc import Iterable
from math import lgamma, log

import numpy as np

_GAIN = 20
_PATIENCE = 200  # rows by which half of the stake has been placed


class Evidence:
    """That the rate of misses has moved from `limit` toward one of `rates`, at any time.

    A share of the stake is kept back for each later row, so that a long quiet spell does not
    use it all up.
    """

    def __init__(self, limit: float, rates: Iterable[float]) -> None:
        rivals = np.array(list(rates))
        self._payouts = (1 - rivals) / (1 - limit), rivals / limit  # of a hit, and of a miss
        self._stakes, self._n_rows, self.peak = np.zeros(len(rivals)), 0, 0.0

    def add(self, misses: Iterable[bool]) -> None:
        """`peak` becomes the most that the stake was worth over these rows."""
        self.peak = 0.0
        for missed in misses:
            at = self._n_rows = self._n_rows + 1
            placed = _PATIENCE / ((at + _PATIENCE - 1) * (at + _PATIENCE))
            # Capping forfeits winnings, which is safe, and lets old evidence fade.
            self._stakes = np.minimum((self._stakes + placed) * self._payouts[missed], 100 * _GAIN)
            self.peak = max(self.peak, self._stakes.sum() / len(self._stakes))

    @property
    def is_conclusive(self) -> bool:
        return self.peak >= _GAIN


def miss_rate_bound(n_misses: int, n_rows: int, expected: float) -> float:
    """The highest rate that a bet has not ruled out. It is tightest near the expected one."""

    def log_beta(a: float, b: float) -> float:
        return lgamma(a) + lgamma(b) - lgamma(a + b)

    prior, n_hits = (0.5, 0.5 / expected), n_rows - n_misses
    mixture = log_beta(prior[0] + n_misses, prior[1] + n_hits) - log_beta(*prior)
    low, high = n_misses / n_rows, 1.0
    while high - low > 1e-9:
        rate = (low + high) / 2
        is_ruled_out = mixture - n_misses * log(rate) - n_hits * log(1 - rate) >= log(_GAIN)
        low, high = (low, rate) if is_ruled_out else (rate, high)
    return high
