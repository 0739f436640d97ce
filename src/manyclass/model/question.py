"""From encoded rows to their answers: the one way that Python, the commands and the server take."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..confidence.acceptance import DEPTH
from ..confidence.out_of_vocabulary import doubted
from ..heads.base import for_each_row
from ..runtime.hashes import row_hashes, text_hashes
from ..runtime.labels import as_text
from ..runtime.rows import Array, Rows
from .answers import Answers, cut_short
from .parts import NO_CLASS, Parts


class Encoded(NamedTuple):
    """Rows as a model's classifier takes them."""

    rows: Rows
    n_known_tokens: Array | None = None  # of each text
    given: Any = None  # the rows before they were encoded
    spread: Any = None  # the same rows on a cluster


@dataclass(frozen=True)
class Question:
    """What is asked of each row. With no `top`, it is one label, or all likely ones of several."""

    parts: Parts
    top: int | None
    with_probabilities: bool
    min_score: Any
    min_probability: float | None
    n_jobs: int | None
    filters: dict[str, Any] = field(default_factory=dict)  # `allowed` and `exclude`

    def answers(self, data: Encoded) -> Answers:
        if self.filters and self.parts.acceptance:
            return self._filtered_and_judged(data)
        n_rows, acceptance = data.rows.shape[0], self.parts.acceptance
        n_known_tokens = np.ones(n_rows) if data.n_known_tokens is None else data.n_known_tokens
        counts = self._most_labels(data.rows)
        k = max(1, int(counts.max()))
        asks_probabilities = self.with_probabilities and self.parts.has_probabilities
        by_acceptance = self.parts.takes_probabilities_from_acceptance
        labels, scores, probabilities = self.parts.search(
            data.rows if data.spread is None else data.spread,
            max(k, DEPTH) if acceptance else k,
            asks_probabilities and not by_acceptance,
            self.n_jobs,
            **self.filters,
        )
        if probabilities is not None:
            probabilities = doubted(
                self.parts.coder, probabilities, n_known_tokens, len(self.parts.classes)
            )
        accepted = parents = None
        if acceptance:
            evidence = labels, scores, n_known_tokens, self._hashes(data)
            levels, nodes = acceptance.answers(*evidence)
            if asks_probabilities and by_acceptance:
                probabilities = acceptance.probabilities(*evidence)

        is_kept = np.ones(labels.shape, bool) if labels.dtype != object else labels != NO_CLASS
        for least, values in ((self.min_score, scores), (self.min_probability, probabilities)):
            if least is not None and values is not None:  # a text with no known word passes neither
                is_kept &= (values >= for_each_row(least, n_rows)[:, None]) & (n_known_tokens > 0)[
                    :, None
                ]
        counts = np.minimum(counts, is_kept.sum(axis=1))
        if acceptance:
            accepted = (levels == 0) & (counts > 0)
            if len(acceptance.lineage) > 1:
                parents = _only((levels > 0) & (counts > 0), nodes)
        labels = cut_short(labels[:, :k], counts, None)
        return Answers(
            labels,
            cut_short(scores[:, :k], counts, -np.inf),
            None if probabilities is None else cut_short(probabilities[:, :k], counts, 0),
            self._names_of(labels),
            accepted,
            parents,
            counts,
        )

    def _filtered_and_judged(self, data: Encoded) -> Answers:
        """Precision was shown among all classes, so a verdict needs the same best label."""
        found = replace(self, parts=replace(self.parts, acceptance=None)).answers(data)
        judged = replace(
            self, filters={}, top=1, with_probabilities=self.min_probability is not None
        ).answers(data)
        is_same = found.labels[:, 0].astype(object) == judged.labels[:, 0].astype(object)
        parents = None if judged.parents is None else _only(is_same, judged.parents)
        return replace(found, accepted=is_same & judged.accepted, parents=parents)

    def _hashes(self, data: Encoded) -> Array | None:
        """By which a promise on precision finds the rows that it knows."""
        if not (acceptance := self.parts.acceptance) or not acceptance.known:
            return None
        is_text = self.parts.takes == "text"
        return text_hashes(data.given, self.parts.coder) if is_text else row_hashes(data.rows)

    def _most_labels(self, X: Rows) -> Array:
        if self.top or not self.parts.is_multi_label:
            return np.full(X.shape[0], self.top or 1)
        if self.min_probability is None:
            least = 0.0 if self.min_score is None else self.min_score
            return self.parts.n_reaching(X, least, self.n_jobs, **self.filters)
        inside = min(max(self.min_probability, 1e-30), 1 - 1e-7)
        least = self.parts.classifier.temperature * math.log(inside / (1 - inside))
        # A calibration may lift the best label's probability.
        return self.parts.n_reaching(X, least, self.n_jobs, **self.filters).clip(1)

    def _names_of(self, labels: Array) -> Array | None:
        if not (names := self.parts.names):
            return None
        name = np.frompyfunc(lambda code: None if code is None else names.get(as_text(code)), 1, 1)
        return np.asarray(name(labels.astype(object)))


def _only(is_kept: Array, labels: Array) -> Array:
    return np.where(is_kept, labels.astype(object), np.array(None))
