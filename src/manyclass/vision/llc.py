"""Locality-constrained linear coding (Wang and others, 2010), and its codebook and pooling.

The nearest word maximises x·w − |w|² / 2, so a codebook is a linear head, and finding a
descriptor's nearest words is a compressed head's `top_k`.
"""

import numpy as np
import scipy.sparse

from .. import _native
from ..blocks import track
from ..decomposition.compress import compress
from ..head import LinearHead
from ..ranking import Ranker
from ..rows import Array, Rows

NEIGHBOURS = 5
_ROUNDS, _RANGE_ROWS = 8, 256


def as_head(words: Array) -> LinearHead:
    return LinearHead(words, -np.vecdot(words, words) / 2, link=None)


def k_means(
    descriptors: Array, n_words: int, rng: np.random.Generator, n_jobs: int | None
) -> Array:
    """Lloyd's algorithm. A word that loses all its descriptors starts again from a random one."""
    n_rows = len(descriptors)
    words = descriptors[np.resize(rng.permutation(n_rows), n_words)]
    for _ in track(range(_ROUNDS), "Learning words"):
        search = compress(as_head(words), descriptors[:_RANGE_ROWS], agreement=1.0)
        nearest = search.predict(descriptors, n_jobs)
        entries = (np.ones(n_rows, np.float32), nearest, np.arange(n_rows + 1))
        counts = np.bincount(nearest, minlength=n_words).astype(np.float32)
        words = scipy.sparse.csc_array(entries, (n_words, n_rows)) @ descriptors
        words /= np.maximum(counts, 1)[:, None]
        words[counts == 0] = descriptors[rng.integers(n_rows, size=np.sum(counts == 0))]
    return words


def code(descriptors: Array, search: Ranker, words: Array) -> tuple[Array, Array]:
    """Return each descriptor's nearest words, and the weights, summing to 1, that rebuild it."""
    if not len(descriptors):
        return np.empty((0, NEIGHBOURS), np.int32), np.empty((0, NEIGHBOURS), np.float32)
    nearest, weights = search._best(descriptors, NEIGHBOURS, None)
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
