"""Rows that are given more than once."""

from typing import Any

import numpy as np

from .rows import Array, is_sparse


def first_copies(X: Any, y: Array) -> Array:
    """Return, for each row or text, the number of the first that equals it and has its label."""
    if hasattr(X, "tocsr") and is_sparse(X):
        spans = map(slice, X.indptr, X.indptr[1:])
        keys: Any = (hash((X.indices[at].tobytes(), X.data[at].tobytes())) for at in spans)
    else:
        keys = map(_key, X.to_numpy() if hasattr(X, "to_numpy") else X)
    firsts, pairs = dict[Any, int](), zip(keys, y.tolist(), strict=True)
    return np.array([firsts.setdefault(pair, row) for row, pair in enumerate(pairs)])


def _key(row: Any) -> Any:
    if isinstance(row, str):
        return " ".join(row.casefold().split())
    row = np.asarray(row)
    return hash(repr(row.tolist()) if row.dtype == object else row.tobytes())
