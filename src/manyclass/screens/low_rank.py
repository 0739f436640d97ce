"""The screen at low rank."""

import numpy as np

from ..index.screen.encoders import Projector
from ..index.screen.rounding import (
    CACHED_VALUES,
    HALF_NORM,
    ROW_PEAK,
    by_offset,
    empty_table,
    interleaved,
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


class Projected:
    """A table that is scanned with the outputs of pseudo-classifiers."""

    def __init__(
        self,
        weights: Weights,
        factors: Factors,
        projector: Projector,
        table: Table,
        explained: Array,
        rounding: Array,
    ) -> None:
        """A class's spread is the deviation of what it leaves out, and of its `rounding`."""
        self.rank, self.projector, self.table = projector.rank, projector, table
        self.mean_class = to_float32(factors.mean_class)
        table.spread[:] = np.sqrt(np.maximum(factors.variance - explained, 0) + rounding)
        mean_scores = weights @ factors.mean_row - factors.mean_class @ factors.mean_row
        table.offset[:] = weights.bias + mean_scores

    def screen(self, order: Array | None = None) -> Screen:
        order = by_offset(self.table) if order is None else order
        table = interleaved(self.table, order, self.table.entry_bytes)
        return Screen(self.mean_class, order, Scan(self.projector, table, Margin(0.0)))


class LowRank(Projected):
    """A prefix of the factors in int8."""

    def __init__(self, weights: Weights, factors: Factors, rank: int) -> None:
        decoder, size = factors.leading(rank)
        projector = _projector(factors, np.sqrt(size))
        table = empty_table(len(decoder), len(projector.bias))
        explained, rounding = np.empty((2, len(decoder)))
        row_step = max(np.sqrt(size.sum() / 2) / HALF_NORM, 2 * np.sqrt(size[0]) / ROW_PEAK)
        for classes in blocks(len(decoder), len(size), CACHED_VALUES):
            explained[classes] = squared_norms(block := decoder[classes])
            norm, error = round_into(table, classes, block / to_float32(np.sqrt(size)))
            rounding[classes] = error**2 * size.mean() + (norm * row_step) ** 2 / 12
        super().__init__(weights, factors, projector, table, explained, rounding)


def _projector(factors: Factors, gain: Array) -> Projector:
    rank = len(gain)
    weights = factors.projection[:, :rank] * gain
    # The norm of what a row leaves out would cost a full rotation. Its last coordinates are
    # free, and are large when the ones after them are.
    n_last = min(rank, max(rank // 2, _STEADY_COORDINATES))
    spread_weights = (np.arange(rank) >= rank - n_last) / gain / np.sqrt(n_last)
    parts = (weights, -factors.mean_row @ weights, spread_weights)
    return Projector(rank, *(pad(to_float32(part), LANES) for part in parts))
