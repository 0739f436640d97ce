"""A head's weights and biases. Only it and its subclasses' modules know how they are stored."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from .. import _native
from ..runtime.blocks import blocks
from ..runtime.caches import WithCaches
from ..runtime.moments import Moments, coarse_mean
from ..runtime.rows import (
    LANES,
    Array,
    Rows,
    check_rows,
    is_sparse,
    owned,
    pad,
    read_only,
    require_finite,
    to_dense,
    to_float32,
    values_a_row,
)
from .best import Best, best_of, run_exact_search, run_search
from .by_feature import round_by_feature, rounding_pays
from .links import Link

# scikit-learn's checks need float64. Past this size, speed matters more than the last digits.
MAX_FLOAT64_WEIGHTS = 2**16
_FAR = 2**13
_DROPPED = "This model was saved without its head, so it has no exact scores."


def checked_bias(bias: Any, n_classes: int) -> Array:
    """Minus infinity bars a class."""
    bias = np.zeros(n_classes) if bias is None else np.asarray(bias, dtype=np.float64)
    require_finite(bias[bias != -np.inf], "bias")
    _require_one_each(bias, n_classes)
    return bias


def is_far_from_centred(matrix: Rows, bias: Array) -> bool:
    """Whether the biases dwarf what tells classes apart, as where a feature is a year.

    Scores are then small differences of large numbers, which float32 would lose.
    """
    if (largest := np.abs(bias[bias > -np.inf]).max(initial=0)) < _FAR:
        return False
    some = to_dense(matrix[:: 1 + matrix.shape[0] // 256], float)
    return bool(largest > _FAR * np.median(np.linalg.norm(some - some.mean(axis=0), axis=1)))


def _require_one_each(bias: Array, n_classes: int) -> None:
    if bias.shape != (n_classes,):
        raise ValueError(
            f"bias has shape {bias.shape}, but weights has {n_classes} rows: "
            "weights must be (n_classes, n_features), with a bias for each class."
        )


class Weights(WithCaches, ABC):
    """A linear scorer for each class. Indexing gives a dense block, as it would of a matrix."""

    format = "dense"
    rounds_for_sparse_rows = is_far_from_centred = False
    by_class: Rows = None  # the matrix in CSR, where it is sparse
    value_bytes = 4  # of a weight that is verified

    def __init__(self, matrix: Array, bias: Array) -> None:
        self._matrix, self.bias = read_only(matrix), read_only(bias)
        self.shape, self.dtype, self.nbytes = matrix.shape, matrix.dtype, matrix.nbytes
        self.n_classes, self.n_features = matrix.shape

    @staticmethod
    def of(given: Any, bias: Any = None) -> "Weights":
        """Check a user's arrays, and choose how to store them."""
        matrix = check_rows(given, name="weights")
        require_finite(matrix, "weights")
        small = matrix.shape[0] * matrix.shape[1] <= MAX_FLOAT64_WEIGHTS
        bias = checked_bias(bias, matrix.shape[0])
        keeps = matrix.dtype == np.float64 and (small or is_far_from_centred(matrix, bias))
        dtype = np.float64 if keeps else np.float32
        return Weights.as_stored(owned(matrix, dtype, given), bias.astype(dtype))

    @staticmethod
    def as_stored(matrix: Array, bias: Array) -> "Weights":
        """Reads no weight, so a memory-mapped head stays on disk until it is used."""
        _require_one_each(bias, len(matrix))
        if matrix.dtype != bias.dtype or bias.dtype not in (np.float32, np.float64):
            raise ValueError("weights and bias must have one floating-point type.")
        return (Float32Weights if bias.dtype == np.float32 else Float64Weights)(matrix, bias)

    def __getitem__(self, index: Any) -> Array:
        return self._matrix[index]

    def __matmul__(self, vector: Array) -> Array:
        return self._matrix @ vector

    def to_array(self) -> Array:
        return self._matrix

    def as_given(self) -> Rows:
        """Return the matrix, which stays sparse if it is."""
        return read_only(self.to_array()) if self.by_class is None else copy(self.by_class)

    def mean(self, axis: int, dtype: Any = None) -> Array:
        return self._matrix.mean(axis, dtype)

    @cached_property
    def coarse_mean(self) -> Array:
        """About the mean class. Screens store it, and the exact one would give a class away."""
        return coarse_mean(self if self.by_class is None else self.by_class)

    @cached_property
    def moments(self) -> Moments:
        """As coarse as that mean."""
        return Moments(self.coarse_mean, Moments.of(self).coarse_variance())

    def tidied(self) -> "Weights":
        """Return these without any row that an edit has left unused."""
        return self

    @cached_property
    def n_competing(self) -> int:
        """The classes that are not barred."""
        return int(np.count_nonzero(self.bias > -np.inf))

    def entries_read(self, X: Rows) -> float:
        """How many weights plain scoring multiplies the mean row of X by."""
        return values_a_row(X) * self.n_classes

    def narrowed_to(self, X: Rows) -> tuple["Weights", Rows]:
        """Return these and X without the features that X lacks, where that spares much set-up."""
        return self, X

    def scores(self, X: Rows) -> Array:
        """Return every class's exact score: (n, n_classes)."""
        scores = np.empty((X.shape[0], self.n_classes), self.dtype)
        for rows in blocks(X.shape[0], self.n_classes if is_sparse(X) else self.n_features):
            block = X[rows]
            require_finite(block)
            block = block.astype(self.dtype, copy=False)
            if is_sparse(X):
                scores[rows] = (block @ self._by_feature)[:, : self.n_classes]
            else:
                self._multiply(block, scores[rows])
        scores += self.bias
        return scores

    def probabilities(self, X: Rows, best: Best, link: Link) -> Array:
        """Return the exact probabilities of these best classes."""
        indices, scores = best
        return np.concatenate(
            [
                self._normalised((indices[rows], scores[rows]), self.scores(X[rows]), link)
                for rows in blocks(X.shape[0], self.n_classes)
            ]
        )

    def best_listed(
        self, X: Rows, k: int, classes: Array, spans: Array, n_jobs: int | None
    ) -> Best:
        """Row i chooses among classes[spans[i, 0] : spans[i, 1]]. Spare places have class −1."""
        indices, scores = np.full((X.shape[0], k), -1), np.full((X.shape[0], k), -np.inf)
        for row, own in enumerate(classes[slice(*span)] for span in spans):
            all_scores = self.scores(X[row : row + 1])[0]
            best = own[np.argsort(-all_scores[own], kind="stable")[:k]]
            indices[row, : len(best)], scores[row, : len(best)] = best, all_scores[best]
        return indices, scores

    @property
    @abstractmethod
    def in_float32(self) -> "Float32Weights":
        """What screens are built from, and verify with."""

    @abstractmethod
    def best(self, X: Rows, k: int, n_jobs: int | None) -> Best: ...

    @abstractmethod
    def _normalised(self, best: Best, all_scores: Array, link: Link) -> Array: ...

    def _multiply(self, X: Array, out: Array) -> None:
        np.matmul(X, self._matrix.T, out=out)

    @cached_property
    def _by_feature(self) -> Array:
        """The matrix transposed, built once: a sparse row reads it a feature at a time."""
        return pad(self.to_array().T, LANES)


