"""The stages that narrow the classes before any is scored exactly."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np

from ... import _native
from ...runtime.rows import Array
from ..plan import Plan
from .added_classes import AddedClasses
from .encoders import SignEncoder, TableProjector
from .sieve import Sieve
from .signs import SignCoder
from .stages import Bound, KeepRule, Refine, ResidualSigns, Route, Scan, Stage
from .table import Table


@dataclass(frozen=True, eq=False)
class Screen:
    """A sieve or any routes, a scan, and then any refinements."""

    mean_class: Array  # tables hold classes less this one
    order: Array  # the class at each of the scan's entries, or −1
    scan: Scan
    routes: tuple[Route, ...] = ()  # largest buckets first
    refinements: tuple[Refine, ...] = ()
    added_classes: AddedClasses | None = None
    coder: SignCoder | None = None  # of a scan of signs, for classes that come later
    sieve: Sieve | None = None
    residual: ResidualSigns | None = None  # only in a screen for a host, which is never edited

    @property
    def stages(self) -> tuple[Stage, ...]:
        return *self.routes, self.scan, *filter(None, [self.residual]), *self.refinements

    @property
    def is_proved(self) -> bool:
        """Whether its margins hold for any row (screens/proved/any_row.py)."""
        encoder = self.scan.encoder
        if self.routes or any(refine.margin < 1 for refine in self.refinements):
            return False
        if not isinstance(encoder, SignEncoder):
            return self.scan.rule == Bound()
        is_bounded = not isinstance(encoder.projector, TableProjector)
        return is_bounded and encoder.n_signs >= len(self.mean_class)

    def entries_for(self, weights: Array, bias: Array) -> Table:
        """Return more classes' entries, in a scan of signs."""
        assert self.coder is not None
        signs = self.coder.signs(weights, bias, self.mean_class, self.scan.table.n_signs)
        return signs.table(self.coder.floors)

    @property
    def plan(self) -> Plan:
        scan, rule = self.scan, self.scan.rule
        return Plan(
            mode="exact" if rule == Bound() and not self.routes else "screen",
            rank=scan.encoder.rank,
            shortlist=rule.shortlist,
            margin=rule.margin if rule.shortlist is None else None,
            route_margin=self.routes[-1].margin if self.routes else None,
            refine=bool(self.refinements or self.residual),
            ranking=scan.ranks,
            bits=scan.table.bits,
            sieved=self.sieve is not None,
        )

    def with_scan(self, **parts: Any) -> Self:
        return replace(self, scan=replace(self.scan, **parts))

    def keeping(self, rule: KeepRule) -> Self:
        return self.with_scan(rule=rule)

    def scanning(self, refine: Refine) -> Self:
        """Return a rigorous screen that scans this refinement's table, if that has every class."""
        entries = self.order if refine.entries is None else refine.entries[self.order]
        is_vacant = self.order < 0
        if refine.margin < 1 or (entries[~is_vacant] < 0).any():
            return self
        table = refine.table.interleaved(entries.clip(0)).vacated(is_vacant)
        return replace(self, scan=Scan(refine.encoder, table, Bound()), refinements=())

    def routed_at(self, margin: float | None) -> Self:
        """With None, every bucket is scanned."""
        routes = () if margin is None else (replace(r, margin=margin) for r in self.routes)
        return replace(self, routes=tuple(routes))

    def tidied(self) -> Self:
        """Return the screen without the codes of any class that was removed."""
        table = self.scan.table.erased(vacant := np.flatnonzero(self.order < 0))
        return replace(
            self.with_scan(table=table),
            sieve=self.sieve and self.sieve.erased(table, vacant),
            refinements=tuple(refine.tidied() for refine in self.refinements),
            added_classes=self.added_classes and self.added_classes.tidied(),
        )

    def cascade(self, head: _native.Head) -> _native.Cascade:
        stages = [stage.native for stage in self.stages]
        added_classes = self.added_classes.native if self.added_classes else None
        parts, sieve = (
            (head, self.mean_class, self.order),
            [self.sieve.native] if self.sieve else [],
        )
        return _native.Cascade(_native.Screen(*parts, stages, added_classes, *sieve))


def nbytes(part: Any) -> int:
    """The memory of a screen, or of any part of one."""
    if isinstance(part, tuple):
        return sum(map(nbytes, part))
    if is_dataclass(part) and not hasattr(part, "nbytes"):
        return sum(nbytes(getattr(part, field.name)) for field in fields(part))
    return getattr(part, "nbytes", 0)
