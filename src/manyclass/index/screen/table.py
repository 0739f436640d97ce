"""Classes, or buckets of them, in whole numbers (native/core/kernels/kernels.h)."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ... import _native
from ...runtime.blocks import blocks
from ...runtime.rows import LANES, Array, pad

_COLUMNS = ("codes", "scale", "offset", "spread")


class Traits(NamedTuple):
    """What sets one kind of table apart (native/core/matrices.h has the searches' own)."""

    name: str
    has_signs: bool = False  # whose scale is for them alone, and whose estimates are rough


TRAITS = {8: Traits("int8"), 4: Traits("4 bits"), 2: Traits("2 bits"), 1: Traits("signs", True)}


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

    def __post_init__(self) -> None:
        if self.bits not in TRAITS:
            raise ValueError("Packed codes must have 4, 2 or 1 bits.")

    @property
    def traits(self) -> Traits:
        return TRAITS[self.bits]

    @property
    def n_signs(self) -> int:
        """If there are any, an entry's scale is for them alone, and the other codes' is 1."""
        return self.packed if self.traits.has_signs else 0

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

    def longer(self, n_blocks: int) -> Self:
        """Return the interleaved table with this many more blocks of vacant entries."""
        codes = np.zeros((n_blocks, *self.codes.shape[1:]), np.uint8)
        nothing = np.zeros(n_blocks * LANES, np.float32)
        more = zip(_COLUMNS, self.arrays, (codes, nothing, nothing - np.inf, nothing), strict=True)
        columns: Any = {name: np.concatenate([old, new]) for name, old, new in more}
        return replace(self, **columns)

    def taken(self, entries: Array) -> "Table":
        """Of a table that is not interleaved."""
        return replace(self, **{name: getattr(self, name)[entries] for name in _COLUMNS})

    def vacated(self, is_vacant: Array) -> Self:
        """Return the table with these entries out of every row's reach."""
        offset = self.offset.copy()
        offset[: len(is_vacant)][is_vacant] = -np.inf
        return replace(self, offset=offset)

    def erased(self, entries: Array) -> Self:
        """Return the interleaved table with no trace of these vacant entries' classes."""
        if not len(entries):
            return self
        nothing = np.zeros(len(entries), np.float32)
        codes = np.zeros((len(entries), self.entry_bytes), np.uint8)
        return self.with_entries(entries, Table(codes, nothing, nothing - np.inf, nothing))

    def with_entries(self, entries: Array, new: "Table") -> Self:
        """Return the interleaved table with these entries taken from one that is not."""
        table = replace(self, **{name: getattr(self, name).copy() for name in _COLUMNS})
        table.codes.reshape(len(table.codes), -1)[self._places(entries)] = new.codes
        for name in _COLUMNS[1:]:
            getattr(table, name)[entries] = getattr(new, name)
        return table

    def codes_at(self, entries: Array) -> Array:
        """Return these entries' bytes, of an interleaved table."""
        return self.codes.reshape(len(self.codes), -1)[self._places(entries)]

    def interleaved(self, order: Array, n_bytes: int | None = None) -> Self:
        """Return these entries laid out for the scan. Padding has an offset of minus infinity."""
        entries, n_signs = pad(order, LANES).reshape(-1, LANES), self.n_signs // 8
        n_bytes = n_bytes or self.entry_bytes
        codes = np.empty((len(entries), n_bytes // 4, LANES, 4), np.uint8)
        for at in blocks(len(entries), LANES * n_bytes, 2**19):
            taken, laid = self.codes[entries[at], :n_bytes], codes[at]
            signs, words = taken[..., :n_signs], taken[..., n_signs:].view(np.uint32)
            laid.reshape(len(laid), n_bytes, LANES)[:, :n_signs] = signs.swapaxes(1, 2)
            laid.view(np.uint32)[:, n_signs // 4 :, :, 0] = words.swapaxes(1, 2)
        return replace(
            self,
            codes=codes,
            scale=pad(self.scale[order], LANES),
            offset=pad(self.offset[order], LANES, fill=-np.inf),
            spread=pad(self.spread[order], LANES),
        )

    def _places(self, entries: Array) -> tuple[Array, Array]:
        """Each entry's block, and its bytes' places in that: signs lie singly, others in fours."""
        byte, lane = np.arange(self.entry_bytes), entries[:, None] % LANES
        in_fours = byte // 4 * 4 * LANES + lane * 4 + byte % 4
        places = np.where(byte < self.n_signs // 8, byte * LANES + lane, in_fours)
        return entries[:, None] // LANES, places
