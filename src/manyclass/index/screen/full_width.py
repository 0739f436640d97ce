"""The screen at full width."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...runtime.blocks import blocks
from ...runtime.moments import Moments
from ...runtime.progress import track
from ...runtime.rows import LANES, Array, pad, to_float32
from ..weights.base import Weights
from .encoders import Balancer
from .rounding import (
    CACHED_VALUES,
    CHUNK,
    ERROR_WEIGHT,
    STEPS,
    by_offset,
    empty_table,
    pack,
    round_into,
)
from .screen import Screen
from .stages import Bound, Refine, Scan, Unverified
from .table import Table

NARROW = 128  # features
_EPSILON = float(np.finfo(np.float32).eps)


class FullWidth:
    """The whole head in int8, with bounds that hold for any row.

    For a balanced row x and class w, rounded to x^ and w^, and any κ, Cauchy–Schwarz gives
        x·w − x^·w^ = x·(w − w^) + (x − x^)·w^
                    ≤ sqrt(|x|² + κ² |x − x^|²) · sqrt(|w − w^|² + |w^|² / κ²),
    the row's spread times the class's. Both that and the offset are widened by the most that
    float32 can misround a score, so the bound covers the very number that verification computes.
    """

    error_weight = ERROR_WEIGHT  # κ

    def __init__(self, weights: Weights, rows: Moments) -> None:
        self.mean_class = to_float32(weights.coarse_mean)
        self.balancer = balancer_for(weights, rows, self.error_weight)
        self.table = self._empty_table(*weights.shape)
        self._row_norm = np.linalg.norm(rows.deviation() * self.balancer.gain)
        self._norms = np.zeros(weights.n_classes)
        fill = partial(fill_rigorously, self.balancer, self.mean_class, self._round)
        # What overflows makes the table's reach infinite, and then no row is screened.
        with np.errstate(over="ignore", invalid="ignore"):
            for block in track(
                blocks(weights.n_classes, weights.n_features, CACHED_VALUES), "Quantising"
            ):
                self._norms[block] = fill(self.table, block, weights[block], weights.bias[block])

    def _empty_table(self, n_classes: int, n_features: int) -> Table:
        return empty_table(n_classes, n_features + -n_features % 64)

    def _round(self, table: Table, classes: slice, weights: Array) -> tuple[Array, ...]:
        return round_into(table, classes, weights)

    def _scanned_bytes(self) -> int:
        return len(self.mean_class) + -len(self.mean_class) % LANES

    def screen(self) -> Screen:
        table = self.table.interleaved(order := self._order(), self._scanned_bytes())
        return Screen(self.mean_class, order, Scan(self.balancer, table, Bound()))

    def _order(self) -> Array:
        """A narrow table goes by its ceilings for a typical row (native/core/ceilings.h)."""
        if self.table.bits < 8 or len(self.mean_class) > NARROW:
            return by_offset(self.table)
        with np.errstate(over="ignore", invalid="ignore"):
            ceilings = self.table.offset + self._row_norm * self._norms
        return np.argsort(-ceilings, kind="stable").astype(np.int32)

    def part(self, classes: Array) -> Screen:
        """Return a screen that estimates these classes' scores, less the mean class's."""
        scan = Scan(
            self.balancer, self.table.interleaved(classes, self._scanned_bytes()), Unverified()
        )
        return Screen(0 * self.mean_class, np.arange(len(classes), dtype=np.int32), scan)

    def refining(self, screen: Screen, margin: float = 1.0) -> Screen:
        return replace(screen, refinements=(Refine(self.balancer, self.table, None, margin),))


class FourBitFullWidth(FullWidth):
    """The same bounds from half the bytes. They are looser, so refinement must follow."""

    error_weight = 18.0  # the bound is tightest between the two sides' own ratios, about 8 and 48

    def _empty_table(self, n_classes: int, n_features: int) -> Table:
        width = n_features + -n_features % CHUNK
        return Table(*empty_table(n_classes, width // 2).arrays, width, 4)

    def _round(self, table: Table, classes: slice, weights: Array) -> tuple[Array, ...]:
        peak = np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-30)
        unit = weights / peak
        # Between the best step for a normal variable and one that clips nothing.
        normal = STEPS[4] * np.sqrt(np.vecdot(unit, unit) / unit.shape[1])[:, None]
        step = np.maximum(np.maximum(normal, np.sqrt(normal / 7.5)), 1e-30)
        levels = np.floor(pad(exact := unit / step, CHUNK)).clip(-8, 7) + 0.5
        table.codes[classes] = pack(levels + 7.5, 4)
        scale = table.scale[classes] = (peak * step)[:, 0]
        exact -= levels[:, : exact.shape[1]]
        return tuple(np.sqrt(np.vecdot(v, v)) * scale.astype(float) for v in (levels, exact))

    def _scanned_bytes(self) -> int:
        return self.table.entry_bytes


def balancer_for(weights: Weights, rows: Moments, error_weight: float = ERROR_WEIGHT) -> Balancer:
    gain = np.sqrt(weights.moments.deviation() / rows.deviation()).clip(1e-30, 1e30)
    return Balancer(to_float32(rows.mean), to_float32(gain), error_weight)


def fill_rigorously(
    balancer: Balancer,
    mean_class: Array,
    rounder: Callable[[Table, slice, Array], tuple[Array, ...]],
    table: Table,
    entries: slice,
    weights: Array,
    bias: Array,
) -> Array:
    """Fill a table's entries for these classes with `FullWidth`'s bounds. Return their norms."""
    mean, gain, centred = balancer.mean, balancer.gain, weights - mean_class
    norm, error = rounder(table, entries, centred / gain)
    rounding = (len(mean) / LANES + 16) * _EPSILON  # a lane's additions, and a few more
    mean_norm = np.linalg.norm(mean_class / gain.astype(float))
    spread = np.hypot(error, norm / balancer.error_weight)
    spread += rounding * (norm + error + 2 * mean_norm)
    table.spread[entries] = spread * (1 + rounding)

    size = np.abs(centred) @ np.abs(mean) + 2 * (np.abs(mean_class) @ np.abs(mean))
    slack = rounding * size + 4 * _EPSILON * np.abs(np.nan_to_num(bias))
    table.offset[entries] = bias + centred @ mean.astype(float) + slack
    return norm
