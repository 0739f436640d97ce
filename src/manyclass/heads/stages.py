"""A screen's stages: each is a table and the rule for what it keeps (native/core/stages.h)."""

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from .. import _native
from ..runtime.caches import WithCaches
from ..runtime.rows import LANES, Array
from .plan import Plan


@dataclass(frozen=True, eq=False)
class Table:
    """Entry e scores about offset[e] + scale[e] * (codes[e] − 128) @ row.

    spread[e] is the entry's share of that estimate's uncertainty.
    """

    codes: Array  # uint8: (size, width), or (size / 16, width / 4, 16, 4) once interleaved
    scale: Array
    offset: Array
    spread: Array

    @property
    def packing(self) -> tuple[int, int]:
        """How many codes come first with fewer bits than 8, and with how many."""
        return 0, 8

    @property
    def entry_bytes(self) -> int:
        return self.codes.size // len(self.scale)

    @property
    def width(self) -> int:
        packed, bits = self.packing
        return self.entry_bytes + packed - packed * bits // 8

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.codes, self.scale, self.offset, self.spread

    @property
    def for_scanning(self) -> _native.InterleavedTable:
        return _native.InterleavedTable(*self.arrays, *self.packing)

    def vacated(self, is_vacant: Array) -> Self:
        """Return the table with these entries out of every row's reach."""
        offset = self.offset.copy()
        offset[: len(is_vacant)][is_vacant] = -np.inf
        return replace(self, offset=offset)

    def erased(self, entries: Array) -> Self:
        """Return the interleaved table with no trace of these vacant entries' classes."""
        if not len(entries):
            return self
        codes, scale, spread = self.codes.copy(), self.scale.copy(), self.spread.copy()
        codes[entries // LANES, :, entries % LANES] = scale[entries] = spread[entries] = 0
        return replace(self, codes=codes, scale=scale, spread=spread)


@dataclass(frozen=True, eq=False)
class PackedTable(Table):
    """Its first `packed` codes have `bits` bits, and count from the middle of their range."""

    packed: int
    bits: int

    @property
    def packing(self) -> tuple[int, int]:
        return self.packed, self.bits


@dataclass(frozen=True, eq=False)
class Projector(WithCaches):
    """The pseudo-classifiers. A row's spread is the norm of outputs * spread_weights."""

    rank: int
    weights: Array  # (n_features, width), where the width is the rank in whole lanes
    bias: Array
    spread_weights: Array

    takes_sparse_rows = True

    @cached_property
    def native(self) -> _native.Encoder:
        return _native.Projector(self.weights, self.bias, self.spread_weights)


@dataclass(frozen=True, eq=False)
class RoundedProjector:
    """Pseudo-classifiers in int8, a feature at a time, for long sparse rows. It gives no spread."""

    rank: int
    codes: Array  # (n_features, width), as `round_by_feature` gives them with their grids
    grids: Array
    bias: Array

    takes_sparse_rows = True

    @property
    def native(self) -> _native.Encoder:
        return _native.RoundedProjector(self.codes, self.grids, self.bias, self.rank)


@dataclass(frozen=True, eq=False)
class Balancer:
    """Maps a row to (row − mean) * gain, which spans the int8 range as evenly as the weights do."""

    mean: Array
    gain: Array
    error_weight: float

    rank = None
    takes_sparse_rows = False

    @property
    def native(self) -> _native.Balancer:
        return _native.Balancer(self.mean, self.gain, self.error_weight)


@dataclass(frozen=True, eq=False)
class TableProjector:
    """Pseudo-classifiers in int8, as a table that the balanced row scans. The balancer's spread
    counts toward the row's by `balanced_weight`."""

    rank: int
    balancer: Balancer
    table: Table
    spread_weights: Array
    balanced_weight: float

    takes_sparse_rows = True

    @property
    def native(self) -> _native.Encoder:
        parts = self.balancer.native, self.table.for_scanning
        return _native.TableProjector(*parts, self.spread_weights, self.balanced_weight)


Encoder: TypeAlias = Projector | RoundedProjector | TableProjector | Balancer


@dataclass(frozen=True, eq=False)
class Route:
    """Keeps the buckets whose best score may win. A bucket is a run of the scan's entries.

    Those with the highest bounds at `order_margin` go first. A route without one was certified
    on visits in the table's order, and keeps to that.
    """

    table: Table
    bucket_size: int
    margin: float = 0.0
    order_margin: float | None = None

    @property
    def native(self) -> _native.Route:
        return _native.Route(
            self.table.for_scanning, self.bucket_size, self.margin, self.order_margin
        )

    def added_to(self, plan: Plan) -> Plan:
        return replace(plan, mode="screen", route_margin=self.margin)


@dataclass(frozen=True, eq=False)
class Scan:
    """Keeps the `shortlist` best classes, or else those within `margin` spreads of winning."""

    encoder: Encoder
    table: Table
    margin: float = 0.0
    shortlist: int | None = None

    @property
    def native(self) -> _native.Scan:
        return self._native_scan(ranks=False, limit=0)

    def _native_scan(self, ranks: bool, limit: int) -> _native.Scan:
        table = self.table.for_scanning
        return _native.Scan(self.encoder.native, table, self.margin, self.shortlist, ranks, limit)

    def added_to(self, plan: Plan) -> Plan:
        rank, margin = self.encoder.rank, self.margin if self.shortlist is None else None
        rigorous = rank is None and margin == 1
        plan = replace(plan, mode=plan.mode if rigorous else "screen", bits=self.table.packing[1])
        return replace(plan, rank=rank, shortlist=self.shortlist, margin=margin)


@dataclass(frozen=True, eq=False)
class RankingScan(Scan):
    """Its estimates order a row's classes, but are not their scores. Without a `shortlist`, it
    keeps those of the `limit` best whose estimates are within `margin` of the top."""

    limit: int = 0

    @property
    def native(self) -> _native.Scan:
        return self._native_scan(ranks=True, limit=self.limit)

    def added_to(self, plan: Plan) -> Plan:
        return replace(super().added_to(plan), ranking=True)


@dataclass(frozen=True, eq=False)
class Refine:
    """Keeps the candidates that may still win, rigorously so at margin 1. Sparse rows skip it."""

    encoder: Encoder
    table: Table
    entries: Array | None = None  # each class's, or −1; by default its own index, if in range
    margin: float = 1.0

    @property
    def native(self) -> _native.Refine:
        table = _native.GatheredTable(*self.table.arrays)
        return _native.Refine(self.encoder.native, table, self.entries, self.margin)

    def renumbered(self, source: Array, n_sources: int) -> Self:
        own = np.arange(len(self.table.scale)) if self.entries is None else self.entries
        entries = np.full(n_sources, -1, np.int32)
        entries[: len(own)] = own
        return replace(self, entries=entries.take(source))

    def tidied(self) -> Self:
        """Return it without the entries that no class has. A table needs at least one."""
        if self.entries is None:
            return self
        used, entries = self.entries[self.entries >= 0], self.entries.copy()
        entries[entries >= 0] = np.arange(len(used))
        columns = (c[used] if len(used) else np.zeros_like(c[:1]) for c in self.table.arrays)
        return replace(self, table=Table(*columns), entries=entries)

    def added_to(self, plan: Plan) -> Plan:
        return replace(plan, refine=True)


Stage: TypeAlias = Route | Scan | Refine


def nbytes(part: Any) -> int:
    """The memory of a screen, or of any part of one."""
    if isinstance(part, tuple):
        return sum(map(nbytes, part))
    if is_dataclass(part):
        return sum(nbytes(getattr(part, field.name)) for field in fields(part))
    return getattr(part, "nbytes", 0)
