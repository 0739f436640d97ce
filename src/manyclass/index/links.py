"""How scores become probabilities. This is also the twin of native/core/probabilities.cpp."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _native
from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows
from .best import Best

LINKS = ("softmax", "ovr", "sigmoid", None)


@dataclass(frozen=True)
class Link:
    """A softmax, or sigmoids, at a temperature."""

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

    def among_all(
        self, best: Best, X: Rows, score: Callable[[Rows], Array], n_classes: int
    ) -> Array:
        """Return the probabilities of the best classes, among all that `score` scores."""
        parts = []
        for rows in blocks(X.shape[0], n_classes):
            np.put_along_axis(scores := score(X[rows]), best[0][rows], best[1][rows], axis=1)
            parts.append(np.take_along_axis(self.of_all(scores), best[0][rows], axis=1))
        return np.concatenate(parts)
