"""A second bit for each turned coordinate, which halves a class's error.

With t and q as in index/screen/signs.py, the second bits r push q's coordinates outward where t's
are large, and inward elsewhere. Large is so chosen that r·t is almost 0. Then q + β r − t is again
orthogonal to t, so its error has the same law, and the scan's estimate needs only β u·r added.
"""

from typing import NamedTuple, Self

import numpy as np

from ...index.screen.signs import Signs
from ...index.screen.stages import ResidualSigns
from ...runtime.rows import Array, to_float32

# A class's spread halves, so the part of a row's that stands for rounding must count twice.
_ROUNDING_GAIN = 2.0


class Residuals(NamedTuple):
    """Some classes' second bits, and the error that is left with them."""

    bits: Array
    step: Array  # β
    error: Array  # the norm of q + β r − t
    along: Array  # and of its part along t, which no rotation averages out
    size: Array  # the norm of q + β r

    @classmethod
    def of(cls, turned: Array, scale: Array) -> Self:
        """`scale` is the size of q's coordinates."""
        sizes = np.abs(turned)
        ordered = np.sort(sizes)
        sums = ordered.cumsum(axis=1)
        first_large = np.abs(sums - ordered - sums[:, -1:] / 2).argmin(axis=1, keepdims=True)
        is_large = sizes >= np.take_along_axis(ordered, first_large, axis=1)
        outward, left = np.where(is_large, 1.0, -1.0), sizes - scale[:, None]
        step = np.vecdot(left, outward) / turned.shape[1]
        left -= step[:, None] * outward
        return cls(
            np.packbits(is_large == (turned > 0), axis=1, bitorder="little"),
            step,
            np.linalg.norm(left, axis=1),
            np.abs(np.vecdot(left, sizes))
            / np.linalg.norm(sizes.astype(float), axis=1).clip(1e-300),
            np.linalg.norm(sizes - left, axis=1),
        )

    def stage(self, signs: Signs, floors: Array, order: Array, margin: float) -> ResidualSigns:
        least = np.maximum((signs.sizes * floors).max(axis=1), self.size * floors[0])
        spread = self.error / np.sqrt(8 * self.bits.shape[1] - 1)
        spread = np.maximum(spread, least / _ROUNDING_GAIN) + self.along / margin
        scale, spread = to_float32(2 * self.step[order]), to_float32(spread[order])
        return ResidualSigns(self.bits[order], scale, spread, margin, _ROUNDING_GAIN)
