"""Weights that another program keeps, and reads for the C library (native/library/host.cpp)."""

from typing import Any, Self

import numpy as np

from ...runtime.blocks import blocks
from ...runtime.rows import Array, to_float32
from .base import Weights
from .dense import DroppedWeights


class HostedWeights(DroppedWeights):
    """The bias, and a checksum for each class, by which any other weights are refused."""

    bias: Any = None  # in place of the property that refuses

    def __init__(self, n_features: int, bias: Array, checksums: Array, scale: float) -> None:
        """`scale` takes the host's weights to the head's."""
        super().__init__(len(bias), n_features)
        self.bias, self.checksums, self.scale = bias, checksums, scale

    @classmethod
    def of(cls, weights: Weights, scale: float) -> Self:
        """A checksum is a weighted sum, so that the last bit of a widened weight may differ."""
        pattern = np.sin(np.arange(1.0, weights.n_features + 1) ** 2)
        spans = blocks(weights.n_classes, weights.n_features, 2**20)
        checksums = np.concatenate([weights[classes] @ pattern for classes in spans])
        return cls(weights.n_features, to_float32(weights.bias), to_float32(checksums), scale)
