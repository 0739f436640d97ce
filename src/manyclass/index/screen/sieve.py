"""A stage that proves most classes out by a few of their signs (native/core/sieve.h)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ... import _native
from ...runtime.caches import WithCaches
from ...runtime.rows import Array
from .table import Table

BUCKET, BLOCK = 64, 512  # classes that share a limit, and that are counted at once
COSINE_STEPS = 128


@dataclass(frozen=True, eq=False)
class Sieve(WithCaches):
    """Drops a class if it has the other sign in too many of the row's largest coordinates.

    A limit is looked up by the least cosine at which a class could win: first for a negative one,
    and then for each of `COSINE_STEPS` from zero on.
    """

    table: Table  # the scan's. Removing a class leaves it as it is, so that it is laid out once.
    norms: Array  # of each entry's turned coordinates
    ends: Array  # each level counts this many coordinates
    covered: Array  # and its limits hold for this many
    limits: Array  # (levels, 1 + COSINE_STEPS)
    least_magnitude: float  # of a coordinate that may be counted, in the row's root mean squares
    # A first pass may guess at the best classes, by this many coordinates under these limits.
    scout_planes: int
    scout_limits: Array

    @cached_property
    def native(self) -> _native.Sieve:
        levels = self.ends, self.covered, self.limits, self.least_magnitude
        return _native.Sieve(
            self.table.for_scanning, self.norms, *levels, self.scout_planes, self.scout_limits
        )

    @property
    def record_bytes(self) -> int:
        return self.table.entry_bytes + 12 + -(self.table.entry_bytes + 12) % 32

    @property
    def nbytes(self) -> int:
        """The search lays the scan's signs out twice more: by coordinate, and by class."""
        return len(self.norms) * (self.table.n_signs // 8 + self.record_bytes + 4)

    def erased(self, table: Table, entries: Array) -> Self:
        """Return the sieve of that table, in which these entries have been erased."""
        norms = self.norms.copy()
        norms[entries] = 0
        return replace(self, table=table, norms=norms)
