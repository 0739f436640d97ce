"""Labelled, weighted rows, and the sums over them that the closed forms need."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse

from ..blocks import blocks, track
from ..rows import Array, Rows, is_sparse, to_dense


@dataclass(frozen=True, eq=False)
class Examples:
    X: Rows
    y: Array  # class indices
    weight: Array  # a row of weight zero takes no part
    n_classes: int

    def membership(self, rows: slice = slice(None)) -> Rows:
        """Return a sparse (n_classes, rows) matrix that holds each row's weight at its class."""
        y = self.y[rows]
        entries = (self.weight[rows], y, np.arange(len(y) + 1))
        return scipy.sparse.csc_array(entries, shape=(self.n_classes, len(y)))

    def counts(self) -> Array:
        return np.bincount(self.y, self.weight, self.n_classes)


@dataclass(frozen=True, eq=False)
class Statistics:
    """All that a closed form needs of its rows. Those of two batches merge into those of both."""

    counts: Array  # (n_classes,)
    means: Array  # (n_classes, n_features)
    scatter: Array  # (n_features, n_features): about each row's own class mean

    @classmethod
    def of(cls, examples: Examples) -> Self:
        X, (n_rows, n_features) = examples.X, examples.X.shape
        counts, spans = examples.counts(), blocks(n_rows, n_features, 2**22)
        means = np.zeros((examples.n_classes, n_features))
        for rows in spans:
            present = np.unique(examples.y[rows])
            means[present] += to_dense(examples.membership(rows)[present] @ X[rows], np.float64)
        means /= np.where(counts > 0, counts, 1)[:, None]

        if is_sparse(X) and X.nnz < 0.05 * n_rows * n_features:
            gram = to_dense(X.T @ (scipy.sparse.diags_array(examples.weight) @ X), np.float64)
            return cls(counts, means, gram - means.T * counts @ means)
        scatter = np.zeros((n_features, n_features))
        for rows in track(spans, "Training"):
            centred = to_dense(X[rows], np.float64) - means[examples.y[rows]]
            centred *= np.sqrt(examples.weight[rows, None])
            scatter += centred.T @ centred
        return cls(counts, means, scatter)
