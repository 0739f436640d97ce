"""The screen at low rank."""

import numpy as np

from ..index.screen.encoders import Projector
from ..index.screen.rounding import (
    CACHED_VALUES,
    HALF_NORM,
    ROW_PEAK,
    by_offset,
    empty_table,
    round_into,
    squared_norms,
)
from ..index.screen.screen import Screen
from ..index.screen.stages import Margin, Scan
from ..index.screen.table import Table
from ..index.weights.base import Weights
from ..runtime.blocks import blocks
from ..runtime.rows import LANES, Array, pad, to_float32
from .factorise import Factors

_STEADY_COORDINATES = 64  # the norm of fewer is too noisy


def low_rank(weights: Weights, factors: Factors, rank: int, order: Array | None = None) -> Screen:
    """A prefix of the factors in int8. A class's spread is the deviation of all that is lost."""
    decoder, size = factors.leading(rank)
    table = empty_table(len(decoder), len(size) + -len(size) % LANES)
    row_step = max(np.sqrt(size.sum() / 2) / HALF_NORM, 2 * np.sqrt(size[0]) / ROW_PEAK)
    for classes in blocks(len(decoder), len(size), CACHED_VALUES):
        left_out = factors.variance[classes] - squared_norms(block := decoder[classes])
        norm, error = round_into(table, classes, block / to_float32(np.sqrt(size)))
        rounding = error**2 * size.mean() + (norm * row_step) ** 2 / 12
        table.spread[classes] = np.sqrt(np.maximum(left_out, 0) + rounding)
    return screen_of(weights, factors, _projector(factors, np.sqrt(size)), table, order)


def screen_of(
    weights: Weights, factors: Factors, projector: Projector, table: Table, order: Array | None
) -> Screen:
    """Fill the table's offsets, and lay it out. By default the likeliest classes come first."""
    mean_scores = weights @ factors.mean_row - factors.mean_class @ factors.mean_row
    table.offset[:] = weights.bias + mean_scores
    order = by_offset(table) if order is None else order
    scan = Scan(projector, table.interleaved(order), Margin(0.0))
    return Screen(to_float32(factors.mean_class), order, scan)


def _projector(factors: Factors, gain: Array) -> Projector:
    rank = len(gain)
    weights = factors.projection[:, :rank] * gain
    # On rows like the calibration rows, the last coordinates are large when those after them are.
    n_last = min(rank, max(rank // 2, _STEADY_COORDINATES))
    spread_weights = (np.arange(rank) >= rank - n_last) / gain / np.sqrt(n_last)
    parts = weights, -factors.mean_row @ weights, spread_weights
    return Projector(rank, *(pad(to_float32(part), LANES) for part in parts))
