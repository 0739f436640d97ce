"""Round classes to int8, within the limits that let the kernels sum in 16 bits (kernels.h)."""

from dataclasses import replace
from functools import reduce

import numpy as np

from ...runtime.rows import LANES, Array, pad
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


def interleaved(table: Table, order: Array, n_bytes: int) -> Table:
    """Return these classes laid out for the scan. Padding has an offset of minus infinity."""
    words = table.codes.view(np.uint32)[pad(order, LANES), : n_bytes // 4]
    words = np.ascontiguousarray(words.reshape(-1, LANES, n_bytes // 4).transpose(0, 2, 1))
    return replace(
        table,
        codes=words[..., None].view(np.uint8),
        scale=pad(table.scale[order], LANES),
        offset=pad(table.offset[order], LANES, fill=-np.inf),
        spread=pad(table.spread[order], LANES),
    )


def pack(codes: Array, bits: int) -> Array:
    """In a word of four bytes, each field from the lowest holds the next four codes."""
    fields = codes.astype(np.uint8).view(np.uint32).reshape(len(codes), -1, 8 // bits)
    words = reduce(np.bitwise_or, (fields[..., at] << at * bits for at in range(8 // bits)))
    return words.view(np.uint8)


def weights_at(table: Table, positions: Array) -> Array:
    """Return the rounded weights at these positions of an interleaved table."""
    words = table.codes.view(np.uint32)[positions // LANES, :, positions % LANES]
    bits = table.bits
    packed, whole = np.split(words, [table.packed * bits // 32], axis=1)
    fields = (packed >> np.arange(0, 8, bits, dtype=np.uint32)).view(np.uint8) & (2**bits - 1)
    parts = fields - np.float32((2**bits - 1) / 2), whole.view(np.uint8) - np.float32(CODE_OFFSET)
    return (
        np.hstack([part.reshape(len(words), -1) for part in parts]) * table.scale[positions, None]
    )


def by_offset(table: Table) -> Array:
    """Likely winners first: they raise the bar for the rest early."""
    return np.argsort(-table.offset, kind="stable").astype(np.int32)
