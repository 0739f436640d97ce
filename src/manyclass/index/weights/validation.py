"""Check a user's weights, and choose how to store them."""

from typing import Any

import numpy as np

from ...runtime.rows import check_rows, is_sparse, owned, require_finite
from .base import Weights, require_one_each
from .dense import MAX_FLOAT64_WEIGHTS, dense_weights, is_far_from_centred
from .low_precision import HALF_TYPES, HalfWeights
from .sparse import SparseWeights


def weights_for(given: Any, bias: Any = None) -> Weights:
    """Sparse or half-precision weights stay so. A bias of minus infinity bars a class."""
    is_half = isinstance(given, np.ndarray) and given.dtype.name in HALF_TYPES
    matrix = (
        owned(given, given.dtype.newbyteorder("="), given).view(np.uint16) if is_half else given
    )
    matrix = check_rows(matrix, name="weights")
    bias = np.zeros(matrix.shape[0]) if bias is None else np.asarray(bias, dtype=np.float64)
    require_finite(bias[bias != -np.inf], "bias")
    require_one_each(bias, matrix.shape[0])
    if is_half:
        return HalfWeights(matrix, bias.astype(np.float32), given.dtype.name).checked()
    require_finite(matrix, "weights")
    if is_sparse(matrix):
        return SparseWeights.of(matrix, bias)
    needs_digits = matrix.size <= MAX_FLOAT64_WEIGHTS or is_far_from_centred(matrix, bias)
    dtype = np.float64 if matrix.dtype == np.float64 and needs_digits else np.float32
    return dense_weights(owned(matrix, dtype, given), bias.astype(dtype))
