"""Classes in int8, within the limits that let the kernels sum in 16 bits (native/kernels)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..rows import LANES, Array, pad

CHUNK = 128
HALF_NORM = 177
ROW_PEAK = 64
CODE_OFFSET = 128
CACHED_VALUES = 2**17  # quantising is a run of passes, so its blocks stay in cache


@dataclass(frozen=True, eq=False)
class Table:
    """Class c scores about offset[c] + scale[c] * (codes[c] − 128) @ row.

    spread[c] is the class's share of that estimate's uncertainty.
    """

    codes: Array  # uint8: (size, width), or (size / 16, width / 4, 16, 4) once interleaved
    scale: Array
    offset: Array
    spread: Array

    @classmethod
    def empty(cls, size: int, width: int) -> Self:
        return cls(np.empty((size, width), np.uint8), *np.empty((3, size), np.float32))

    def fill(self, classes: slice, weights: Array) -> tuple[Array, Array]:
        """Quantise these classes. Return the norms of their rounded weights and of the errors."""
        width = self.codes.shape[1]
        peak = np.maximum(np.abs(weights).max(axis=1), 1e-30)
        unit = pad(weights / peak[:, None], CHUNK)
        fours = np.square(unit).reshape(-1, CHUNK) @ _HALVES
        half_norm = np.sqrt(fours.reshape(len(unit), -1).max(axis=1))
        step = np.maximum(half_norm / HALF_NORM, 1 / 127)
        exact = unit[:, :width] / step[:, None]
        codes = np.rint(exact)
        self.codes[classes] = codes + CODE_OFFSET
        scale = self.scale[classes] = peak * step
        exact -= codes
        return tuple(
            np.sqrt(np.vecdot(part, part)) * scale.astype(float) for part in (codes, exact)
        )

    def interleaved(self, order: Array, width: int) -> Self:
        """Return these classes laid out for the scan. Padding has an offset of minus infinity."""
        words = self.codes.view(np.uint32)[pad(order, LANES), : width // 4]
        words = np.ascontiguousarray(words.reshape(-1, LANES, width // 4).transpose(0, 2, 1))
        return type(self)(
            words[..., None].view(np.uint8),
            pad(self.scale[order], LANES),
            pad(self.offset[order], LANES, fill=-np.inf),
            pad(self.spread[order], LANES),
        )

    def weights(self, positions: Array) -> Array:
        """Return the rounded weights at these positions of an interleaved table."""
        codes = self.codes[positions // LANES, :, positions % LANES].reshape(len(positions), -1)
        return (codes - np.float32(CODE_OFFSET)) * self.scale[positions, None]

    def reach(self) -> float:
        """Times a row's scale or spread, this exceeds every term of a bound, at any margin."""
        if np.isnan(self.offset).any():
            return np.inf
        n_chunks = self.codes.size / len(self.scale) / CHUNK + 1
        return float(self.scale.max()) * 2**16 * n_chunks + float(self.spread.max()) * 2**8


# Sums a chunk's squares over its halves: features 0, 1 and features 2, 3 of every four.
_HALVES = np.equal.outer(np.arange(CHUNK) % 4 // 2, [0, 1]).astype(np.float32)
