"""Learning the words that descriptors are coded by.

The nearest word maximises x·w − |w|² / 2, so a codebook is a linear head, and finding a
descriptor's nearest words is a compressed head's `top_k`.
"""

import numpy as np
import scipy.sparse

from ..heads.linear import LinearHead
from ..runtime.progress import track
from ..runtime.rows import Array
from ..tuning.compress import compress

_ROUNDS = 8
_RANGE_ROWS = 256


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
