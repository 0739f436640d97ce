"""How scores become probabilities. This is also the twin of native/core/probabilities.cpp."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np

from .. import _native
from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows
from .best import Best

LINKS = ("softmax", "ovr", "sigmoid", None)
_RIVAL_SHARE = 0.999  # of the best class's probability, at most


def sigmoid(logits: Array) -> Array:
    return np.exp(-np.logaddexp(0, -logits))


@dataclass(frozen=True)
class Calibration:
    """The best class's probability, as a logistic function of its score and its lead.

    One-vs-all scores are too shy at the bottom and too sure at the top, so no temperature can do.
    """

    intercept: float
    of_best: float
    of_gap: float
    of_root: float

    def __post_init__(self) -> None:
        if not np.isfinite(astuple(self)).all():
            raise ValueError("A calibration's numbers must be finite.")

    def confidence(self, best: Array, second: Array) -> Array:
        gap = np.minimum(np.subtract(best, second, dtype=float), 1e30)  # where there is no second
        linear = self.of_best * best + self.of_gap * gap + self.of_root * np.sqrt(gap)
        return sigmoid(self.intercept + linear)


@dataclass(frozen=True)
class Link:
    """A softmax, or sigmoids, at a temperature. With a calibration, those are for the classes
    after the best."""

    name: str | None
    temperature: float
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if self.name is None:
            raise ValueError("This head has no probabilities: its link is None.")

    @property
    def is_shared(self) -> bool:
        """Whether a class's probability depends on the other classes' scores."""
        return self.name != "sigmoid"

    def native(self, n_classes: int) -> _native.Link:
        fit, own = self.calibration, None
        if fit and n_classes > 1:
            own = _native.Calibration(
                fit.intercept, fit.of_best, fit.of_gap, fit.of_root, n_classes
            )
        return _native.Link(self.name == "ovr", self.temperature, own)

    def of_best(self, scores: Array, n_classes: int | Array) -> Array:
        """Return the calibrated probability of the best class, (n, 1), from the best two scores."""
        assert self.calibration is not None
        confidence = self.calibration.confidence(scores[:, :1], scores[:, 1:2])
        return (
            np.maximum(confidence, (2 - _RIVAL_SHARE) ** 2 / n_classes)
            if self.is_shared
            else confidence
        )

    def log_odds(self, scores: Array) -> Array:
        """Overwrite scores with the logarithms of their probabilities, up to a constant."""
        if self.temperature != 1:
            scores /= self.temperature
        if self.name != "softmax":  # log of the sigmoid
            scores[:] = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
        return scores

    def of_all(self, scores: Array) -> Array:
        """Overwrite every class's score with its probability."""
        is_calibrated = self.calibration and scores.shape[1] > 1
        for rows in blocks(len(scores), scores.shape[1], 2**18):
            (self._calibrate if is_calibrated else self._share)(scores[rows])
        return scores

    def _share(self, scores: Array) -> None:
        odds = self.log_odds(scores)
        if self.is_shared:
            odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        if self.is_shared:
            odds /= odds.sum(axis=1, keepdims=True)

    def _calibrate(self, scores: Array) -> None:
        best = np.arange(len(scores)), scores.argmax(axis=1)
        top, scores[best] = scores[best], -np.inf
        is_rival = scores > -np.inf
        n_rivals = is_rival.sum(axis=1, keepdims=True)
        confidence = self.of_best(np.column_stack([top, scores.max(axis=1)]), n_rivals + 1)
        if not self.is_shared:  # each keeps its own sigmoid, as far as that stays behind the best
            self._share(scores)
            scores *= np.minimum(
                1, confidence / sigmoid(top[:, None] / self.temperature).clip(1e-30)
            )
            scores[best] = confidence[:, 0]
            return
        is_alone = n_rivals[:, 0] == 0
        scores[is_alone, 0], confidence[is_alone] = 0, 1
        self._share(scores)
        # What would lift the second class past the best is spread evenly.
        second, even = scores.max(axis=1, keepdims=True), 1 / n_rivals.clip(1)
        excess = ((1 - confidence) * second - _RIVAL_SHARE * confidence).clip(0)
        spread = excess / (second - even).clip(1e-30)
        scores *= 1 - confidence - spread
        scores += is_rival * (spread * even).astype(scores.dtype)
        scores[best] = confidence[:, 0]

    def among_all(
        self, best: Best, X: Rows, score: Callable[[Rows], Array], n_classes: int
    ) -> Array:
        """Return the probabilities of the best classes, among all that `score` scores."""
        parts = []
        for rows in blocks(X.shape[0], n_classes):
            np.put_along_axis(scores := score(X[rows]), best[0][rows], best[1][rows], axis=1)
            parts.append(np.take_along_axis(self.of_all(scores), best[0][rows], axis=1))
        return np.concatenate(parts)
