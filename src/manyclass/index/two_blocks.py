"""One linear head over a sparse block of features and then a dense one, which has a screen."""

from functools import cached_property
from typing import Any

import numpy as np

from .. import _native
from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows, to_dense, to_float32, to_native
from ..runtime.threads import map_threads
from .best import Best
from .index import Index
from .selector import Lists, Selector
from .weights.base import Weights
from .weights.dense import Float32Weights
from .weights.sparse import SparseWeights

_SPARE_DEPTH = 16  # of the dense block's list: the lower its last score, the fewer others can win


class TwoBlockWeights(Weights):
    """A class's score is the sum of both blocks'. The sparse one has the bias."""

    def __init__(self, sparse: SparseWeights, dense: Index) -> None:
        if dense.shape[0] != sparse.n_classes or dense.weights.bias.any():
            raise ValueError("The two blocks do not fit together.")
        shape = sparse.n_classes, sparse.n_features + dense.shape[1]
        super().__init__(shape, sparse.bias, sparse.nbytes + dense.weights.nbytes)
        self.sparse, self.dense, self.rounds_for_sparse_rows = sparse, dense, False

    def __getitem__(self, index: Any) -> Array:
        return self.by_class[index].toarray()

    @cached_property
    def by_class(self) -> Rows:
        import scipy.sparse

        dense = scipy.sparse.csr_array(self.dense.weights.to_array())
        return scipy.sparse.hstack([self.sparse.by_class, dense], format="csr")

    @cached_property
    def native(self) -> _native.Head:
        rows: Any = to_native(self.by_class)
        return _native.Head(rows, self.bias)

    def edited(self, source: Array, new: Weights | None, bias: Array) -> "TwoBlockWeights":
        if new is None:
            return TwoBlockWeights(
                self.sparse.edited(source, None, bias), self.dense.edited(source)
            )
        (words, rest), no_bias = self._split(new.as_given()), np.zeros(new.n_classes, np.float32)
        sparse = self.sparse.edited(source, SparseWeights.of(words, no_bias), bias)
        return TwoBlockWeights(sparse, self.dense.edited(source, Float32Weights(rest, no_bias)))

    def scores(self, X: Rows) -> Array:
        words, rest = self._split(X)
        return self.sparse.scores(words) + self.dense.scores(rest)

    def best(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        spans = blocks(X.shape[0], self.n_classes, 2**20)
        found = map_threads(lambda rows: self._best(X[rows], k), spans, n_jobs)
        indices, scores = map(np.concatenate, zip(*found, strict=True))
        return indices, scores

    def _best(self, X: Rows, k: int) -> Best:
        """A class that the dense block does not list scores no more there than its last. So it is
        verified only if its sparse score could make up for that (Fagin's threshold algorithm)."""
        words, rest = self._split(X)
        listed, theirs = self.dense.best(rest, min(2 * k + _SPARE_DEPTH, self.n_classes))
        scores = self.sparse.scores(words)
        least = np.sort(np.take_along_axis(scores, listed, axis=1) + theirs)[:, -k, None]
        may_win = scores + theirs[:, -1:] >= least
        np.put_along_axis(may_win, listed, True, axis=1)

        classes, sizes = np.nonzero(may_win)[1].astype(np.int32), may_win.sum(axis=1)
        spans = np.column_stack([sizes.cumsum() - sizes, sizes.cumsum()])
        selector = Selector(listed=Lists(classes, spans))
        found, sums = self.dense.weights.best_selected(rest, sizes.max(), selector, None, None)
        sums += np.take_along_axis(scores, found, axis=1)  # a spare place stays at minus infinity
        places = np.lexsort((found, -sums))[:, :k]
        return np.take_along_axis(found, places, axis=1), np.take_along_axis(sums, places, axis=1)

    def _split(self, X: Rows) -> tuple[Rows, Array]:
        width = self.sparse.n_features
        return X[:, :width], to_float32(to_dense(X[:, width:]))
