"""A screen's stages: each is a table and a rule for what it keeps (native/core/stages.h)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from ... import _native
from ...runtime.caches import WithCaches
from ...runtime.rows import Array
from .encoders import Encoder
from .rounding import empty_table
from .table import Table


class KeepRule:
    """Which classes a scan passes on (native/core/keep_rules.h)."""

    margin: float = 0.0
    shortlist: int | None = None
    limit: int = 0
    bounds_every_class = False  # so that tails, long lists and new classes can share the scan
    verifies = True


@dataclass(frozen=True)
class Margin(KeepRule):
    """Keeps a class if its estimate is within this many spreads of the best exact score so far."""

    margin: float

    bounds_every_class = True


@dataclass(frozen=True)
class Bound(KeepRule):
    """The same where the spreads bound every error, so that no winner is ever lost."""

    margin = 1.0
    bounds_every_class = True


@dataclass(frozen=True)
class Shortlist(KeepRule):
    """Keeps this many best estimates."""

    shortlist: int


@dataclass(frozen=True)
class Unverified(KeepRule):
    """The estimates are the answer, so no weight is read."""

    shortlist = 0
    verifies = False


@dataclass(frozen=True)
class NearLeaders(KeepRule):
    """Of a ranking's `limit` best estimates, keeps those within `margin` of the top."""

    margin: float
    limit: int


def shortlist_of(size: int) -> KeepRule:
    return Shortlist(size) if size else Unverified()


@dataclass(frozen=True, eq=False)
class Route:
    """Keeps the buckets whose best score may win. A bucket is a run of the scan's entries."""

    table: Table
    bucket_size: int
    margin: float = 0.0
    order_margin: float | None = None  # whose bounds order the visits; or else the table does

    @property
    def native(self) -> _native.Route:
        table = self.table.for_scanning
        return _native.Route(table, self.bucket_size, self.margin, self.order_margin)


@dataclass(frozen=True, eq=False)
class Scan:
    """Estimates the score of each class that it meets."""

    encoder: Encoder
    table: Table
    rule: KeepRule
    ranks: bool = False  # whether its estimates only order a row's classes, and are not scores
    max_spread: float | None = None  # only in older files, where a row with more gets more work

    @property
    def native(self) -> _native.Scan:
        rule, encoder, table = self.rule, self.encoder.native, self.table.for_scanning
        kept = rule.margin, rule.shortlist, self.ranks, rule.limit
        return _native.Scan(encoder, table, *kept, self.max_spread)


@dataclass(frozen=True, eq=False)
class Refine:
    """Keeps the candidates that may still win, rigorously so at margin 1. Sparse rows skip it."""

    encoder: Encoder
    table: Table
    entries: Array | None = None  # each class's, or −1; by default its known index, if in range
    margin: float = 1.0

    @property
    def native(self) -> _native.Refine:
        table = _native.GatheredTable(*self.table.arrays)
        return _native.Refine(self.encoder.native, table, self.entries, self.margin)

    def renumbered(self, source: Array, n_sources: int) -> Self:
        known = np.arange(len(self.table.scale)) if self.entries is None else self.entries
        entries = np.full(n_sources, -1, np.int32)
        entries[: len(known)] = known
        return replace(self, entries=entries.take(source))

    def tidied(self) -> Self:
        """Return it without the entries that no class has. A table needs at least one."""
        if self.entries is None:
            return self
        used, entries = self.entries[self.entries >= 0], self.entries.copy()
        entries[entries >= 0] = np.arange(len(used))
        table = self.table.taken(used) if len(used) else empty_table(1, self.table.width)
        return replace(self, table=table, entries=entries)


@dataclass(frozen=True, eq=False)
class ResidualSigns(WithCaches):
    """Keeps the candidates that may still win by a second bit for each of a scan's signs.

    The arrays have a row for each of the scan's entries (screens/proved/residual.py).
    """

    codes: Array
    scale: Array
    spread: Array
    margin: float
    rounding_gain: float  # of the part of a row's spread that is not its norm

    @cached_property
    def native(self) -> _native.ResidualSigns:
        return _native.ResidualSigns(
            self.codes, self.scale, self.spread, self.margin, self.rounding_gain
        )


Stage: TypeAlias = Route | Scan | ResidualSigns | Refine
