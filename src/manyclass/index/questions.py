"""How a screen that was certified for its best few classes answers other questions."""

from dataclasses import dataclass
from functools import lru_cache

from .. import _native
from .links import Link

# All the classes that are only bounded move a probability by less than this.
TOLERANCE = 0.005
# A row is peaked if fewer classes than this are left to count.
PEAKED_DEPTH = 64


@dataclass(frozen=True)
class LongList:
    """Margins for `k` classes or more. Only the list's end is at risk, so they can be narrower."""

    k: int
    margin: float
    route_margin: float | None  # None scans every bucket

    def native(self, routed: bool) -> _native.Margins:
        return _native.Margins(self.margin, self.route_margin if routed else None)


@dataclass(frozen=True)
class Tail:
    """How a search for the `depth` best classes counts the others (native/core/collectors.h)."""

    depth: int
    margin: float
    bucket_weight: float
    deviation: float = 0.0  # of an estimate, for each unit of its row's spread, if that is known


@lru_cache(64)  # since a search takes only microseconds
def probability_terms(
    link: Link, tail: Tail | None, k: int, n_classes: int, tolerance: float
) -> tuple[_native.Link, _native.Tail | None, int, float]:
    """Return what a native search for k probabilities takes before its rows."""
    native_tail = _native.Tail(tail.margin, tail.bucket_weight, tail.deviation) if tail else None
    depth = min(tail.depth if tail else k + PEAKED_DEPTH, n_classes)
    return link.native(n_classes), native_tail, depth, tolerance