class Float32Weights(Weights):
    """Searched natively."""

    def __init__(self, matrix: Array, bias: Array) -> None:
        super().__init__(matrix, bias)
        self.rounds_for_sparse_rows = rounding_pays(matrix.shape)

    @property
    def in_float32(self) -> "Float32Weights":
        return self

    @cached_property
    def native(self) -> _native.Head:
        return _native.Head(self._matrix, self.bias)

    def best(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        search = self._sparse_search if is_sparse(X) else self._dense_search
        return run_exact_search(search, self.nbytes, X, k, n_jobs)

    def best_listed(
        self, X: Rows, k: int, classes: Array, spans: Array, n_jobs: int | None
    ) -> Best:
        answer = partial(self._list_search.top_k_listed, classes)
        return run_search(answer, X, k, n_jobs, np.full(X.shape[0], -np.inf, np.float32), spans)

    def narrowed_to(self, X: Rows) -> tuple[Weights, Rows]:
        if not (is_sparse(X) and self.rounds_for_sparse_rows and 0 < X.nnz < self.n_features / 4):
            return self, X
        used, places = np.unique(X.indices, return_inverse=True)
        narrow = Float32Weights(self._matrix.take(used, axis=1), self.bias)
        narrow.rounds_for_sparse_rows = True  # so that scores keep every digit
        return narrow, type(X)((X.data, places, X.indptr), (X.shape[0], len(used)))

    def _normalised(self, best: Best, all_scores: Array, link: Link) -> Array:
        _native.normalise(link.native, best[0], probabilities := best[1].copy(), all_scores)
        return probabilities

    @cached_property
    def _dense_search(self) -> _native.Search:
        return _native.DenseSearch(self.native)

    @cached_property
    def _list_search(self) -> _native.Search:
        return _native.ListSearch(self.native)

    @cached_property
    def _sparse_search(self) -> _native.Search:
        if self.rounds_for_sparse_rows:
            return _native.RoundedSearch(self.native, *round_by_feature(self.to_array()))
        return _native.SparseSearch(self._by_feature, pad(self.bias, LANES, fill=-np.inf))


class Float64Weights(Weights):
    """Small, or in need of their digits. They are searched in NumPy."""

    def __init__(self, matrix: Array, bias: Array) -> None:
        super().__init__(matrix, bias)
        self.is_far_from_centred = is_far_from_centred(matrix, bias)

    @cached_property
    def in_float32(self) -> Float32Weights:
        return Float32Weights(to_float32(self._matrix), to_float32(self.bias))

    def best(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        indices, best = np.empty((X.shape[0], k), np.int32), np.empty((X.shape[0], k))
        for rows in blocks(X.shape[0], self.n_classes + self.n_features, 2**20):
            if is_sparse(X) or self._matrix.size > MAX_FLOAT64_WEIGHTS:
                scores = self.scores(X[rows])
            else:  # a dot product a score, because BLAS rounds a batch and a row differently
                require_finite(X[rows])
                block = np.ascontiguousarray(X[rows], dtype=np.float64)
                scores = np.vecdot(block[:, None], self._matrix) + self.bias
            indices[rows], best[rows] = best_of(scores, k)
        return indices, best

    def _normalised(self, best: Best, all_scores: Array, link: Link) -> Array:
        return link.of_best(best, all_scores)


class DroppedWeights(Float32Weights):
    """Only the shape, for a screen that verifies nothing."""

    def __init__(self, n_classes: int, n_features: int) -> None:
        self.shape = self.n_classes, self.n_features = n_classes, n_features
        self.dtype, self.nbytes = np.dtype(np.float32), 0

    @property
    def n_competing(self) -> int:
        return self.n_classes

    def __getattr__(self, name: str) -> Any:
        if name in ("_matrix", "bias"):
            raise ValueError(_DROPPED)
        raise AttributeError(name)

    def best(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        raise ValueError(_DROPPED)

    @cached_property
    def native(self) -> _native.Head:
        return _native.Head(self.n_classes, self.n_features)
