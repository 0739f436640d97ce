"""Measure speed against plain float32 scoring. Timings are reported; nothing is decided by them."""

import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from ...heads.compressed import weights_of
from ...heads.linear import LinearHead
from ...runtime.blocks import blocks
from ...runtime.rows import Array, Rows, is_sparse


def baseline(head: LinearHead, sparse: bool) -> Callable[[Rows], Array]:
    """Return what a user would write: ``X @ W.T + b`` in blocks, then argmax."""
    weights = weights_of(head).in_float32
    if weights.by_class is not None:
        by_feature = weights.by_class.T.tocsr()
    else:
        by_feature = np.ascontiguousarray(weights.to_array().T) if sparse else weights.to_array().T

    def best_class(X: Rows) -> Array:
        scores = X @ by_feature
        scores = scores.toarray() if is_sparse(scores) else scores
        scores += weights.bias
        return scores.argmax(axis=1)

    def predict(X: Rows) -> Array:
        spans = blocks(X.shape[0], head.n_classes, max(2**22, 256 * head.n_classes))
        if len(spans) == 1:
            return best_class(X)
        return np.concatenate([best_class(X[rows]) for rows in spans])

    return predict


def seconds_a_row(
    predict: Callable[[Rows], object], batches: list[Rows], spell: float = 0.03
) -> float:
    """Return the mean time a row, over as many calls as fit `spell` seconds."""
    n_calls, n_rows, started = 0, 0, time.perf_counter()
    while not n_calls or time.perf_counter() - started < spell:
        batch = batches[n_calls % len(batches)]
        predict(batch)
        n_calls, n_rows = n_calls + 1, n_rows + batch.shape[0]
    return (time.perf_counter() - started) / n_rows


def speedups(predict: Callable[[Rows], object], head: LinearHead, X: Rows) -> tuple[float, float]:
    """Return the speed-ups for a batch and for one row, on one thread."""
    X = X[:1536].astype(np.float32)
    exact = baseline(head, is_sparse(X))
    # Plain scoring is at full speed with far fewer rows, and a large head takes long.
    exact_rows = min(max(2**32 // (head.n_classes * head.n_features), 192), X.shape[0])
    exact_rows = min(exact_rows, 1 + 2**27 // head.n_classes)  # whose scores take half a gigabyte
    singles = [X[i : i + 1] for i in range(min(256, X.shape[0]))]
    with threadpool_limits(1):
        predict(singles[0])
        batch = seconds_a_row(exact, [X[:exact_rows]]) / seconds_a_row(predict, [X])
        return batch, seconds_a_row(exact, singles) / seconds_a_row(predict, singles)
