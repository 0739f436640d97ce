"""A plan, and the native search that carries it out."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .. import _native
from ..head import LinearHead
from ..ranking import Best, run_search
from ..rows import Array, Rows, is_sparse, to_native
from .screen import Screen

_BY_MARGIN = -1


@dataclass(frozen=True)
class Plan:
    """How a compressed head finds a row's best classes.

    Attributes
    ----------
    mode : "screen", "exact" (an int8 scan with rigorous bounds) or "plain" (no screen at all)
    rank : the number of pseudo-classifiers, or None where all features are scanned
    shortlist : the number of classes verified, or None under the margin rule
    margin : a class is verified if its estimate is this many spreads from the best score
    route_margin : the same for scanning a group of classes, or None where all are scanned
    refine : whether candidates pass an int8 check at full width before they are verified
    """

    mode: Literal["screen", "exact", "plain"]
    rank: int | None = None
    shortlist: int | None = None
    margin: float | None = None
    route_margin: float | None = None
    refine: bool = False

    def __str__(self) -> str:
        if self.mode == "plain":
            return "plain scoring of every class"
        if self.mode == "exact":
            return "exact: an int8 scan with rigorous bounds"
        parts = [f"rank {self.rank}" if self.rank else "full width"]
        if self.shortlist is not None:
            parts.append(f"shortlist {self.shortlist}")
        elif self.rank:
            parts.append(f"margin {self.margin:.1f}")
        if self.route_margin is not None:
            parts.append(f"routed at margin {self.route_margin:.1f}")
        return ", ".join(parts + ["refined"] * self.refine)


class Work(NamedTuple):
    """What a search does for the mean row."""

    visits: float  # calls of the scan
    scanned: float  # classes and groups scanned
    collected: float
    refined: float
    verified: float


@dataclass(frozen=True, eq=False)
class Search:
    head: LinearHead
    screen: Screen | None
    plan: Plan
    tail_margin: float = 0.0  # lifts unverified estimates when probabilities are normalised

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def checked(self) -> Self:
        """Raise now, and not at the first prediction, if the parts do not fit together."""
        if self.screen is not None:
            self.best(np.zeros((1, self.head.n_features), np.float32), 1)
        return self

    def screens(self, X: Rows) -> bool:
        """Whether these rows are screened. A full-width scan gains nothing on sparse ones."""
        return self.screen is not None and (self.screen.projector is not None or not is_sparse(X))

    def best(self, X: Rows, k: int, n_jobs: int | None = None) -> Best:
        if self.screens(X):
            return run_search(self._top_k, X, k, n_jobs)
        return self.head._best(X, k, n_jobs)

    def work(self, X: Rows, k: int) -> Work:
        shape = (X.shape[0], k)
        counts = self._top_k(to_native(X), np.empty(shape, np.int32), np.empty(shape, np.float32))
        return Work(*(count / X.shape[0] for count in counts))

    def dot_products(self, X: Rows, k: int) -> float:
        """The paper's count a row: pseudo-classifiers, or classes scanned, plus classes checked."""
        if not self.screens(X):
            return float(self.head.n_classes)
        work = self.work(X, k)
        return (self.plan.rank or work.scanned) + max(work.refined, work.verified)

    def estimate(self, X: Rows, out: Array, margin: float = 0.0) -> Array:
        """Fill `out`, (n, n_classes), with each estimate plus `margin` spreads."""
        self.native.estimate(margin, to_native(X), out)
        return out

    def encode(self, X: Rows) -> tuple[Array, Array]:
        """Return the rows as the scan sees them, (n, width), and their spreads, (n,)."""
        assert self.screen is not None
        codes = np.empty((X.shape[0], self.screen.width), np.int8)
        scales_and_spreads = np.empty((X.shape[0], 2), np.float32)
        self.native.encode(to_native(X), codes, scales_and_spreads)
        return codes * scales_and_spreads[:, :1], scales_and_spreads[:, 1]

    @cached_property
    def native(self) -> _native.Screen:
        head = self.head._in_float32()
        return _native.Screen(head.weights, head.bias, self.screen)

    @cached_property
    def _top_k(self) -> partial[Any]:
        plan = self.plan
        shortlist = _BY_MARGIN if plan.shortlist is None else plan.shortlist
        return partial(self.native.top_k, shortlist, plan.margin or 0.0, plan.route_margin or 0.0)
