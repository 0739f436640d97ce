"""The int8 screens: at low rank from the factors, and at full width with rigorous bounds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..blocks import blocks, track
from ..head import LinearHead
from ..rows import LANES, Array, Rows, as_panels, pad, to_float32
from .factorise import Factors
from .moments import Moments
from .table import CACHED_VALUES, HALF_NORM, ROW_PEAK, Table

_EPSILON = float(np.finfo(np.float32).eps)
_ERROR_WEIGHT = 64.0  # about a vector's norm over the norm of its rounding error
_STEADY_COORDINATES = 64  # the norm of fewer is too noisy
_MAX_PACKED_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Projector:
    """The pseudo-classifiers. A row's spread is the norm of outputs * spread_weights."""

    weights: Array  # (n_features, width)
    bias: Array
    spread_weights: Array

    @property
    def panels(self) -> Array:
        # Dense rows want a panel in one piece. Wide sparse ones want a feature in one piece.
        panels = as_panels(self.weights)
        return np.ascontiguousarray(panels) if panels.size <= _MAX_PACKED_VALUES else panels


@dataclass(frozen=True, eq=False)
class Balancer:
    """Maps a row to (row − mean) * gain, which spans the int8 range as evenly as the weights do."""

    mean: Array
    gain: Array
    error_weight: float


@dataclass(frozen=True, eq=False)
class Screen:
    """Everything that the native search reads but the head. native/screen.h has the same fields."""

    mean_class: Array
    table: Table
    order: Array
    projector: Projector | None = None
    balancer: Balancer | None = None
    refinement: Table | None = None
    router: Table | None = None
    group_size: int = 0

    @property
    def reach(self) -> float:
        tables = (self.table, self.refinement, self.router)
        return float(np.max([table.reach() for table in tables if table]))

    @property
    def width(self) -> int:
        return self.table.codes.shape[1] * 4

    def refined_by(self, full: "FullWidth") -> Self:
        return replace(self, balancer=full.balancer, refinement=full.table)


class FullWidth:
    """The whole head in int8, with bounds that hold for any row.

    For a balanced row x and class w, rounded to x^ and w^, and any κ, Cauchy–Schwarz gives
        x·w − x^·w^ = x·(w − w^) + (x − x^)·w^
                    ≤ sqrt(|x|² + κ² |x − x^|²) · sqrt(|w − w^|² + |w^|² / κ²),
    the row's spread times the class's. Both that and the offset are widened by the most that
    float32 can misround a score, so the bound covers the very number that verification computes.
    """

    def __init__(self, head: LinearHead, X: Rows) -> None:
        rows, classes = Moments.of(X), Moments.of(head.weights)
        self.mean_class = to_float32(classes.mean)
        gain = np.sqrt(classes.deviation() / rows.deviation()).clip(1e-30, 1e30)
        self.balancer = Balancer(to_float32(rows.mean), to_float32(gain), _ERROR_WEIGHT)
        self.table = Table.empty(head.n_classes, -(-head.n_features // 64) * 64)
        # What overflows makes the table's reach infinite, and then no row is screened.
        with np.errstate(over="ignore", invalid="ignore"):
            for block in track(
                blocks(head.n_classes, head.n_features, CACHED_VALUES), "Quantising"
            ):
                self._fill(block, head.weights[block], head.bias[block])

    def _fill(self, classes: slice, weights: Array, bias: Array) -> None:
        mean, gain = self.balancer.mean, self.balancer.gain
        centred = weights - self.mean_class
        norm, error = self.table.fill(classes, centred / gain)
        rounding = (len(mean) / LANES + 16) * _EPSILON  # a lane's additions, and a few more
        mean_norm = np.linalg.norm(self.mean_class / gain.astype(float))
        spread = np.hypot(error, norm / _ERROR_WEIGHT) + rounding * (norm + error + 2 * mean_norm)
        self.table.spread[classes] = spread * (1 + rounding)

        size = np.abs(centred) @ np.abs(mean) + 2 * (np.abs(self.mean_class) @ np.abs(mean))
        slack = rounding * size + 4 * _EPSILON * np.abs(bias)
        self.table.offset[classes] = bias + centred @ mean.astype(float) + slack

    def screen(self, order: Array | None = None) -> Screen:
        order = by_offset(self.table) if order is None else order
        width = -(-len(self.mean_class) // LANES) * LANES
        table = self.table.interleaved(order, width)
        return Screen(self.mean_class, table, order, balancer=self.balancer)


class LowRank:
    """A prefix of the factors in int8. A class's spread is the deviation of what it leaves out."""

    def __init__(self, head: LinearHead, factors: Factors, rank: int) -> None:
        self.rank = rank = min(rank, factors.rank)
        self.mean_class = to_float32(factors.mean_class)
        decoder = factors.decoder[:, :rank]
        # Each factor's size is split evenly between the two sides that are rounded.
        size = np.sqrt(np.einsum("ij,ij->j", decoder, decoder, dtype=float) / len(decoder))
        size = np.where(size > 0, size, 1)
        self.projector = _projector(factors, np.sqrt(size))
        self.table = Table.empty(head.n_classes, len(self.projector.bias))

        row_step = max(np.sqrt(size.sum() / 2) / HALF_NORM, 2 * np.sqrt(size[0]) / ROW_PEAK)
        for classes in blocks(head.n_classes, rank, CACHED_VALUES):
            block = decoder[classes]
            norm, error = self.table.fill(classes, block / to_float32(np.sqrt(size)))
            left_out = factors.variance[classes] - np.einsum("ij,ij->i", block, block, dtype=float)
            rounding = error**2 * size.mean() + (norm * row_step) ** 2 / 12
            self.table.spread[classes] = np.sqrt(np.maximum(left_out, 0) + rounding)
        mean_scores = head.weights @ factors.mean_row - factors.mean_class @ factors.mean_row
        self.table.offset[:] = head.bias + mean_scores

    def screen(self, order: Array | None = None) -> Screen:
        order = by_offset(self.table) if order is None else order
        table = self.table.interleaved(order, len(self.projector.bias))
        return Screen(self.mean_class, table, order, projector=self.projector)


def _projector(factors: Factors, gain: Array) -> Projector:
    rank = len(gain)
    weights = factors.projection[:, :rank] * gain
    # The norm of what a row leaves out would cost a full rotation. Its last coordinates are
    # free, and are large when the ones after them are.
    n_last = min(rank, max(rank // 2, _STEADY_COORDINATES))
    spread_weights = (np.arange(rank) >= rank - n_last) / gain / np.sqrt(n_last)
    parts = (weights, -factors.mean_row @ weights, spread_weights)
    return Projector(*(pad(to_float32(part), LANES) for part in parts))


def by_offset(table: Table) -> Array:
    """Likely winners first: they raise the bar for the rest early."""
    return np.argsort(-table.offset, kind="stable").astype(np.int32)
