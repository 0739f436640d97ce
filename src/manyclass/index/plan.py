"""A search, as its report describes it."""

from dataclasses import dataclass
from typing import Literal

from ..runtime.services import Stored
from .screen.table import TRAITS


@dataclass(frozen=True)
class Plan(Stored):
    """How a compressed head finds a row's best classes.

    Attributes
    ----------
    mode : "screen", "exact" (a scan with rigorous bounds) or "plain" (no screen at all)
    rank : the number of pseudo-classifiers, or None where all features are scanned
    shortlist : the number of classes verified, or None under the margin rule
    margin : a class is verified if its estimate is this many spreads from the best score; with a
        ranking screen, if it is this far from the best estimate
    route_margin : the same for scanning a bucket of similar classes, or None where all are scanned
    refine : whether candidates pass an int8 check at full width before they are verified
    ranking : whether the screen was fitted to rank the classes, and not to estimate their scores
    bits : of most coordinates in the scan: 8, 4, 2 or 1
    sieved : whether most classes are first proved out by a few of their signs
    """

    mode: Literal["screen", "exact", "plain"]
    rank: int | None = None
    shortlist: int | None = None
    margin: float | None = None
    route_margin: float | None = None
    refine: bool = False
    ranking: bool = False
    bits: int = 8
    sieved: bool = False

    def __post_init__(self) -> None:
        if self.bits not in TRAITS:
            raise ValueError("A plan's bits must be 8, 4, 2 or 1.")

    def __str__(self) -> str:
        if self.mode == "plain":
            return "plain scoring of every class"
        if self.mode == "exact":
            scan = "an int8" if self.bits == 8 else f"a {self.bits}-bit"
            return f"exact: {scan} scan with rigorous bounds"
        parts = [f"rank {self.rank}" if self.rank else "full width"]
        if self.ranking:
            parts[0] = f"ranking screen of {parts[0]}"
        if self.bits < 8:
            parts[0] += f" in {TRAITS[self.bits].name}"
        if self.shortlist is not None:
            parts.append(f"shortlist {self.shortlist}")
        elif self.rank:
            parts.append(f"margin {self.margin:{'.3g' if self.ranking else '.1f'}}")
        if self.route_margin is not None:
            parts.append(f"routed at margin {self.route_margin:.1f}")
        return ", ".join(parts + ["sieved"] * self.sieved + ["refined"] * self.refine)
