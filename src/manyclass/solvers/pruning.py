"""Scorers that keep only their larger weights (DiSMEC: Babbar and Schölkopf, 2017)."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows, values_a_row

_AUTO_SHARE = 0.1
_BIN_SHIFT = 20


@dataclass(frozen=True)
class Pruning:
    """A weight goes if it is under `least`, or among the weakest that hold `share` of its scorer's
    squares, which depends on neither C nor the features' scale. Its strength is its effect: its
    size times its feature's usual value."""

    least: float = 0.0
    share: float = 0.0

    @classmethod
    def of(cls, prune: Any) -> Self | None:
        if prune is None or prune == "auto":
            return prune and cls(share=_AUTO_SHARE)
        if isinstance(prune, bool) or not isinstance(prune, Real) or not 0 <= float(prune) < np.inf:
            raise ValueError(f"prune must be 'auto', or a weight such as 0.03, not {prune!r}.")
        return cls(float(prune))

    def applied_to(self, scorers: Array, feature_sizes: Array) -> Rows:
        """The last column is the intercept, which stays. This is the twin of pruned.cpp."""
        scorers = scorers.astype(np.float32)
        for weights in scorers[:, :-1]:
            effects = np.abs(weights) * feature_sizes
            is_weak = effects < self._threshold(weights, effects)
            weights[is_weak | (np.abs(weights) < self.least)] = 0
        return scipy.sparse.csr_array(scorers)

    def _threshold(self, weights: Array, effects: Array) -> float:
        if not self.share:
            return 0
        squares = np.bincount(effects.view(np.int32) >> _BIN_SHIFT, np.square(weights, dtype=float))
        first_kept = np.searchsorted(squares.cumsum(), self.share * squares.sum(), side="right")
        return float(np.int32(first_kept << _BIN_SHIFT).view(np.float32))


def feature_sizes_of(X: Rows) -> Array:
    """Return each feature's root mean square, over the rows in which it is not zero."""
    squares, counts = np.zeros((2, X.shape[1]))
    for rows in blocks(X.shape[0], round(values_a_row(X)), 2**21):
        block = scipy.sparse.csr_array(X[rows])
        squares += np.bincount(block.indices, np.square(block.data, dtype=float), X.shape[1])
        counts += np.bincount(block.indices, block.data != 0, X.shape[1])
    return np.sqrt(squares / counts.clip(1)).astype(np.float32)
