"""A screen whose every shape is known beforehand, for GPUs and exported graphs.

That rules out the margin rule, and sorting all estimates would cost more than making them. So the
shortlist comes from a tournament. Class c runs in heat c mod HEATS, and the heats' winners are
dealt into pools in the same way. The best QUOTA of each pool are verified. Heads often list
their likely classes together, and this dealing keeps those apart.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..index.best import Best
from ..index.plan import Plan
from ..index.screen.rounding import CACHED_VALUES
from ..index.weights.base import Weights
from ..runtime.blocks import blocks
from ..runtime.moments import Moments
from ..runtime.rows import Array, pad, to_float32
from ..runtime.services import Stored
from .factorise import Factors

HEATS = 8192
QUOTA = 8
RANK_STEP = 64
_NO_CLASS = -1e30  # the offset of padding: finite, since a GPU keeps an index in its lowest bits
_CLASS_PEAK = 63  # with a full 8 bits on both sides, AVX2's pairs of products would saturate
_ROOM = 1.5  # for rows whose largest code is beyond any that was seen


@dataclass(frozen=True, eq=False)
class FixedScreen(Stored):
    """Class c scores about offset[c] + scale[c] * codes[c] @ encode(x) + mean_class @ x."""

    mean_row: Array
    gain: Array  # brings features to unit variance
    mean_class: Array
    projection: Array  # float16, (rank, n_features): from a balanced row to its codes
    codes: Array  # int8, (n_classes in whole heats, rank)
    scale: Array
    offset: Array
    shortlist: int  # a power of two, from QUOTA on
    # Whether each row is brought to unit size. In a graph, undoing that takes a pass of its own.
    sizes_rows: bool = True

    @classmethod
    def of(
        cls,
        weights: Weights,
        factors: Factors,
        X: Array,
        rank: int,
        shortlist: int,
        sizes_rows: bool = True,
    ) -> Self:
        """X holds rows that set the range of the codes."""
        decoder, size = factors.leading(rank)
        mean_row, gain = to_float32(factors.mean_row), to_float32(1 / Moments.of(X).deviation())
        projection = factors.projection[:, :rank] * np.sqrt(size) / gain[:, None]
        rows = _balanced(X, mean_row, gain, sizes_rows)[0]
        step = _ROOM * max(np.abs(rows @ projection).max(), 1e-30) / 127
        projection = pad(projection / step, RANK_STEP).T.clip(-6e4, 6e4)

        n_entries = weights.n_classes + -weights.n_classes % HEATS
        codes, scale = np.zeros((n_entries, len(projection)), np.int8), np.zeros(n_entries, "f")
        for classes in blocks(len(decoder), len(size), CACHED_VALUES):
            block = decoder[classes] * to_float32(step / np.sqrt(size))
            scale[classes] = np.maximum(np.abs(block).max(axis=1) / _CLASS_PEAK, 1e-30)
            codes[classes, : len(size)] = np.rint(block / scale[classes, None])
        offset = weights.bias + weights @ factors.mean_row - factors.mean_class @ factors.mean_row
        return cls(
            mean_row,
            gain,
            to_float32(factors.mean_class),
            np.ascontiguousarray(projection, np.float16),
            codes,
            scale,
            pad(to_float32(offset), HEATS, fill=_NO_CLASS),
            shortlist,
            sizes_rows,
        )

    @property
    def plan(self) -> Plan:
        return Plan("screen", len(self.projection), self.shortlist)

    def estimates(self, X: Array) -> Array:
        """Return every entry's score less the mean class's: (n, n_classes in whole heats)."""
        unit, size = _balanced(X, self.mean_row, self.gain, self.sizes_rows)
        rows = np.rint(unit @ to_float32(self.projection.T)).clip(-127, 127)
        sums = [
            rows @ to_float32(heat).T for heat in np.split(self.codes, len(self.codes) // HEATS)
        ]
        return np.hstack(sums) * size * self.scale + self.offset

    def best(self, weights: Weights, X: Array, k: int) -> Best:
        indices, scores = np.empty((len(X), k), np.int32), np.empty((len(X), k), np.float32)
        for rows in blocks(len(X), max(len(self.codes), self.shortlist * weights.n_features)):
            chosen = np.sort(self._finalists(self.estimates(X[rows])))
            real = chosen.clip(max=weights.n_classes - 1)
            exact = np.vecdot(weights[real], X[rows, None]) + weights.bias[real]
            places = np.argsort(np.where(chosen == real, -exact, np.inf), kind="stable")[:, :k]
            indices[rows], scores[rows] = (np.take_along_axis(a, places, 1) for a in (real, exact))
        return indices, scores

    def _finalists(self, estimates: Array) -> Array:
        n_rows, n_pools = len(estimates), self.shortlist // QUOTA
        by_heat = estimates.reshape(n_rows, -1, HEATS)
        seats = np.argpartition(by_heat.max(axis=1).reshape(n_rows, -1, n_pools), -QUOTA, axis=1)
        heats = (seats[:, -QUOTA:] * n_pools + np.arange(n_pools)).reshape(n_rows, -1)
        return np.take_along_axis(by_heat, heats[:, None], axis=2).argmax(axis=1) * HEATS + heats


def _balanced(X: Array, mean_row: Array, gain: Array, sizes_rows: bool) -> tuple[Array, Any]:
    """Return the rows, if asked at unit root mean square, and the size that each was divided by."""
    rows = to_float32((X - mean_row) * gain)
    size = np.sqrt(np.mean(rows**2, axis=1, keepdims=True)).clip(1e-30) if sizes_rows else 1
    return rows / size, size
