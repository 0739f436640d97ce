"""Weights that are kept in 16 or 8 bits, and widened to float32 a block at a time."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .. import _native
from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows, check_rows, owned, require_finite
from .sparse import SparseWeights
from .weights import Float32Weights, Weights, checked_bias

HALF_TYPES = ("float16", "bfloat16")
_CACHED_VALUES = 2**18


def weights_for(matrix: Any, bias: Any) -> Weights:
    """Check a user's arrays, and keep them sparse, or in half precision, if they are."""
    if hasattr(matrix, "tocsr"):
        return SparseWeights.of(matrix, bias)
    if not (isinstance(matrix, np.ndarray) and matrix.dtype.name in HALF_TYPES):
        return Weights.of(matrix, bias)
    bits = owned(matrix, matrix.dtype.newbyteorder("="), matrix).view(np.uint16)
    check_rows(bits, name="weights")
    bias = checked_bias(bias, len(bits)).astype(np.float32)
    weights = HalfWeights(bits, bias, matrix.dtype.name)
    # Magnitudes order like their bits, so the largest of each sign are enough to check.
    largest = np.array([bits.max(), bits.view(np.int16).max()]).astype(np.uint16)
    require_finite(weights.widened(largest), "weights")
    return weights


class ScatteredWeights(Float32Weights):
    """They answer exactly as one float32 matrix would, but make it only a block at a time."""

    @abstractmethod
    def __getitem__(self, index: Any) -> Array: ...

    def __matmul__(self, vector: Array) -> Array:
        return np.concatenate([block @ vector for _, block in self._blocks()])

    def to_array(self) -> Array:
        self.native.widen(0, matrix := np.empty(self.shape, np.float32))
        matrix.flags.writeable = False  # a copy, so a change to it would be lost
        return matrix

    def mean(self, axis: int, dtype: Any = None) -> Array:
        assert axis == 0
        return sum(block.sum(0, dtype) for _, block in self._blocks()) / self.n_classes

    def narrowed_to(self, X: Rows) -> tuple[Weights, Rows]:
        return self, X

    def _multiply(self, X: Array, out: Array) -> None:
        for classes, block in self._blocks():
            np.matmul(X, block.T, out=out[:, classes])

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        for classes in blocks(self.n_classes, self.n_features, _CACHED_VALUES):
            block = np.empty((classes.stop - classes.start, self.n_features), np.float32)
            self.native.widen(classes.start, block)
            yield classes, block


class NarrowWeights(ScatteredWeights):
    """Indexing is the twin of widen.h."""

    def __init__(self, matrix: Array, bias: Array, dtype: type) -> None:
        if matrix.ndim != 2 or matrix.dtype != dtype:
            raise ValueError(f"The weights must be a matrix of {dtype.__name__}.")
        super().__init__(matrix, bias)
        self.dtype, self.value_bytes = np.dtype(np.float32), matrix.itemsize
        _ = self.native  # which refuses parts that do not fit together

    @abstractmethod
    def take(self, classes: Array, bias: Array) -> "NarrowWeights":
        """Return a copy of these classes, as narrow, with this bias."""


class HalfWeights(NarrowWeights):
    def __init__(self, bits: Array, bias: Array, kind: str) -> None:
        if kind not in HALF_TYPES:
            raise ValueError(f"{kind} is not a type of half precision.")
        self.bits, self.kind = bits, kind
        super().__init__(bits, bias, np.uint16)

    def __getitem__(self, index: Any) -> Array:
        return self.widened(self.bits[index])

    def widened(self, bits: Array) -> Array:
        if self.kind == "float16":
            return bits.view(np.float16).astype(np.float32)
        return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)

    def take(self, classes: Array, bias: Array) -> NarrowWeights:
        return HalfWeights(self.bits[classes], bias, self.kind)

    @cached_property
    def native(self) -> _native.Head:
        return _native.Head(self.bits, self.bias, self.kind == "bfloat16")


class Int8Weights(NarrowWeights):
    """Class c has the weights centre + gain * (scale[c] * codes[c])."""

    def __init__(self, codes: Array, bias: Array, scale: Array, gain: Array, centre: Array) -> None:
        self.codes, self.scale, self.gain, self.centre = codes, scale, gain, centre
        super().__init__(codes, bias, np.int8)
        self.nbytes += scale.nbytes

    def __getitem__(self, index: Any) -> Array:
        parts = np.broadcast_arrays(self.centre, self.gain, self.scale[:, None], self.codes)
        centre, gain, scale, codes = (part[index] for part in parts)
        return centre + gain * (scale * codes)

    def take(self, classes: Array, bias: Array) -> NarrowWeights:
        return Int8Weights(self.codes[classes], bias, self.scale[classes], self.gain, self.centre)

    @cached_property
    def native(self) -> _native.Head:
        return _native.Head(self.codes, self.bias, self.scale, self.gain, self.centre)
