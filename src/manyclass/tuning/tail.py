"""The margin that lifts unverified estimates when a screen gives probabilities."""

from dataclasses import replace

import numpy as np

from ..heads.links import Link
from ..heads.search import Search
from ..runtime.blocks import blocks
from ..runtime.rows import Rows

_TAIL_MARGINS = (0.0, 0.15, 0.3, 0.5, 0.75, 1.0, 1.5)


def fit_tail(search: Search, link: Link, X: Rows) -> Search:
    """Return the search with the tail margin that gives the truest top probabilities on X."""
    if not (plan := search.plan).rank or plan.ranking or plan.shortlist == 0:
        return search
    options = [replace(search, tail_margin=margin) for margin in _TAIL_MARGINS]
    return options[int(np.argmin(top_probability_errors(options, link, X)))]


def top_probability_errors(searches: list[Search], link: Link, X: Rows) -> list[float]:
    """Return each search's mean absolute error in the probability of its best class."""
    best, weights = searches[0].best(X, 1), searches[0].weights
    exact = np.concatenate(
        [
            np.take_along_axis(link.of_all(weights.scores(X[rows])), best[0][rows], axis=1)
            for rows in blocks(X.shape[0], weights.n_classes)
        ]
    )
    return [float(np.abs(s.probabilities(X, best, link) - exact).mean()) for s in searches]
