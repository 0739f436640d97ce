"""Weights that are one matrix of float32 or float64, or that have been dropped."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ... import _native
from ...runtime.blocks import blocks
from ...runtime.rows import Array, Rows, is_sparse, read_only, require_finite, to_dense, to_float32
from ..best import Best, best_of
from ..links import Link
from ..selector import Selector
from .base import Weights

# scikit-learn's checks need float64. Past this size, speed matters more than the last digits.
MAX_FLOAT64_WEIGHTS = 2**16
_FAR = 2**13


class Float32Weights(Weights):
    """The usual kind."""

    def __init__(self, matrix: Array, bias: Array) -> None:
        super().__init__(matrix.shape, bias, matrix.nbytes)
        self._matrix = read_only(matrix)

    def __getitem__(self, index: Any) -> Array:
        return self._matrix[index]

    @cached_property
    def native(self) -> _native.Head:
        return _native.Head(self._matrix, self.bias)

    def to_array(self) -> Array:
        return self._matrix

    def on_features_of(self, X: Rows) -> tuple[Weights, Rows]:
        if not (is_sparse(X) and self.rounds_for_sparse_rows and 0 < X.nnz < self.n_features / 4):
            return self, X
        used, places = np.unique(X.indices, return_inverse=True)
        fewer = Float32Weights(self._matrix.take(used, axis=1), self.bias)
        fewer.rounds_for_sparse_rows = True  # so that scores keep every digit
        return fewer, type(X)((X.data, places, X.indptr), (X.shape[0], len(used)))

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        yield slice(None), self._matrix


class Float64Weights(Weights):
    """Small, or in need of their digits. They are searched in NumPy."""

    dtype = np.dtype(np.float64)

    def __init__(self, matrix: Array, bias: Array) -> None:
        super().__init__(matrix.shape, bias, matrix.nbytes)
        self._matrix = read_only(matrix)
        self.is_far_from_centred = is_far_from_centred(matrix, bias)
        self.rounds_for_sparse_rows = False

    def __getitem__(self, index: Any) -> Array:
        return self._matrix[index]

    @cached_property
    def native(self) -> _native.Head:
        return self.in_float32.native

    @cached_property
    def in_float32(self) -> Weights:
        return Float32Weights(to_float32(self._matrix), to_float32(self.bias))

    def to_array(self) -> Array:
        return self._matrix

    def best(self, X: Rows, k: int, n_jobs: int | None, selector: Selector | None = None) -> Best:
        indices, best = np.empty((X.shape[0], k), np.int32), np.empty((X.shape[0], k))
        for rows in blocks(X.shape[0], self.n_classes + self.n_features, 2**20):
            if is_sparse(X) or self._matrix.size > MAX_FLOAT64_WEIGHTS:
                scores = self.scores(X[rows])
            else:  # a dot product a score, because BLAS rounds a batch and a row differently
                require_finite(X[rows])
                block = np.ascontiguousarray(X[rows], dtype=np.float64)
                scores = np.vecdot(block[:, None], self._matrix) + self.bias
            indices[rows], best[rows] = best_of(
                selector[rows].strike(scores) if selector else scores, k
            )
        return indices, best

    def best_selected(
        self, X: Rows, k: int, selector: Selector, least: Array | None, n_jobs: int | None
    ) -> Best:
        indices, scores = self.best(X, k, n_jobs, selector)
        return np.where(scores > -np.inf, indices, -1), scores

    def probabilities(self, X: Rows, best: Best, link: Link) -> Array:
        return link.among_all(best, X, self.scores, self.n_classes)

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        yield slice(None), self._matrix


class DroppedWeights(Weights):
    """Only the shape, for a screen that verifies nothing."""

    def __init__(self, n_classes: int, n_features: int) -> None:
        self.shape = self.n_classes, self.n_features = n_classes, n_features
        self.nbytes = 0

    @property
    def n_competing(self) -> int:
        return self.n_classes

    def _refuse(self, *_: Any) -> Any:
        raise ValueError("This model was saved without its head, so it has no exact scores.")

    __getitem__ = to_array = _blocks = _refuse
    bias = _dense_search = _sparse_search = _by_feature = property(_refuse)

    @cached_property
    def native(self) -> _native.Head:
        return _native.Head(self.n_classes, self.n_features)


def dense_weights(matrix: Array, bias: Array) -> Weights:
    """Reads no weight, so a memory-mapped head stays on disk until it is used."""
    if matrix.dtype != bias.dtype or bias.dtype not in (np.float32, np.float64):
        raise ValueError("weights and bias must have one floating-point type.")
    return (Float32Weights if bias.dtype == np.float32 else Float64Weights)(matrix, bias)


def is_far_from_centred(matrix: Rows, bias: Array) -> bool:
    """Whether the biases dwarf what tells classes apart, as where a feature is a year.

    Scores are then small differences of large numbers, which float32 would lose.
    """
    if (largest := np.abs(bias[bias > -np.inf]).max(initial=0)) < _FAR:
        return False
    some = to_dense(matrix[:: 1 + matrix.shape[0] // 256], float)
    return bool(largest > _FAR * np.median(np.linalg.norm(some - some.mean(axis=0), axis=1)))
