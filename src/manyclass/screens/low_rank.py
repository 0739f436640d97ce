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
from ..index.weights.base import Weights
from ..runtime.blocks import blocks
from ..runtime.rows import LANES, Array, pad, to_float32
from .factorise import Factors

_STEADY_COORDINATES = 64  # the norm of fewer is too noisy
_SKETCHED_VALUES = 2**23  # of the classes that a sketch samples
# What a sketch's outputs add to a row's spread. From so few sums, errors have Student's wider
# quantiles. The last is a constant, since a route errs as much on a row that loses nothing.
_SKETCH_WEIGHTS = np.append(np.full(LANES - 1, 1.25 / LANES**0.5), 1.5)


def low_rank(
    weights: Weights,
    factors: Factors,
    rank: int,
    order: Array | None = None,
    sketcher: np.random.Generator | None = None,
) -> Screen:
    """A prefix of the factors in int8. A class's spread is the deviation of all that is lost.

    With a `sketcher`, a lane of further pseudo-classifiers measures what each row loses.
    """
    decoder, size = factors.leading(rank)
    table = empty_table(len(decoder), len(size) + -len(size) % LANES + LANES * bool(sketcher))
    row_step = max(np.sqrt(size.sum() / 2) / HALF_NORM, 2 * np.sqrt(size[0]) / ROW_PEAK)
    for classes in blocks(len(decoder), len(size), CACHED_VALUES):
        left_out = factors.variance[classes] - squared_norms(block := decoder[classes])
        norm, error = round_into(table, classes, block / to_float32(np.sqrt(size)))
        rounding = error**2 * size.mean() + (norm * row_step) ** 2 / 12
        table.spread[classes] = np.sqrt(np.maximum(left_out, 0) + rounding)
    mean_scores = weights @ factors.mean_row - factors.mean_class @ factors.mean_row
    table.offset[:] = weights.bias + mean_scores
    order = by_offset(table) if order is None else order
    sketch = _sketch(weights, factors, rank, table.spread, sketcher) if sketcher else None
    scan = Scan(_projector(factors, np.sqrt(size), sketch), table.interleaved(order), Margin(0.0))
    return Screen(to_float32(factors.mean_class), order, scan)


def _sketch(
    weights: Weights, factors: Factors, rank: int, spreads: Array, rng: np.random.Generator
) -> Array:
    """Return random sums of what the classes lose, over their spreads. On any row, the outputs'
    mean square estimates that of its errors, though it lie where no calibration row did."""
    decoder, size = factors.leading(rank)
    some = rng.permutation(len(spreads))[: max(_SKETCHED_VALUES // weights.n_features, 4 * LANES)]
    mix = rng.standard_normal((len(some), LANES - 1)) / spreads[some, None].clip(1e-30)
    whole = (weights[some] - factors.mean_class).T @ mix
    return (whole - factors.projection[:, : len(size)] @ (decoder[some].T @ mix)) / len(some) ** 0.5


def _projector(factors: Factors, gain: Array, sketch: Array | None) -> Projector:
    rank = len(gain)
    weights = factors.projection[:, :rank] * gain
    # On rows like the calibration rows, the last coordinates are large when those after them are.
    n_last = min(rank, max(rank // 2, _STEADY_COORDINATES))
    spread_weights = (np.arange(rank) >= rank - n_last) / gain / np.sqrt(n_last)
    bias = -factors.mean_row @ weights
    if sketch is not None:
        step, rank = gain[-1], rank + LANES  # so small that they take none of int8's range
        weights = np.hstack([weights, pad(sketch * step, LANES)])
        bias = np.hstack([bias, -factors.mean_row @ sketch * step, step])
        spread_weights = np.hstack([spread_weights, _SKETCH_WEIGHTS / step])
    parts = weights, bias, spread_weights
    return Projector(rank, *(pad(to_float32(part), LANES) for part in parts))
