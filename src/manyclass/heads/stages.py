"""A screen's stages: each is a table and the rule for what it keeps (native/core/stages.h)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from .. import _native
from ..runtime.caches import WithCaches
from ..runtime.rows import Array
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
    def width(self) -> int:
        return self.codes.size // len(self.scale)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.codes, self.scale, self.offset, self.spread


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
    def native(self) -> _native.Encoder:
        return _native.Balancer(self.mean, self.gain, self.error_weight)


Encoder: TypeAlias = Projector | RoundedProjector | Balancer


@dataclass(frozen=True, eq=False)
class Route:
    """Keeps the buckets whose best score may win. A bucket is a run of the scan's entries."""

    table: Table
    bucket_size: int
    margin: float = 0.0

    @property
    def native(self) -> _native.Route:
        table = _native.InterleavedTable(*self.table.arrays)
        return _native.Route(table, self.bucket_size, self.margin)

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
        table = _native.InterleavedTable(*self.table.arrays)
        return _native.Scan(self.encoder.native, table, self.margin, self.shortlist, ranks, limit)

    def added_to(self, plan: Plan) -> Plan:
        rank, margin = self.encoder.rank, self.margin if self.shortlist is None else None
        rigorous = rank is None and margin == 1
        mode = plan.mode if rigorous else "screen"
        return replace(plan, mode=mode, rank=rank, shortlist=self.shortlist, margin=margin)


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
    """Keeps the candidates that may still win by rigorous bounds. Sparse rows pass it by."""

    encoder: Encoder
    table: Table

    @property
    def native(self) -> _native.Refine:
        return _native.Refine(self.encoder.native, _native.GatheredTable(*self.table.arrays))

    def added_to(self, plan: Plan) -> Plan:
        return replace(plan, refine=True)


Stage: TypeAlias = Route | Scan | Refine
