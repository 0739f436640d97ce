"""How scores become probabilities. This is also the twin of native/core/probabilities.cpp."""

from dataclasses import dataclass

import numpy as np

from .. import _native
from ..runtime.blocks import blocks
from ..runtime.rows import Array
from .best import Best

LINKS = ("softmax", "ovr", "sigmoid", None)


@dataclass(frozen=True)
class Link:
    name: str | None
    temperature: float

    def __post_init__(self) -> None:
        if self.name is None:
            raise ValueError("This head has no probabilities: its link is None.")

    @property
    def is_shared(self) -> bool:
        """Whether a class's probability depends on the other classes' scores."""
        return self.name != "sigmoid"

    @property
    def native(self) -> _native.Link:
        return _native.Link(self.name == "ovr", self.temperature)

    def log_odds(self, scores: Array) -> Array:
        """Overwrite scores with the logarithms of their probabilities, up to a constant."""
        if self.temperature != 1:
            scores /= self.temperature
        if self.name != "softmax":  # log of the sigmoid
            scores[:] = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
        return scores

    def of_all(self, scores: Array) -> Array:
        """Overwrite every class's score with its probability."""
        for rows in blocks(len(scores), scores.shape[1], 2**18):
            odds = self.log_odds(scores[rows])
            if not self.is_shared:
                np.exp(odds, out=odds)
                continue
            odds -= odds.max(axis=1, keepdims=True)
            np.exp(odds, out=odds)
            odds /= odds.sum(axis=1, keepdims=True)
        return scores

    def of_best(self, best: Best, all_scores: Array) -> Array:
        """Return the probabilities of the best classes among all. Overwrites `all_scores`."""
        indices, scores = best
        np.put_along_axis(all_scores, indices, scores, axis=1)
        return np.take_along_axis(self.of_all(all_scores), indices, axis=1)
