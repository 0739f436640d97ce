"""How a screen that was certified for its best few classes answers other questions."""

from dataclasses import dataclass

from .. import _native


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
