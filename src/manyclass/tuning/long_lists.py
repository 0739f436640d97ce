"""The margins at which a screen finds nearly all of a row's many best classes."""

from dataclasses import replace

import numpy as np

from ..heads.questions import LongList
from ..heads.search import Search
from ..runtime.rows import Rows
from .certifier import Certifier
from .margins import Needs, shortfalls
from .prices import Calls
from .truth import Truth

_LENGTHS = (5, 10, 25, 50, 100)
# Of the misses that the promise allows, as a share of a list's classes and of its best ones.
_LIST_SHARE, _TOP_SHARE = 0.2, 0.03
_MIN_MARGIN, _PRICE_ROWS = 0.5, 48


def long_lists(
    search: Search, exact: Search, X: Rows, calls: Calls, agreement: float
) -> tuple[LongList, ...]:
    """X holds rows that the screen has not seen."""
    lengths = [k for k in _LENGTHS if calls.k < k < search.weights.n_classes / 4]
    if not lengths or not search.has_margin_rule or not search.plan.rank:
        return ()
    indices, scores = exact.best(X, lengths[-1] + 1, -1)

    def cheapest(k: int) -> LongList:
        truth = Truth(X, indices[:, :k], scores[:, k], Certifier(scores[:, 0]), None, exact)
        by_class, *by_bucket = shortfalls(search, truth)

        def margin(needs: np.ndarray, share: float) -> float:
            rate = (1 - agreement) * share
            whole = Needs(needs.ravel()).exceeded_by(rate * _LIST_SHARE)
            top = Needs(needs[:, : calls.k].max(axis=1)).exceeded_by(rate * _TOP_SHARE)
            return round(max(whole, top, _MIN_MARGIN), 2)

        # A wide route is the dearer, so it gets most of the misses.
        options = [LongList(k, margin(by_class, 1 / 4), margin(n, 3 / 4)) for n in by_bucket]
        options.append(LongList(k, margin(by_class, 1 / 2), None))
        price = replace(calls, k=k).price
        return min(options, key=lambda o: price(replace(search, long_lists=(o,)), X[:_PRICE_ROWS]))

    return tuple(map(cheapest, lengths))
