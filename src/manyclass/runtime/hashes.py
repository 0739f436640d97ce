"""Hashes of rows and texts. Saved models depend on these rules: a change needs a new tag."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np

from .blocks import blocks
from .rows import Array


def text_hashes(texts: Iterable[str], coder: Any) -> Array:
    """Texts that the encoder normalises alike are equal. Case and spacing never count."""
    normalised = getattr(coder, "normalised", str.casefold)
    plain = (" ".join(normalised(text).split()).encode(errors="surrogatepass") for text in texts)
    return np.frombuffer(b"".join(blake2b(text, digest_size=8).digest() for text in plain), "<u8")


def row_hashes(X: Any) -> Array:
    """Rows of equal values in float32 are equal, whether they are dense or sparse."""
    if hasattr(X, "tocsr"):
        X = X.tocsr().astype(np.float32)
        X.sum_duplicates()
        sums = np.append(np.uint64(0), _mixed(X.indices, X.data).cumsum())
        return np.diff(sums[X.indptr])
    X = np.asarray(X)
    columns = np.arange(X.shape[1])
    spans = blocks(len(X), X.shape[1], 2**18)
    return np.concatenate([_mixed(columns, X[at].astype(np.float32)).sum(axis=1) for at in spans])


def _mixed(columns: Array, values: Array) -> Array:
    """SplitMix64's finaliser, of each value's column and bits. A zero gives 0."""
    state = columns.astype(np.uint64) << np.uint64(32) | values.view(np.uint32)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return state * (values != 0)
