"""The screen at low rank."""

import numpy as np

from ..heads.screen import Screen
from ..heads.stages import Projector, Scan
from ..heads.weights import Weights
from ..runtime.blocks import blocks
from ..runtime.rows import LANES, Array, pad, to_float32
from .factorise import Factors
from .rounding import (
    CACHED_VALUES,
    HALF_NORM,
    ROW_PEAK,
    by_offset,
    empty_table,
    interleaved,
    round_into,
)

_STEADY_COORDINATES = 64  # the norm of fewer is too noisy


class LowRank:
    """A prefix of the factors in int8. A class's spread is the deviation of what it leaves out."""

    def __init__(self, weights: Weights, factors: Factors, rank: int) -> None:
        self.rank = rank = min(rank, factors.rank)
        self.mean_class = to_float32(factors.mean_class)
        decoder = factors.decoder[:, :rank]
        # Each factor's size is split evenly between the two sides that are rounded.
        size = np.sqrt(np.einsum("ij,ij->j", decoder, decoder, dtype=float) / len(decoder))
        size = np.where(size > 0, size, 1)
        self.projector = _projector(factors, np.sqrt(size))
        self.table = empty_table(weights.n_classes, len(self.projector.bias))

        row_step = max(np.sqrt(size.sum() / 2) / HALF_NORM, 2 * np.sqrt(size[0]) / ROW_PEAK)
        for classes in blocks(weights.n_classes, rank, CACHED_VALUES):
            block = decoder[classes]
            norm, error = round_into(self.table, classes, block / to_float32(np.sqrt(size)))
            left_out = factors.variance[classes] - np.einsum("ij,ij->i", block, block, dtype=float)
            rounding = error**2 * size.mean() + (norm * row_step) ** 2 / 12
            self.table.spread[classes] = np.sqrt(np.maximum(left_out, 0) + rounding)
        mean_scores = weights @ factors.mean_row - factors.mean_class @ factors.mean_row
        self.table.offset[:] = weights.bias + mean_scores

    def screen(self, order: Array | None = None) -> Screen:
        order = by_offset(self.table) if order is None else order
        table = interleaved(self.table, order, len(self.projector.bias))
        return Screen(self.mean_class, order, (Scan(self.projector, table),))


def _projector(factors: Factors, gain: Array) -> Projector:
    rank = len(gain)
    weights = factors.projection[:, :rank] * gain
    # The norm of what a row leaves out would cost a full rotation. Its last coordinates are
    # free, and are large when the ones after them are.
    n_last = min(rank, max(rank // 2, _STEADY_COORDINATES))
    spread_weights = (np.arange(rank) >= rank - n_last) / gain / np.sqrt(n_last)
    parts = (weights, -factors.mean_row @ weights, spread_weights)
    return Projector(rank, *(pad(to_float32(part), LANES) for part in parts))
