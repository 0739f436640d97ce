"""The screen in few bits: at equal bytes, many coarse coordinates beat a few fine ones.

The leading coordinates stay in int8. Each chunk of the others is turned by a random rotation, so
that they are alike, and rounded uniformly. A class's scale then makes its estimate unbiased, as
in RaBitQ (Gao and Long, 2024).
"""

import numpy as np

from ..index.screen.encoders import Projector
from ..index.screen.rounding import (
    CACHED_VALUES,
    CHUNK,
    CODE_OFFSET,
    HALF_NORM,
    ROW_PEAK,
    STEPS,
    pack,
    squared_norms,
)
from ..index.screen.screen import Screen
from ..index.screen.table import Table
from ..index.weights.base import Weights
from ..runtime.blocks import blocks, slices
from ..runtime.rows import Array, pad, to_float32
from .factorise import Factors
from .low_rank import screen_of

N_FINE = 32
_GAINS = 2.0 ** np.arange(0, 5.5, 0.5)
_SAMPLE_CLASSES = 512


def low_bit(
    weights: Weights,
    factors: Factors,
    rank: int,
    bits: int,
    order: Array | None,
    rng: np.random.Generator,
) -> Screen:
    """A prefix of the factors, of which all but the first 32 have this many bits."""
    decoder, size = factors.leading(rank)
    basis = _Basis(size, rng)
    # One scale serves both parts, so a gain shares the fine one's error between class and row.
    sample = basis.of_classes(decoder[:: -(-len(decoder) // _SAMPLE_CLASSES)])
    gain = min(_GAINS, key=lambda gain: np.sqrt(_round(sample, basis, bits, gain)[2]).mean())

    codes = np.empty((len(decoder), basis.n_coarse * bits // 8 + N_FINE), np.uint8)
    scale, offset, spread = np.empty((3, len(decoder)), np.float32)
    for at in blocks(len(decoder), len(size), CACHED_VALUES):
        left_out = factors.variance[at] - squared_norms(block := decoder[at])
        codes[at], scale[at], rounding = _round(basis.of_classes(block), basis, bits, gain)
        spread[at] = np.sqrt(np.maximum(left_out, 0) + rounding)

    outputs = basis.of_rows(factors.projection)
    outputs[:, -N_FINE:] /= gain
    bias = to_float32(-factors.mean_row @ outputs)
    projector = Projector(len(size), outputs, bias, basis.spread_weights())
    table = Table(codes, scale, offset, spread, basis.n_coarse, bits)
    return screen_of(weights, factors, projector, table, order)


class _Basis:
    """The coarse chunks and then the fine part. Classes are equally large in every chunk."""

    def __init__(self, size: Array, rng: np.random.Generator) -> None:
        chunks = [
            slice(N_FINE + at.start, N_FINE + at.stop) for at in slices(len(size) - N_FINE, CHUNK)
        ]
        self._parts, self.n_coarse = [*chunks, slice(0, N_FINE)], len(chunks) * CHUNK
        self._root = np.sqrt(size)
        powers = np.array([size[at].sum() / CHUNK for at in chunks])
        self._gains = np.append(np.sqrt(powers.mean() / powers), 1)
        # The mean square of a row's coordinates in each part.
        self.row_powers = np.append(powers, size[:N_FINE].mean()) / self._gains**2
        self._turns = [
            np.linalg.qr(rng.standard_normal((width, at.stop - at.start))).Q.T
            for at, width in zip(self._parts, [CHUNK] * len(chunks) + [N_FINE], strict=True)
        ]

    def of_classes(self, decoder: Array) -> Array:
        return self._turned(decoder, 1 / self._root, self._gains)

    def of_rows(self, projection: Array) -> Array:
        return self._turned(projection, self._root, 1 / self._gains)

    def spread_weights(self) -> Array:
        """As at low rank, the later half of the factors stands for those that are left out."""
        counts = np.array([at.stop - at.start for at in self._parts[:-1]])
        counts *= counts.cumsum() > counts.sum() / 2
        squares = counts / counts.sum() / CHUNK / self.row_powers[:-1]
        return pad(to_float32(np.sqrt(squares).repeat(CHUNK)), self.n_coarse + N_FINE)

    def _turned(self, values: Array, by_factor: Array, by_part: Array) -> Array:
        parts = zip(self._parts, self._turns, by_part, strict=True)
        return np.hstack(
            [
                to_float32(values[:, at]) @ to_float32(by_factor[at, None] * turn * gain)
                for at, turn, gain in parts
            ]
        )


def _round(turned: Array, basis: _Basis, bits: int, gain: float) -> tuple[Array, Array, Array]:
    """Return the codes, the scales, and the variance that rounding adds to each estimate."""
    coarse, fine = turned[:, :-N_FINE], turned[:, -N_FINE:].astype(float) * gain
    halves = np.square(fine).reshape(len(fine), -1, 2, 2).sum(axis=(1, 3))
    least = np.maximum(np.sqrt(halves.max(axis=1)) / HALF_NORM, abs(fine).max(axis=1) / 127)
    least, squares = np.maximum(least, 1e-30), squared_norms(coarse)
    step, middle = np.maximum(STEPS[bits] * np.sqrt(squares / basis.n_coarse), least), 2**bits / 2
    levels = np.floor(coarse / to_float32(step[:, None])).clip(-middle, middle - 1) + 0.5
    along = np.vecdot(levels, coarse).astype(float)
    scale = np.maximum(squares / np.maximum(along, 1e-300), least)
    whole = np.rint(fine / scale[:, None]) + CODE_OFFSET

    powers, fine_power = basis.row_powers[:-1], basis.row_powers[-1] / gain**2
    row_step = max(np.sqrt(powers.max() * CHUNK / 2) / HALF_NORM, 2.5 * fine_power**0.5 / ROW_PEAK)
    kept = np.vecdot(levels, levels) * scale**2
    variance = (
        np.maximum(kept - 2 * scale * along + squares, 0) * powers.mean()
        + N_FINE * scale**2 / 12 * fine_power
        + (kept + halves.sum(axis=1)) * row_step**2 / 12
    )
    return np.hstack([pack(levels + (middle - 0.5), bits), whole.astype(np.uint8)]), scale, variance
