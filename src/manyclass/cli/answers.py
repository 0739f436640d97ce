"""Each row's answer, as `predict`, `evaluate` and the server give it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..heads.acceptance import DEPTH
from ..runtime.hashes import row_hashes, text_hashes
from ..runtime.rows import Array, Rows
from ..text.unread import doubted
from .models import NO_CLASS, Predictor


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
    filters: dict[str, Any] = field(default_factory=dict)  # `allowed` and `exclude`

    def answers(
        self, X: Rows, n_read: Array | None, given: Any, spread: Any = None
    ) -> Iterator[Answer]:
        """`given` has the rows before they were encoded. `spread` may hold X on a cluster."""
        if self.filters and self.predictor.acceptance:
            yield from self._filtered_and_judged(X, n_read, given)
            return
        hashes = self._hashes(X, given)
        n_read = np.ones(X.shape[0]) if n_read is None else n_read
        lengths = self._lengths(X)
        if self.min_score is not None:
            lengths[n_read == 0] = 0
        k, acceptance = max(1, int(lengths.max())), self.predictor.acceptance
        asked = (max(k, DEPTH), False) if acceptance else (k, self.probabilities)
        blocks = self.predictor.top_k_by_block(
            X if spread is None else spread, *asked, self.n_jobs, **self.filters
        )
        for first, (labels, scores) in blocks:
            rows = slice(first, first + len(labels))
            theirs = None if hashes is None else hashes[rows]
            scores, verdicts = self._judged(labels, scores, n_read[rows], theirs)
            if self.filters and labels.dtype == object:
                lengths[rows] = np.minimum(lengths[rows], (labels != NO_CLASS).sum(axis=1))
            if self.min_score is not None:
                lengths[rows] = np.minimum(lengths[rows], (scores >= self.min_score).sum(axis=1))
            columns = labels[:, :k].tolist(), scores[:, :k].tolist(), lengths[rows], verdicts
            for best, values, n, verdict in zip(*columns, strict=True):
                yield Answer(best[:n], values[:n], *(verdict if n or not verdict else (False,)))

    def _filtered_and_judged(self, X: Rows, n_read: Array | None, given: Any) -> Iterator[Answer]:
        """Precision was shown among all classes, so a verdict needs the same best label."""
        filtered = replace(self, predictor=replace(self.predictor, acceptance=None))
        among_all = replace(self, filters={}, top=1).answers(X, n_read, given)
        for answer, judged in zip(filtered.answers(X, n_read, given), among_all, strict=True):
            is_same = answer.labels[:1] == judged.labels[:1]
            yield Answer(*answer[:2], *(judged[2:] if is_same else (False,)))

    def _hashes(self, X: Rows, given: Any) -> Array | None:
        """By which a promise on precision finds the rows that it knows."""
        if not (acceptance := self.predictor.acceptance) or not acceptance.known:
            return None
        coder = getattr(self.predictor.encoder, "coder_", self.predictor.encoder)
        return text_hashes(given, coder) if hasattr(coder, "takes_text") else row_hashes(X)

    def _lengths(self, X: Rows) -> Array:
        if self.top or not self.predictor.is_multi_label:
            return np.full(X.shape[0], self.top or 1)
        if self.min_score is None or not self.probabilities:
            return self.predictor.n_reaching(X, self.min_score or 0.0, self.n_jobs, **self.filters)
        inside = min(max(self.min_score, 1e-30), 1 - 1e-7)
        least = self.predictor.model.temperature * math.log(inside / (1 - inside))
        # The best may be lifted.
        return self.predictor.n_reaching(X, least, self.n_jobs, **self.filters).clip(1)

    def _judged(
        self, labels: Array, scores: Array, n_read: Array, hashes: Array | None
    ) -> tuple[Array, list[Any]]:
        """Return the scores as they were asked for, and each row's `accepted` and `parent`."""
        if (acceptance := self.predictor.acceptance) is None:
            if self.probabilities:
                coder = getattr(self.predictor.encoder, "coder_", self.predictor.encoder)
                scores = doubted(coder, scores, n_read, len(self.predictor.classes))
            return scores, [()] * len(labels)
        levels, nodes = (
            part.tolist() for part in acceptance.answers(labels, scores, n_read, hashes)
        )
        verdicts = [
            (at == 0, node if at > 0 else None) for at, node in zip(levels, nodes, strict=True)
        ]
        if self.probabilities:
            scores = acceptance.probabilities(labels, scores, n_read, hashes)
        return scores, verdicts
