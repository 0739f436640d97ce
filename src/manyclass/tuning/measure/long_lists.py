"""The margins at which a screen finds nearly all of a row's many best classes."""

from dataclasses import replace

import numpy as np

from ...index.index import Index
from ...index.questions import LongList
from ...runtime.rows import Rows
from ..context import TuningContext
from ..operating_points import Estimates, RequiredMargins
from ..policy import POLICY
from ..prices import price

_MIN_MARGIN = 0.5
_PRICE_ROWS = 24


def long_lists(
    index: Index, context: TuningContext, X: Rows, agreement: float
) -> tuple[LongList, ...]:
    """X holds rows that the screen has not seen."""
    lengths = [k for k in POLICY.list_lengths if context.k < k < index.weights.n_classes / 4]
    if not (lengths and index.rule.bounds_every_class and index.plan.rank):
        return ()
    indices, scores = context.exact.best(X, lengths[-1] + 1, -1)
    estimates = Estimates(index, X, indices[:, :-1])

    def cheapest(k: int) -> LongList:
        by_class, *by_bucket = estimates.shortfalls(scores[:, k], k)

        def margin(needs: np.ndarray, share: float) -> float:
            rate = (1 - agreement) * share
            whole = RequiredMargins(needs.ravel()).exceeded_by(rate * POLICY.list_share)
            top = RequiredMargins(needs[:, : context.k].max(axis=1)).exceeded_by(
                rate * POLICY.list_top_share
            )
            return round(max(whole, top, _MIN_MARGIN), 2)

        routed = POLICY.route_miss_share
        options = [LongList(k, margin(by_class, 1 - routed), margin(n, routed)) for n in by_bucket]
        options.append(LongList(k, margin(by_class, 1 / 2), None))
        indexes = (replace(index, long_lists=(option,)) for option in options)
        prices = [price(index, X[:_PRICE_ROWS], k, context.request.batch_size) for index in indexes]
        return options[np.argmin(prices)]

    return tuple(map(cheapest, lengths))
