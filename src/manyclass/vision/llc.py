"""Locality-constrained linear coding (Wang and others, 2010), and its pooling."""

import numpy as np
import scipy.sparse

from .. import _native
from ..heads.compressed import CompressedHead, index_of
from ..heads.linear import LinearHead
from ..runtime.rows import Array, Rows

NEIGHBOURS = 5


def code(
    descriptors: Array, codebook: LinearHead | CompressedHead, words: Array
) -> tuple[Array, Array]:
    """Return each descriptor's nearest words, and the weights, summing to 1, that rebuild it."""
    if not len(descriptors):
        return np.empty((0, NEIGHBOURS), np.int32), np.empty((0, NEIGHBOURS), np.float32)
    nearest, weights = index_of(codebook).best(descriptors, NEIGHBOURS)
    _native.llc_weights(descriptors, words, nearest, weights)
    return nearest, weights


def pool(
    nearest: Array, weights: Array, centres: Array, n_words: int, pyramid: tuple[int, ...]
) -> Rows:
    """Return one image's row: each word's largest weight in each cell, at unit length."""
    row, start = np.zeros(n_words * sum(side**2 for side in pyramid), np.float32), 0
    for side in pyramid:
        cells: Array = start + (centres * side).astype(np.intp) @ [side, 1]
        np.maximum.at(row, (cells[:, None] * n_words + nearest).ravel(), weights.ravel())
        start += side**2
    used = np.flatnonzero(row > 0).astype(np.int32)
    values = row[used] / (np.linalg.norm(row[used]) or np.float32(1))
    return scipy.sparse.csr_array((values, used, np.array([0, len(used)], np.int32)), (1, len(row)))
