"""Measure speed against plain float32 scoring. Timings are reported; nothing is decided by them."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ...heads.base import Head
from ...heads.compressed import weights_of
from ...heads.linear import LinearHead
from ...runtime.blocks import blocks
from ...runtime.rows import Array, Rows, is_sparse

_LIST_LENGTH = 10
_SHORT_SPELL = 0.005


def _best_class(scores: Array) -> Array:
    return scores.argmax(axis=1)


def _best_few(scores: Array) -> Array:
    return np.argpartition(scores, -(k := min(_LIST_LENGTH, scores.shape[1])), axis=1)[:, -k:]


def _best_probability(scores: Array) -> Array:
    scores -= np.take_along_axis(scores, _best_class(scores)[:, None], axis=1)
    return 1 / np.exp(scores, out=scores).sum(axis=1)


def baseline(head: LinearHead, sparse: bool) -> Callable[[Rows], Array]:
    """Return what a user would write: ``X @ W.T + b`` in blocks, then argmax."""
    weights = weights_of(head).in_float32
    if weights.by_class is not None:
        by_feature = weights.by_class.T.tocsr()
    else:
        by_feature = np.ascontiguousarray(weights.to_array().T) if sparse else weights.to_array().T

    def answer(X: Rows) -> Array:
        scores = X @ by_feature
        scores = scores.toarray() if is_sparse(scores) else scores
        scores += weights.bias
        return _best_class(scores)

    def predict(X: Rows) -> Array:
        spans = blocks(X.shape[0], head.n_classes, max(2**22, 256 * head.n_classes))
        if len(spans) == 1:
            return answer(X)
        return np.concatenate([answer(X[rows]) for rows in spans])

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


def speedups(fast: Head, head: LinearHead, X: Rows) -> dict[str, Any]:
    """Return a report's speed-ups, on one thread."""
    X = X[:1536].astype(np.float32)
    exact = baseline(head, is_sparse(X))
    # Plain scoring is at full speed with far fewer rows, and a large head takes long.
    exact_rows = min(max(2**32 // (head.n_classes * head.n_features), 192), X.shape[0])
    exact_rows = min(exact_rows, 1 + 2**27 // head.n_classes)  # whose scores take half a gigabyte
    singles = [X[i : i + 1] for i in range(min(256, X.shape[0]))]
    with threadpool_limits(1):
        fast.predict(singles[0])
        scoring = seconds_a_row(exact, [X[:exact_rows]])
        found = {"speedup": scoring / seconds_a_row(fast.predict, [X])}
        found["row_speedup"] = seconds_a_row(exact, singles) / seconds_a_row(fast.predict, singles)
        # The baselines differ only in what follows the product, so that is not timed again.
        scores = head.decision_function(X[: min(exact_rows, 16)]).astype(np.float32)
        scoring -= _seconds_to(_best_class, scores)
        for name, choose, k, asks_probability in _QUESTIONS[: 1 + (head.link is not None)]:
            ours = partial(fast.top_k, k=k, probabilities=asks_probability)
            theirs = max(scoring, 0) + _seconds_to(choose, scores)
            found[name] = theirs / seconds_a_row(ours, [X[:exact_rows]], _SHORT_SPELL)
    return found


def _seconds_to(choose: Callable[[Array], Array], scores: Array) -> float:
    return seconds_a_row(choose, [scores.copy()], 0)


_QUESTIONS = (
    ("list_speedup", _best_few, _LIST_LENGTH, False),
    ("probability_speedup", _best_probability, 1, True),
)
