"""The plans that certification tests, in an order that is settled before it sees a row."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ..heads.search import Search

_HEADROOM = 5  # a ladder starts at this many times the price that it is likely to end at


@dataclass(frozen=True, eq=False)
class Rung:
    search: Search
    price: float


def cheapest_ladder(
    ladders: Iterable[Iterable[Rung]], likely_passes: Callable[[Search], bool]
) -> list[Rung]:
    """Of ladders that come fastest first, return the one likely to end cheapest, safest first.

    One ladder is one screen, whose misses grow steadily. Rungs of several would be in a poor order.
    """
    best, lowest = list[Rung](), np.inf
    for ladder in ladders:
        rungs, likely = [], np.inf
        for rung in ladder:
            if rung.price > _HEADROOM * likely or lowest < min(likely, rung.price):
                break
            rungs.append(rung)
            if likely == np.inf and likely_passes(rung.search):
                likely = rung.price
        if rungs and (likely < lowest or not best):
            best, lowest = rungs, likely
    return best[::-1]
