"""Classes, or buckets of them, in whole numbers (native/core/kernels/kernels.h)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ... import _native
from ...runtime.rows import LANES, Array


@dataclass(frozen=True, eq=False)
class Table:
    """Entry e scores about offset[e] + scale[e] * (codes[e] − 128) @ row.

    spread[e] is the entry's share of that estimate's uncertainty.
    """

    codes: Array  # uint8: (size, width), or (size / 16, width / 4, 16, 4) once interleaved
    scale: Array
    offset: Array
    spread: Array
    packed: int = 0  # the first codes, which count from the middle of their range
    bits: int = 8  # of each of those

    @property
    def entry_bytes(self) -> int:
        return self.codes.size // len(self.scale)

    @property
    def width(self) -> int:
        return self.entry_bytes + self.packed - self.packed * self.bits // 8

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.codes, self.scale, self.offset, self.spread

    @property
    def for_scanning(self) -> _native.InterleavedTable:
        return _native.InterleavedTable(*self.arrays, self.packed, self.bits)

    def taken(self, entries: Array) -> "Table":
        """Of a table that is not interleaved."""
        return Table(
            self.codes[entries], self.scale[entries], self.offset[entries], self.spread[entries]
        )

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
