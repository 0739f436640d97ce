"""Weights that are kept in 16 or 8 bits, and widened to float32 a block at a time.

Their indexing is the twin of widen.h.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np

from ... import _native
from ...runtime.rows import Array, require_finite
from .base import Weights

HALF_TYPES = ("float16", "bfloat16")


class HalfWeights(Weights):
    """The bits of float16 or bfloat16 weights."""

    value_bytes = 2

    def __init__(self, bits: Array, bias: Array, kind: str) -> None:
        if kind not in HALF_TYPES or bits.dtype != np.uint16:
            raise ValueError(f"These are not the bits of a type of half precision: {kind}.")
        super().__init__(bits.shape, bias, bits.nbytes)
        self.bits, self.kind = bits, kind
        _ = self.native  # which refuses parts that do not fit together

    def __getitem__(self, index: Any) -> Array:
        return self._widened(self.bits[index])

    @cached_property
    def native(self) -> _native.Head:
        return _native.Head(self.bits, self.bias, self.kind == "bfloat16")

    def checked(self) -> Self:
        # Magnitudes order like their bits, so the largest of each sign are enough to check.
        largest = np.array([self.bits.max(), self.bits.view(np.int16).max()]).astype(np.uint16)
        require_finite(self._widened(largest), "weights")
        return self

    def take(self, classes: Array, bias: Array) -> Weights:
        return HalfWeights(self.bits[classes], bias, self.kind)

    def _widened(self, bits: Array) -> Array:
        if self.kind == "float16":
            return bits.view(np.float16).astype(np.float32)
        return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


class Int8Weights(Weights):
    """Class c has the weights centre + gain * (scale[c] * codes[c]).

    The codes of `fine_features` go on in `fractions`, which count 256ths.
    """

    value_bytes = 1

    def __init__(
        self,
        codes: Array,
        bias: Array,
        scale: Array,
        gain: Array,
        centre: Array,
        fractions: Array | None = None,
        fine_features: Array | None = None,
    ) -> None:
        if codes.dtype != np.int8:
            raise ValueError("The weights must be a matrix of int8.")
        parts = (part for part in (codes, scale, fractions) if part is not None)
        super().__init__(codes.shape, bias, sum(part.nbytes for part in parts))
        self.codes, self.scale, self.gain, self.centre = codes, scale, gain, centre
        self.fractions, self.fine_features = fractions, fine_features
        _ = self.native  # which refuses parts that do not fit together

    def __getitem__(self, index: Any) -> Array:
        classes, *features = index if isinstance(index, tuple) else (index,)
        codes = self.codes[classes].astype(np.float32)
        if self.fractions is not None:
            codes[..., self.fine_features] += self.fractions[classes] / np.float32(256)
        return (self.centre + self.gain * (self.scale[classes, None] * codes))[..., *features]

    @cached_property
    def native(self) -> _native.Head:
        head = _native.Head(self.codes, self.bias, self.scale, self.gain, self.centre)
        fine: Any = self.fine_features
        return head if self.fractions is None else _native.Head(head, self.fractions, fine)

    def take(self, classes: Array, bias: Array) -> Weights:
        fractions = None if self.fractions is None else self.fractions[classes]
        shared = self.gain, self.centre, fractions, self.fine_features
        return Int8Weights(self.codes[classes], bias, self.scale[classes], *shared)
