"""Round classes to int8, within the limits that let the kernels sum in 16 bits (kernels.h)."""

from functools import reduce

import numpy as np

from ...runtime.rows import Array, pad
from .table import Table

CHUNK = 128
HALF_NORM = 177
ROW_PEAK = 64
CODE_OFFSET = 128
ERROR_WEIGHT = 64.0  # about a vector's norm over the norm of its rounding error
STEPS = {4: 0.335, 2: 0.996}  # by bits, in deviations: the best for a normal variable (Max, 1960)
CACHED_VALUES = 2**17  # rounding is a run of passes, so its blocks stay in cache
# Sums a chunk's squares over its halves: features 0, 1 and features 2, 3 of every four.
_HALVES = np.equal.outer(np.arange(CHUNK) % 4 // 2, [0, 1]).astype(np.float32)


def empty_table(size: int, width: int) -> Table:
    return Table(np.zeros((size, width), np.uint8), *np.zeros((3, size), np.float32))


def squared_norms(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows, dtype=float)


def round_into(table: Table, classes: slice, weights: Array) -> tuple[Array, ...]:
    """Fill these classes' codes and scales. Return the norms of what is kept and what is lost."""
    peak = np.maximum(np.abs(weights).max(axis=1), 1e-30)
    unit = pad(weights / peak[:, None], table.width + -table.width % CHUNK)
    fours = np.square(unit).reshape(-1, CHUNK) @ _HALVES
    half_norm = np.sqrt(fours.reshape(len(unit), -1).max(axis=1))
    step = np.maximum(half_norm / HALF_NORM, 1 / 127)
    exact = unit[:, : table.width] / step[:, None]
    codes = np.rint(exact)
    table.codes[classes] = codes + CODE_OFFSET
    scale = table.scale[classes] = peak * step
    exact -= codes
    return tuple(np.sqrt(np.vecdot(part, part)) * scale.astype(float) for part in (codes, exact))


def pack(codes: Array, bits: int) -> Array:
    """In a word of four bytes, each field from the lowest holds the next four codes."""
    fields = codes.astype(np.uint8).view(np.uint32).reshape(len(codes), -1, 8 // bits)
    words = reduce(np.bitwise_or, (fields[..., at] << at * bits for at in range(8 // bits)))
    return words.view(np.uint8)


def weights_at(table: Table, positions: Array) -> Array:
    """Return the rounded weights at these positions of an interleaved table."""
    bits, scale = table.bits, table.scale[positions, None]
    packed, whole = np.split(table.codes_at(positions), [table.packed * bits // 8], axis=1)
    whole = whole - np.float32(CODE_OFFSET)
    if table.traits.has_signs:
        signs = np.unpackbits(packed, axis=1, bitorder="little") - np.float32(0.5)
        return np.hstack([signs * scale, whole])
    words = np.ascontiguousarray(packed).view(np.uint32)[..., None]
    fields = (words >> np.arange(0, 8, bits, dtype=np.uint32)).view(np.uint8) & (2**bits - 1)
    levels = fields.reshape(len(whole), -1) - np.float32((2**bits - 1) / 2)
    return np.hstack([levels, whole]) * scale


def by_offset(table: Table) -> Array:
    """Likely winners first: they raise the bar for the rest early."""
    return np.argsort(-table.offset, kind="stable").astype(np.int32)
