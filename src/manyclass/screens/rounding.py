"""Round classes to int8, within the limits that let the kernels sum in 16 bits (kernels.h)."""

import numpy as np

from ..heads.stages import Table
from ..runtime.rows import LANES, Array, pad

CHUNK = 128
HALF_NORM = 177
ROW_PEAK = 64
CODE_OFFSET = 128
CACHED_VALUES = 2**17  # rounding is a run of passes, so its blocks stay in cache
# Sums a chunk's squares over its halves: features 0, 1 and features 2, 3 of every four.
_HALVES = np.equal.outer(np.arange(CHUNK) % 4 // 2, [0, 1]).astype(np.float32)


def empty_table(size: int, width: int) -> Table:
    return Table(np.empty((size, width), np.uint8), *np.empty((3, size), np.float32))


def round_into(table: Table, classes: slice, weights: Array) -> tuple[Array, ...]:
    """Fill these classes' codes and scales. Return the norms of what is kept and what is lost."""
    peak = np.maximum(np.abs(weights).max(axis=1), 1e-30)
    unit = pad(weights / peak[:, None], CHUNK)
    fours = np.square(unit).reshape(-1, CHUNK) @ _HALVES
    half_norm = np.sqrt(fours.reshape(len(unit), -1).max(axis=1))
    step = np.maximum(half_norm / HALF_NORM, 1 / 127)
    exact = unit[:, : table.width] / step[:, None]
    codes = np.rint(exact)
    table.codes[classes] = codes + CODE_OFFSET
    scale = table.scale[classes] = peak * step
    exact -= codes
    return tuple(np.sqrt(np.vecdot(part, part)) * scale.astype(float) for part in (codes, exact))


def interleaved(table: Table, order: Array, width: int) -> Table:
    """Return these classes laid out for the scan. Padding has an offset of minus infinity."""
    words = table.codes.view(np.uint32)[pad(order, LANES), : width // 4]
    words = np.ascontiguousarray(words.reshape(-1, LANES, width // 4).transpose(0, 2, 1))
    return Table(
        words[..., None].view(np.uint8),
        pad(table.scale[order], LANES),
        pad(table.offset[order], LANES, fill=-np.inf),
        pad(table.spread[order], LANES),
    )


def weights_at(table: Table, positions: Array) -> Array:
    """Return the rounded weights at these positions of an interleaved table."""
    codes = table.codes[positions // LANES, :, positions % LANES].reshape(len(positions), -1)
    return (codes - np.float32(CODE_OFFSET)) * table.scale[positions, None]


def by_offset(table: Table) -> Array:
    """Likely winners first: they raise the bar for the rest early."""
    return np.argsort(-table.offset, kind="stable").astype(np.int32)
