"""Rows whose exact answers are known."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..heads.search import Search
from ..runtime.labels import indices_among
from ..runtime.rows import Array, Rows
from .certifier import Certifier


@dataclass(frozen=True, eq=False)
class Truth:
    X: Rows
    winners: Array  # (n, k): the head's best classes
    rival_score: Array  # (n,): of the next class after them
    certifier: Certifier
    n_jobs: int | None
    exact: Search

    @classmethod
    def of(
        cls, X: Rows, k: int, exact: Search, n_jobs: int | None, groups: Array | None = None
    ) -> Self:
        indices, scores = exact.best(X, min(k + 1, exact.weights.n_classes), n_jobs)
        certifier = Certifier(scores[:, k - 1] - scores[:, -1], groups)
        return cls(X, indices[:, :k], scores[:, -1], certifier, n_jobs, exact)

    def misses(self, search: Search) -> Array:
        """Whether the search finds another set of k classes for each row."""
        return self.differs(search.best(self.X, self.winners.shape[1], self.n_jobs)[0])

    def differs(self, found: Array) -> Array:
        return np.not_equal(np.sort(found, axis=1), np.sort(self.winners, axis=1)).any(axis=1)

    def accuracy_losses(self, search: Search, y: Array, classes: Array) -> Array:
        """1 where only the head is right, and −1 where only the search is."""
        first = indices_among(classes, classes)  # a checkpoint may give two classes one label
        found = search.winners(self.X, self.n_jobs)
        return (first[self.winners[:, 0]] == y).astype(int) - (first[found] == y)
