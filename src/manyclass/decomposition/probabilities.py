"""Probabilities of the best classes, normalised over estimates of all the others.

A softmax over the shortlist alone is far too confident. The likeliest classes are therefore
verified, and the tail is estimated. Estimates leave out variance and so run low in a sum of
exponentials; a fitted margin lifts them.
"""

from dataclasses import replace

import numpy as np

from ..blocks import blocks, map_threads
from ..ranking import Best
from ..rows import Array, Rows, to_native
from .search import Search

_CACHED_VALUES = 2**19
_TAIL_MARGINS = (0.0, 0.15, 0.3, 0.5, 0.75, 1.0, 1.5)


def top_probabilities(search: Search, X: Rows, best: Best, n_jobs: int | None) -> Array:
    """Return the probabilities of the `best` classes of each row."""
    head, (indices, scores) = search.head, best
    n_verified = min(head.n_classes, max(16, round(head.n_classes**0.5 / 2)))

    def normalise(rows: slice) -> Array:
        block = X[rows]
        estimates = np.empty((block.shape[0], head.n_classes), np.float32)
        search.estimate(block, estimates, search.tail_margin)
        if search.plan.shortlist != 0:
            shape = (block.shape[0], n_verified)
            likely, exact = np.empty(shape, np.int32), np.empty(shape, np.float32)
            search.native.top_k(n_verified, search.tail_margin, 0, to_native(block), likely, exact)
            np.put_along_axis(estimates, likely, exact, axis=1)
        # The answer says that no other class beats its last one.
        np.minimum(estimates, scores[rows, -1:], out=estimates)
        return head._probabilities_of((indices[rows], scores[rows]), estimates)

    spans = blocks(X.shape[0], head.n_classes, max(_CACHED_VALUES, 6 * head.n_classes))
    return np.concatenate(map_threads(normalise, spans, n_jobs))


def fit_tail(search: Search, X: Rows) -> Search:
    """Return the search with the tail margin that gives the truest top probabilities on X."""
    if search.plan.shortlist == 0:
        return search
    options = [replace(search, tail_margin=margin) for margin in _TAIL_MARGINS]
    return options[int(np.argmin(top_probability_errors(options, X)))]


def top_probability_errors(searches: list[Search], X: Rows) -> list[float]:
    """Return each search's mean absolute error in the probability of its best class."""
    best = searches[0].best(X, 1)
    head = searches[0].head
    exact = np.concatenate(
        [
            np.take_along_axis(head.predict_proba(X[rows]), best[0][rows], axis=1)
            for rows in blocks(X.shape[0], head.n_classes)
        ]
    )
    return [float(np.abs(top_probabilities(s, X, best, None) - exact).mean()) for s in searches]
