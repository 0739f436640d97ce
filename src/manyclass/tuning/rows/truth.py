"""Rows whose exact answers are known."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...heads.promise import Promise
from ...index.index import Index
from ...runtime.rows import Array, Rows
from ..certifier import Certifier
from .sample import Sample


@dataclass(frozen=True, eq=False)
class Truth:
    """Some rows, the head's best classes for each, and what an index loses against those."""

    rows: Sample
    winners: Array  # (n, k)
    rival_score: Array  # (n,): of the next class after them
    certifier: Certifier
    n_jobs: int | None

    @classmethod
    def of(cls, rows: Sample, k: int, exact: Index, n_jobs: int | None) -> Self:
        indices, scores = exact.best(rows.X, min(k + 1, exact.weights.n_classes), n_jobs)
        certifier = Certifier(scores[:, k - 1] - scores[:, -1], rows.groups)
        return cls(rows, indices[:, :k], scores[:, -1], certifier, n_jobs)

    @property
    def X(self) -> Rows:
        return self.rows.X

    def losses(self, index: Any, promise: Promise) -> Array:
        found = index.best(self.X, self.winners.shape[1], self.n_jobs)[0]
        return promise.losses(found, self.winners, self.rows.is_right)

    def misses(self, index: Any) -> Array:
        """Whether the index finds another set of k classes for each row."""
        return self.losses(index, Promise(1.0))

    def shown(self, misses: Array) -> dict[str, Any]:
        """As a certificate states it."""
        bound = 1 - self.certifier.bound(misses)
        return {
            "agreement": float(np.mean(~misses)),
            "agreement_bound": bound,
            "n_rows": len(misses),
        }
