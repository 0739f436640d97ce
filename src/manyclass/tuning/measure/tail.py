"""Fit how a screen counts the classes that it does not verify, when it gives probabilities."""

from dataclasses import replace
from functools import cache

import numpy as np

from ...index.index import Index
from ...index.links import Link
from ...index.questions import Tail
from ...index.weights.base import Weights
from ...runtime.blocks import blocks
from ...runtime.rows import Rows
from ..policy import POLICY

_MARGINS = (-0.75, -0.5, -0.3, -0.15, 0.0, 0.15, 0.3, 0.5, 0.75, 1.0, 1.5)
_BUCKET_WEIGHTS = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
_N_LIKELY = 256  # classes a row whose exact probabilities are kept; the others count as zero
_DEPTHS = (5, 16)


class ProbabilityError:
    """A search's mean absolute error, on some rows, in the probability of its best class."""

    def __init__(self, exact: Weights, link: Link, X: Rows) -> None:
        self.link, self.X = link, X
        self._likely: list[dict[int, float]] = []
        for rows in blocks(X.shape[0], exact.n_classes):
            for row in link.of_all(exact.scores(X[rows])):
                classes = np.argpartition(row, -min(_N_LIKELY, len(row)))[-_N_LIKELY:]
                self._likely.append(dict(zip(classes, row[classes], strict=True)))

    def __call__(self, index: Index) -> float:
        """The best alone and a list are searched under different margins."""
        return max(self._error(index, k) for k in (1, min(_DEPTHS[0], index.weights.n_classes)))

    def _error(self, index: Index, k: int) -> float:
        best, found = index.most_probable(self.X, k, self.link)
        exact = [likely.get(c, 0) for likely, c in zip(self._likely, best[:, 0], strict=True)]
        return float(np.abs(found[:, 0] - exact).mean())


def with_unfitted_tail(index: Index) -> Index:
    """Give an exact scan a tail that needs no rows: its bounds tell how true its estimates are.

    A rigorous bound is √d deviations of the sum of d rounding errors.
    """
    if index.screen is None or index.plan.mode != "exact":
        return index
    deviation = np.median(index.screen.scan.table.spread) / index.shape[1] ** 0.5
    return replace(index, tail=Tail(min(_DEPTHS[0], index.n_competing), 0.0, 0.0, float(deviation)))


def fit_tail(index: Index, error: ProbabilityError) -> Index:
    """Return the search with the fastest way to true enough probabilities."""
    plan = index.plan
    if plan.ranking or not index.rule.verifies or not index.screens(error.X):
        return index

    # Peaked rows say nothing of how a tail adds up, and need none.
    if index.rule.bounds_every_class:
        is_flat = np.isnan(index.most_probable_if_peaked(error.X, 1, error.link)[1])
        unfitted = with_unfitted_tail(index)
        if (
            is_flat.mean() <= POLICY.max_flat_share
            and error(unfitted) <= POLICY.max_probability_error
        ):
            return unfitted

    @cache
    def error_with(tail: Tail) -> float:
        return error(replace(index, tail=tail))

    for depth in _DEPTHS if index.rule.bounds_every_class else ():
        tail = Tail(min(depth, index.weights.n_classes), 0.3, 4.0)
        tail = min((replace(tail, margin=margin) for margin in _MARGINS), key=error_with)
        if plan.route_margin is not None:
            tail = min((replace(tail, bucket_weight=w) for w in _BUCKET_WEIGHTS), key=error_with)
        if error_with(tail) <= POLICY.max_probability_error:
            return replace(index, tail=tail)
    margins = _MARGINS if plan.rank else (0.0,)
    second = min((replace(index, tail_margin=margin) for margin in margins), key=error)
    is_true = error(second) <= POLICY.max_probability_error
    return second if is_true else replace(index, tail_margin=None)
