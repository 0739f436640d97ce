"""Each row's answer, as `predict`, `evaluate` and the server give it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..heads.acceptance import DEPTH
from ..runtime.rows import Array, Rows
from ..text.unread import doubted
from .models import Predictor


class Answer(NamedTuple):
    """A row's best labels and their scores. With a promise on precision, also what is accepted."""

    labels: list[Any]
    scores: list[float]
    accepted: bool | None = None  # whether the first label is
    parent: Any = None  # if it is not, its nearest ancestor that is


@dataclass(frozen=True)
class Question:
    """What is asked of each row. With no `top`, it is one label, or all likely ones of several."""

    predictor: Predictor
    top: int | None = None
    probabilities: bool = False
    min_score: float | None = None
    n_jobs: int = 1

    def answers(self, X: Rows, n_read: Array | None, spread: Any = None) -> Iterator[Answer]:
        """`spread` may hold the same rows on a cluster."""
        n_read = np.ones(X.shape[0]) if n_read is None else n_read
        lengths = self._lengths(X)
        if self.min_score is not None:
            lengths[n_read == 0] = 0
        k, acceptance = max(1, int(lengths.max())), self.predictor.acceptance
        asked = (max(k, DEPTH), False) if acceptance else (k, self.probabilities)
        blocks = self.predictor.top_k_by_block(X if spread is None else spread, *asked, self.n_jobs)
        for first, (labels, scores) in blocks:
            rows = slice(first, first + len(labels))
            scores, verdicts = self._judged(labels, scores, n_read[rows])
            if self.min_score is not None:
                lengths[rows] = np.minimum(lengths[rows], (scores >= self.min_score).sum(axis=1))
            columns = labels[:, :k].tolist(), scores[:, :k].tolist(), lengths[rows], verdicts
            for best, theirs, n, verdict in zip(*columns, strict=True):
                yield Answer(best[:n], theirs[:n], *(verdict if n or not verdict else (False,)))

    def _lengths(self, X: Rows) -> Array:
        if self.top or not self.predictor.is_multi_label:
            return np.full(X.shape[0], self.top or 1)
        if self.min_score is None or not self.probabilities:
            return self.predictor.n_reaching(X, self.min_score or 0.0, self.n_jobs)
        inside = min(max(self.min_score, 1e-30), 1 - 1e-7)
        least = self.predictor.model.temperature * math.log(inside / (1 - inside))
        return self.predictor.n_reaching(X, least, self.n_jobs).clip(1)  # the best may be lifted

    def _judged(self, labels: Array, scores: Array, n_read: Array) -> tuple[Array, list[Any]]:
        """Return the scores as they were asked for, and each row's `accepted` and `parent`."""
        if (acceptance := self.predictor.acceptance) is None:
            if self.probabilities:
                coder = getattr(self.predictor.encoder, "coder_", self.predictor.encoder)
                scores = doubted(coder, scores, n_read, len(self.predictor.classes))
            return scores, [()] * len(labels)
        levels, nodes = (part.tolist() for part in acceptance.answers(labels, scores, n_read))
        verdicts = [
            (at == 0, node if at > 0 else None) for at, node in zip(levels, nodes, strict=True)
        ]
        if self.probabilities:
            scores = acceptance.probabilities(labels, scores, n_read)
        return scores, verdicts
