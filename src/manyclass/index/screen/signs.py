"""Classes in one bit a coordinate, with errors whose law is known for any row.

A class's first 32 coordinates are rounded to int8. Its others, with what that rounding left, are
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
from .rounding import CHUNK, CODE_OFFSET, HALF_NORM
from .table import Table

N_WHOLE = 32


@dataclass(frozen=True, eq=False)
class SignCoder:
    """All that coding one more class takes. The screen's encoder is its counterpart for rows."""

    mean_row: Array
    to_whole: Array  # (n_features, 32): from a centred class to its int8 codes, before rounding
    to_turned: Array  # (n_features + 32, D): from it, and what rounding left, to t
    size_weights: Array  # of a class's features, for float32's sake
    # The row's spread allows for roundings that are in proportion to a class's signs, its whole
    # codes and its size. So its own spread is at least these shares of those.
    floors: Array

    def signs(self, weights: Array, bias: Array, mean_class: Array) -> "Signs":
        centred = weights - mean_class
        whole = _whole_codes(exact := centred @ self.to_whole)
        turned = np.hstack([centred, exact - whole]) @ self.to_turned
        by_chunk = np.abs(turned).reshape(len(turned), -1, CHUNK).sum(axis=2)
        size = _norms(weights * self.size_weights) + _norms(mean_class[None] * self.size_weights)
        offset = bias + centred @ self.mean_row.astype(float)
        offset += 4 * np.finfo(np.float32).eps * np.abs(np.nan_to_num(bias))
        return Signs(
            np.packbits(turned > 0, axis=1, bitorder="little"),
            (whole + CODE_OFFSET).astype(np.uint8),
            by_chunk.cumsum(axis=1, dtype=float),
            np.column_stack([_norms(turned), _norms(whole), size]),
            to_float32(offset),
        )


class Signs(NamedTuple):
    """Some classes' codes, from which a table of any whole number of chunks can be cut."""

    bits: Array
    whole: Array
    magnitudes: Array  # of t's coordinates, summed up to the end of each chunk
    norms: Array  # of t, of the whole codes, and of the weights
    offset: Array

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def table(self, n_signs: int, floors: Array) -> Table:
        spread, sizes = self._spreads(n_signs)
        codes = np.hstack([self.bits[:, : n_signs // 8], self.whole])
        columns = 2 * sizes[:, 0] / np.sqrt(n_signs), np.maximum(spread, (sizes * floors).max(1))
        scale, spread = map(to_float32, columns)
        return Table(codes, scale, self.offset, spread, n_signs, bits=1)

    def floors(self, n_signs: int, share: float) -> Array:
        """Return those that would each raise this share of the spreads."""
        spread, sizes = self._spreads(n_signs)
        shares = (spread[:, None] / sizes.clip(1e-30))[spread > 0]
        return np.quantile(shares, share, axis=0).clip(1e-30) if len(shares) else np.ones(3)

    def _spreads(self, n_signs: int) -> tuple[Array, Array]:
        """Return them with the three norms that `floors` are shares of, of which q's is first."""
        squares, sizes = self.norms[:, 0] ** 2, self.norms.copy()
        magnitudes = self.magnitudes[:, n_signs // CHUNK - 1].clip(1e-300)
        sizes[:, 0] = squares / magnitudes * np.sqrt(n_signs)
        n_dimensions = 8 * self.bits.shape[1]
        return np.sqrt((sizes[:, 0] ** 2 - squares).clip(0) / (n_dimensions - 1)), sizes


def _whole_codes(exact: Array) -> Array:
    """Round to int8, after shrinking any entry that would overflow the kernels' sums."""
    halves = np.sqrt(np.square(exact, dtype=float).reshape(len(exact), -1, 2, 2).sum(axis=(1, 3)))
    excess = np.maximum(halves.max(axis=1) / HALF_NORM, np.abs(exact).max(axis=1) / 127)
    return to_float32(np.rint(exact / np.maximum(excess, 1)[:, None]))


def _norms(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))
