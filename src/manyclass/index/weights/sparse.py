"""Weights that are mostly zero, kept as a list of classes for each feature."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from ... import _native
from ...runtime.blocks import blocks
from ...runtime.rows import (
    Array,
    Rows,
    read_only,
    stack_rows,
    to_native,
)
from ..best import Best, run_search, run_selected
from ..selector import Selector
from .base import Weights


class SparseWeights(Weights):
    """Feature j gives class `classes[i]` the weight `values[i]`, times any `scales[j]`, for each i
    from `starts[j]` up to the next feature's."""

    def __init__(
        self, starts: Array, classes: Array, values: Array, scales: Array | None, bias: Array
    ) -> None:
        parts = (part for part in (starts, classes, values, scales) if part is not None)
        super().__init__((len(bias), len(starts) - 1), bias, sum(part.nbytes for part in parts))
        self.starts, self.classes, self.values, self.scales = starts, classes, values, scales
        self.rounds_for_sparse_rows = False
        _ = self._lists  # which refuses parts that do not fit together

    @classmethod
    def of(cls, matrix: Any, bias: Array) -> Self:
        import scipy.sparse

        columns = scipy.sparse.csc_array(matrix, dtype=np.float32)
        columns.sum_duplicates()
        columns.eliminate_zeros()
        classes = columns.indices.astype(np.uint16 if matrix.shape[0] <= 2**16 else np.int32)
        return cls(columns.indptr, classes, columns.data, None, bias.astype(np.float32))

    def in_int8(self) -> Self:
        """Each feature's largest weight becomes 127 steps."""
        if self.scales is not None:
            return self
        sizes, scales = np.diff(self.starts), np.zeros(self.n_features, np.float32)
        used = np.flatnonzero(sizes)
        scales[used] = np.maximum.reduceat(np.abs(self.values), self.starts[used]) / 127
        codes = np.rint(self.values / scales.repeat(sizes).clip(1e-38)).astype(np.int8)
        return type(self)(self.starts, self.classes, codes, scales, self.bias)

    def edited(self, source: Array, new: Weights | None, bias: Array) -> "SparseWeights":
        added = [] if new is None else [new.as_given()]
        return SparseWeights.of(stack_rows([self.by_class, *added])[source], bias)

    @cached_property
    def by_class(self) -> Rows:
        import scipy.sparse

        values = self.values
        if self.scales is not None:
            values = values * self.scales.repeat(np.diff(self.starts))
        matrix = scipy.sparse.csc_array((values, self.classes, self.starts), self.shape).tocsr()
        for part in (matrix.data, matrix.indices, matrix.indptr):
            read_only(part)
        return matrix

    def __getitem__(self, index: Any) -> Array:
        return self.by_class[index].toarray()

    def __matmul__(self, vector: Array) -> Array:
        return self.by_class @ vector

    def to_array(self) -> Array:
        return self.by_class.toarray()

    def mean(self, axis: int, dtype: Any = None) -> Array:
        return np.ravel(self.by_class.mean(axis, dtype))

    def entries_read(self, X: Rows) -> float:
        met = np.ravel((X != 0).sum(axis=0))
        return float(met @ np.diff(self.starts).astype(float)) / X.shape[0]

    def scores(self, X: Rows) -> Array:
        scores = np.empty((X.shape[0], self.n_classes), np.float32)
        for rows in blocks(X.shape[0], self.n_classes):
            self._lists.score(to_native(X, rows), scores[rows])
        return scores

    def best(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        return run_search(self._lists.top_k, X, k, n_jobs)

    def best_selected(
        self, X: Rows, k: int, selector: Selector, least: Array | None, n_jobs: int | None
    ) -> Best:
        return run_selected(self._lists, X, k, selector, least, n_jobs)

    @cached_property
    def native(self) -> _native.Head:
        """For a screen, which verifies a class at a time."""
        rows: Any = to_native(self.by_class)
        return _native.Head(rows, self.bias)

    @cached_property
    def _lists(self) -> _native.FeatureLists:
        starts = self.starts.astype(np.int64, copy=False)
        return _native.FeatureLists(starts, self.classes, self.values, self.scales, self.bias)
