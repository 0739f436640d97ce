"""What every kind of weights can do. Only this folder knows how they are stored."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from ... import _native
from ...runtime.blocks import blocks
from ...runtime.caches import WithCaches
from ...runtime.moments import Moments, coarse_mean
from ...runtime.rows import (
    LANES,
    Array,
    Rows,
    is_sparse,
    pad,
    read_only,
    require_finite,
    values_a_row,
)
from ..best import Best, run_exact_search, run_selected
from ..links import Link
from ..selector import Selector
from .by_feature import round_by_feature, rounding_pays

_CACHED_VALUES = 2**18


class Weights(WithCaches, ABC):
    """A linear scorer for each class. Indexing gives a dense block, as it would of a matrix.

    A kind supplies that and `native`. It then answers as one float32 matrix would, bit for bit.
    """

    format = "dense"
    dtype: np.dtype[Any] = np.dtype(np.float32)
    by_class: Rows = None  # the matrix in CSR, where it is sparse
    value_bytes = 4  # of a weight that is verified
    is_far_from_centred = False

    def __init__(self, shape: tuple[int, ...], bias: Array, nbytes: int) -> None:
        require_one_each(bias, shape[0])
        self.shape = self.n_classes, self.n_features = shape
        self.bias = read_only(bias)
        self.nbytes = nbytes
        self.rounds_for_sparse_rows = rounding_pays(shape)

    @abstractmethod
    def __getitem__(self, index: Any) -> Array: ...

    @cached_property
    @abstractmethod
    def native(self) -> _native.Head: ...

    @property
    def in_float32(self) -> "Weights":
        """What screens are built from, and verify with."""
        return self

    def __matmul__(self, vector: Array) -> Array:
        return np.concatenate([block @ vector for _, block in self._blocks()])

    def to_array(self) -> Array:
        self.native.widen(0, matrix := np.empty(self.shape, np.float32))
        return matrix

    def as_given(self) -> Rows:
        """Return the matrix, which stays sparse if it is."""
        return read_only(self.to_array()) if self.by_class is None else copy(self.by_class)

    def mean(self, axis: int, dtype: Any = None) -> Array:
        return np.sum([block.sum(axis, dtype) for _, block in self._blocks()], 0) / self.n_classes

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

    def on_features_of(self, X: Rows) -> tuple["Weights", Rows]:
        """Return these and X without the features that X lacks, where that spares much set-up."""
        return self, X

    def scores(self, X: Rows) -> Array:
        """Return every class's exact score: (n, n_classes)."""
        scores = np.empty((X.shape[0], self.n_classes), self.dtype)
        for rows in blocks(X.shape[0], self.n_classes if is_sparse(X) else self.n_features):
            require_finite(some := X[rows])
            some = some.astype(self.dtype, copy=False)
            if is_sparse(X):
                scores[rows] = (some @ self._by_feature)[:, : self.n_classes]
                continue
            for classes, block in self._blocks():
                np.matmul(some, block.T, out=scores[rows, classes])
        scores += self.bias
        return scores

    def best(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        search = self._sparse_search if is_sparse(X) else self._dense_search
        return run_exact_search(search, self.nbytes, X, k, n_jobs)

    def best_selected(
        self, X: Rows, k: int, selector: Selector, least: Array | None, n_jobs: int | None
    ) -> Best:
        """A place that no class fills has class −1. One below its row's `least` may be left out."""
        if selector.listed:
            return run_selected(self._list_search, X, k, selector, least, n_jobs)
        search = self._sparse_search if is_sparse(X) else self._dense_search
        return run_selected(search, X, k, selector, least, n_jobs)

    def probabilities(self, X: Rows, best: Best, link: Link) -> Array:
        """Return the exact probabilities of these best classes."""
        indices, found = best[0], best[1].copy()
        native = link.native(self.n_competing)
        for rows in blocks(X.shape[0], self.n_classes):
            _native.normalise(native, indices[rows], found[rows], self.scores(X[rows]))
        return found

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        for classes in blocks(self.n_classes, self.n_features, _CACHED_VALUES):
            block = np.empty((classes.stop - classes.start, self.n_features), np.float32)
            self.native.widen(classes.start, block)
            yield classes, block

    @cached_property
    def _by_feature(self) -> Array:
        """The matrix transposed, built once: a sparse row reads it a feature at a time."""
        return pad(self.to_array().T, LANES)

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


def require_one_each(bias: Array, n_classes: int) -> None:
    if bias.shape != (n_classes,):
        raise ValueError(
            f"bias has shape {bias.shape}, but weights has {n_classes} rows: "
            "weights must be (n_classes, n_features), with a bias for each class."
        )
