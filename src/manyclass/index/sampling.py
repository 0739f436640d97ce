"""Drawing a class for each row. From all scores, this is the twin of native/core/draws.cpp.

A draw is the best class once Gumbel noise has been added. The noise depends only on the row's seed
and the class, so a screen draws what the exact head does, unless it misses.
"""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .. import _native
from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows, check_count, to_float32
from .best import Best
from .index import Index
from .links import Link

_NUCLEUS_DEPTH = 32  # classes that are scored exactly before a nucleus is estimated


@dataclass(frozen=True)
class Lottery:
    """How to draw: a link at a temperature, among the classes that `top_k` and `top_p` leave."""

    link: Link
    temperature: Any
    top_k: Any
    top_p: Any

    def __post_init__(self) -> None:
        if not isinstance(self.temperature, Real) or not 0 <= float(self.temperature) < 1e30:
            raise ValueError(f"temperature must be 0 or more, not {self.temperature!r}.")
        if self.top_k is not None:
            check_count(self.top_k, "top_k")
        if not (
            self.top_p is None or (isinstance(self.top_p, Real) and 0 < float(self.top_p) <= 1)
        ):
            raise ValueError(f"top_p must be in (0, 1], such as 0.9, not {self.top_p!r}.")

    def draw(self, index: Index, X: Rows, random_state: Any, n_jobs: int | None) -> Array:
        """Return a class index for each row."""
        if self._scale < 1e-30:
            return index.winners(X, n_jobs)
        seeds = np.random.default_rng(random_state).integers(
            2**64, size=X.shape[0], dtype=np.uint64
        )
        if self.top_k is not None and self.top_k < index.n_competing:
            k = int(self.top_k)
            if self.link.calibration:
                return self._drawn(*_logs(index.most_probable(X, k, self.link, n_jobs)), seeds)
            return self._among(index.best(X, k, n_jobs), seeds)
        if self._can_screen(index, X):
            return self._screened(index, X, seeds, n_jobs)
        classes = np.arange(index.shape[0], dtype=np.int32)
        drawn = []
        for rows in blocks(X.shape[0], len(classes), 2**21):
            scores = index.scores(X[rows])
            drawn.append(self._among((np.tile(classes, (len(scores), 1)), scores), seeds[rows]))
        return np.concatenate(drawn)

    @property
    def _scale(self) -> float:
        return float(self.temperature) * self.link.temperature

    @property
    def _has_nucleus(self) -> bool:
        return self.top_p is not None and self.top_p < 1

    def _can_screen(self, index: Index, X: Rows) -> bool:
        """A nucleus rests on estimates of all classes, which exact mode may not use."""
        if not index.screens(X) or index.plan.ranking or self.link.name != "softmax":
            return False
        if self.link.calibration:
            return False
        if self._has_nucleus:
            is_fitted = index.tail is not None and not index.tail.deviation
            adds_up = is_fitted or index.tail_margin is not None
            return adds_up and index.rule.bounds_every_class and index.plan.mode != "exact"
        return index.rule.verifies

    def _screened(self, index: Index, X: Rows, seeds: Array, n_jobs: int | None) -> Array:
        if not self._has_nucleus:
            return index.draw(
                X, self._scale, seeds, np.full(len(seeds), -np.inf, np.float32), n_jobs
            )
        depth = min(_NUCLEUS_DEPTH, index.n_competing)
        (indices, scores), least = index.nucleus(X, depth, self._scale, float(self.top_p), n_jobs)
        is_short = least >= scores[:, -1]
        scores[scores < least[:, None]] = -np.inf
        drawn = replace(self, top_p=None)._among((indices, scores), seeds)
        if len(rest := np.flatnonzero(~is_short)):
            drawn[rest] = index.draw(X[rest], self._scale, seeds[rest], least[rest], n_jobs)
        return drawn

    def _among(self, best: Best, seeds: Array) -> Array:
        if self.link.calibration:
            return self._drawn(*_logs((best[0], self.link.of_all(best[1]))), seeds)
        return self._drawn(best[0], self.link.log_odds(best[1]), seeds)

    def _drawn(self, classes: Array, logits: Array, seeds: Array) -> Array:
        classes = np.ascontiguousarray(classes, np.int32)
        with np.errstate(over="ignore"):
            logits = to_float32(
                (logits - logits.max(axis=1, keepdims=True)) / float(self.temperature)
            )
        if self._has_nucleus:
            falling = -np.sort(-logits)
            totals = np.exp(falling).cumsum(axis=1, dtype=float)
            last = (totals < self.top_p * totals[:, -1:]).sum(axis=1, keepdims=True)
            logits[logits < np.take_along_axis(falling, last, axis=1)] = -np.inf
        _native.add_noise(seeds, classes, logits)
        return classes[np.arange(len(classes)), logits.argmax(axis=1)]


def _logs(probable: Best) -> Best:
    with np.errstate(divide="ignore"):
        return probable[0], np.log(probable[1])
