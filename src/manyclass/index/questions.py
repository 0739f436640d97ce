"""How a screen that was certified for its best few classes answers other questions."""

from dataclasses import dataclass

from .screen.screen import Screen
from .screen.stages import Margin


@dataclass(frozen=True)
class LongList:
    """Margins for `k` classes or more. Only the list's end is at risk, so they can be narrower."""

    k: int
    margin: float
    route_margin: float | None  # None scans every bucket

    def applied_to(self, screen: Screen) -> Screen:
        return screen.keeping(Margin(self.margin)).routed_at(self.route_margin)


@dataclass(frozen=True)
class Tail:
    """How a search for the `depth` best classes counts the others (native/core/collectors.h)."""

    depth: int
    margin: float
    bucket_weight: float
