"""The screen at full width."""

import numpy as np

from ..heads.screen import Screen
from ..heads.stages import Balancer, Refine, Scan
from ..heads.weights import Weights
from ..runtime.blocks import blocks
from ..runtime.progress import track
from ..runtime.rows import LANES, Array, Rows, to_float32
from .moments import Moments
from .rounding import CACHED_VALUES, by_offset, empty_table, interleaved, round_into

_EPSILON = float(np.finfo(np.float32).eps)
_ERROR_WEIGHT = 64.0  # about a vector's norm over the norm of its rounding error


class FullWidth:
    """The whole head in int8, with bounds that hold for any row.

    For a balanced row x and class w, rounded to x^ and w^, and any κ, Cauchy–Schwarz gives
        x·w − x^·w^ = x·(w − w^) + (x − x^)·w^
                    ≤ sqrt(|x|² + κ² |x − x^|²) · sqrt(|w − w^|² + |w^|² / κ²),
    the row's spread times the class's. Both that and the offset are widened by the most that
    float32 can misround a score, so the bound covers the very number that verification computes.
    """

    def __init__(self, weights: Weights, X: Rows) -> None:
        rows, classes = Moments.of(X), Moments.of(weights)
        self.mean_class = to_float32(classes.mean)
        gain = np.sqrt(classes.deviation() / rows.deviation()).clip(1e-30, 1e30)
        self.balancer = Balancer(to_float32(rows.mean), to_float32(gain), _ERROR_WEIGHT)
        self.table = empty_table(weights.n_classes, -(-weights.n_features // 64) * 64)
        # What overflows makes the table's reach infinite, and then no row is screened.
        with np.errstate(over="ignore", invalid="ignore"):
            for block in track(
                blocks(weights.n_classes, weights.n_features, CACHED_VALUES), "Quantising"
            ):
                self._fill(block, weights[block], weights.bias[block])

    def _fill(self, classes: slice, weights: Array, bias: Array) -> None:
        mean, gain = self.balancer.mean, self.balancer.gain
        centred = weights - self.mean_class
        norm, error = round_into(self.table, classes, centred / gain)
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
        table = interleaved(self.table, order, width)
        return Screen(self.mean_class, order, (Scan(self.balancer, table, margin=1.0),))

    def refining(self, screen: Screen) -> Screen:
        return screen.with_stages(*screen.stages, Refine(self.balancer, self.table))
