"""How a gallery answers: by cosines, or by distances that its head's scores narrow down."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from ..heads.base import Head, for_each_row, labelled, selection
from ..heads.compressed import index_of, weights_of
from ..heads.linear import LinearHead
from ..heads.report import Report
from ..index.best import Best
from ..index.filtered import best_among
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, Rows, check_count, is_sparse
from .distances import Distances
from .linear import WithHead
from .snapshots import reads


class Gallery(WithHead):
    """A classifier whose compressed head holds one centroid for each class."""

    origin_: Any  # what distances are counted from, or None for cosines
    radius_: float  # these two are as in `Distances`
    remainders_: LinearHead | None

    @reads
    @over_partitions
    def top_k(
        self,
        X: Any,
        k: int = 5,
        probabilities: bool = False,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> tuple[Array, Array]:
        """Return each row's k nearest labels and their scores: (n, k) each."""
        X = self._rows(X)
        if probabilities and not self._has_probabilities():
            raise ValueError(self._why_no_probabilities())
        if self.origin_ is not None and not probabilities:
            return self._nearest(X, k, (allowed, exclude), min_score, unknown, needs_scores=True)
        return self.compressed_.top_k(
            X,
            k,
            probabilities,
            self.n_jobs,
            allowed=allowed,
            exclude=exclude,
            min_score=min_score,
            unknown=unknown,
        )

    @reads
    @over_partitions
    def predict(
        self,
        X: Any,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> Array:
        """Return each row's nearest label: (n,)."""
        X = self._rows(X)
        if self.origin_ is None:
            return self.compressed_.predict(
                X,
                self.n_jobs,
                allowed=allowed,
                exclude=exclude,
                min_score=min_score,
                unknown=unknown,
            )
        needs_scores = min_score is not None
        return self._nearest(X, 1, (allowed, exclude), min_score, unknown, needs_scores)[0][:, 0]

    @property
    def report_(self) -> Report:
        return self.compressed_.report

    def _nearest(
        self,
        X: Rows,
        k: int,
        filters: tuple[Any, Any],
        min_score: Any,
        unknown: Any,
        needs_scores: bool,
    ) -> tuple[Array, Array]:
        fast, k = self.compressed_, min(check_count(k, "k"), len(self.classes_))
        least = None if min_score is None else for_each_row(min_score, X.shape[0])
        selector, longest = None, 0
        if any(given is not None for given in filters):
            _, selector, longest = selection(fast, *filters, X.shape[0])

        def find(rows: Array | slice, depth: int, floors: Array, slack: Array) -> Best:
            if selector is None:
                return index_of(fast).near_best(X[rows], k, depth, floors, slack, self.n_jobs)
            depth = min(depth, longest)
            return best_among(
                index_of(fast), X[rows], depth, selector[rows], None, floors, self.n_jobs
            )

        best = self._distances().nearest(X, k, least, find, needs_scores)
        return labelled(self.classes_, best, least, unknown)

    def _distances(self) -> Distances:
        remainders = weights_of(self.remainders_) if self.remainders_ else None
        return Distances(weights_of(self.head_), remainders, self.origin_, self.radius_)

    def _rows(self, X: Any) -> Rows:
        return self._scaled(super()._rows(X))

    def _scaled(self, X: Rows) -> Rows:
        if self.origin_ is not None:
            return X
        if is_sparse(X):
            return normalize(scipy.sparse.csr_array(X, dtype=float))
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=float))
        if len(X) == 1 and X.dtype == np.float32 and 0 < (length := lengths.item()) < np.inf:
            return X * (1 / length)  # the same, without steps that outlast a lone row's search
        factors = 1 / np.where((lengths > 0) & (lengths < np.inf), lengths, 1)
        return X * factors[:, None].astype(np.float32 if X.dtype == np.float32 else float)

    def _scores(self, X: Rows) -> Array:
        return super()._scores(X) if self.origin_ is None else self._distances().all_scores(X)

    def _predictor(self) -> Head:
        return self.compressed_

    def _bare(self) -> Any:
        return self  # it scales its rows and scores, which its head does not

    def _link_scores(self, X: Any, scores: Array) -> Array:
        if self.origin_ is None:
            return scores
        return self.compressed_.top_k(self._rows(X), scores.shape[1], n_jobs=self.n_jobs)[1]

    def _has_probabilities(self) -> bool:
        return hasattr(self, "head_") and self.head_.link is not None
