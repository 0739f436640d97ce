"""Classes in one bit a coordinate, with errors whose law is known for any row.

A class's first 32 coordinates may be rounded to int8. Its others, with what that rounding left, are
turned by one uniformly random rotation into t, and q keeps their signs, scaled so that q − t is
orthogonal to t (RaBitQ: Gao and Long, 2024). If a row is turned into u, the error u·(q − t) is at
most |u| |q − t| times one coordinate of a random unit vector in D − 1 dimensions. A class's spread
is |q − t| / √(D − 1), so that a margin counts that coordinate's deviations.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...runtime.rows import Array, to_float32
from .rounding import CODE_OFFSET, HALF_NORM
from .table import Table

N_WHOLE = 32


@dataclass(frozen=True, eq=False)
class SignCoder:
    """All that coding one more class takes. The screen's encoder is its counterpart for rows."""

    mean_row: Array
    to_whole: (
        Array  # (n_features, 32 or 0): from a centred class to its int8 codes, before rounding
    )
    to_turned: Array  # (n_features + those, D): from it, and what rounding left, to t
    size_weights: Array  # of a class's features, for float32's sake
    # The row's spread allows for roundings that are in proportion to a class's signs, its whole
    # codes, its size and, but in older files, its size once centred. So its own spread is at least
    # these shares of those.
    floors: Array

    def signs(self, weights: Array, bias: Array, mean_class: Array, n_signs: int) -> "Signs":
        return self.coded(weights, bias, mean_class, n_signs)[0]

    def coded(
        self, weights: Array, bias: Array, mean_class: Array, n_signs: int
    ) -> tuple["Signs", Array]:
        """Return the classes' codes and their t. Only older files keep fewer signs than D."""
        centred = weights - mean_class
        whole = _whole_codes(exact := centred @ self.to_whole)
        turned = np.hstack([centred, exact - whole]) @ self.to_turned
        squares, kept = _norms(turned) ** 2, turned[:, :n_signs]
        scale = squares / np.abs(kept).sum(axis=1).astype(float).clip(1e-300)
        spread = np.sqrt((scale**2 * n_signs - squares).clip(0) / (turned.shape[1] - 1))
        size = _norms(weights * self.size_weights) + _norms(mean_class[None] * self.size_weights)
        own_size = _norms(centred * self.size_weights)
        offset = bias + centred @ self.mean_row.astype(float)
        offset += 4 * np.finfo(np.float32).eps * np.abs(np.nan_to_num(bias))
        return Signs(
            np.packbits(kept > 0, axis=1, bitorder="little"),
            (whole + CODE_OFFSET).astype(np.uint8),
            scale,
            spread,
            np.sqrt(squares),
            np.column_stack([scale * np.sqrt(n_signs), _norms(whole), size, own_size]),
            to_float32(offset),
        ), turned


class Signs(NamedTuple):
    """Some classes' codes."""

    bits: Array
    whole: Array
    scale: Array  # q's coordinates are plus or minus this
    spread: Array
    norms: Array  # of t
    sizes: Array  # the norms that `floors` are shares of, of which q's is the first
    offset: Array

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def table(self, floors: Array) -> Table:
        least = (self.sizes[:, : len(floors)] * floors).max(axis=1)
        spread = to_float32(np.maximum(self.spread, least))
        codes, n_signs = np.hstack([self.bits, self.whole]), 8 * self.bits.shape[1]
        return Table(codes, to_float32(2 * self.scale), self.offset, spread, n_signs, bits=1)

    def floors(self, share: float) -> Array:
        """Return those that would each raise this share of the spreads."""
        shares = (self.spread[:, None] / self.sizes.clip(1e-30))[self.spread > 0]
        return np.quantile(shares, share, axis=0).clip(1e-30, 1e30) if len(shares) else np.ones(4)


def _whole_codes(exact: Array) -> Array:
    """Round to int8, after shrinking any entry that would overflow the kernels' sums."""
    if not exact.size:
        return exact
    halves = np.sqrt(np.square(exact, dtype=float).reshape(len(exact), -1, 2, 2).sum(axis=(1, 3)))
    excess = np.maximum(halves.max(axis=1) / HALF_NORM, np.abs(exact).max(axis=1) / 127)
    return to_float32(np.rint(exact / np.maximum(excess, 1)[:, None]))


def _norms(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))
