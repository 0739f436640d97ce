"""Labelled, weighted rows, and the sums over them that the closed forms need."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse

from ..runtime.blocks import blocks
from ..runtime.copies import first_copies
from ..runtime.labels import places_in_class
from ..runtime.memory import WORKING_BYTES, require_memory
from ..runtime.partitions import Partitioned
from ..runtime.progress import track
from ..runtime.rows import Array, Rows, is_sparse, to_dense
from ..runtime.services import Stored

Result = TypeVar("Result")

MAX_GRAM_FEATURES = 4096
_MAX_COPY_BYTES = 2**31
_MOST_COPIES = 8  # a row that comes more often will come again, so its copies are no leak


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows to train on, each with a class and a weight."""

    X: Rows  # or Partitioned
    y: Array  # class indices
    weight: Array  # a row of weight zero takes no part
    n_classes: int

    def on(self, X: Rows) -> Self:
        return replace(self, X=X)

    def local(self) -> Self:
        return self.on(self.X.gather()) if isinstance(self.X, Partitioned) else self

    def take(self, rows: Array) -> Self:
        return replace(self, X=self.X[rows], y=self.y[rows], weight=self.weight[rows])

    def of_classes(self, classes: Array) -> Self:
        """Return the rows of these sorted classes, numbered among themselves."""
        if len(classes) == self.n_classes:
            return self
        part = self.take(np.flatnonzero(np.isin(self.y, classes)))
        return replace(part, y=np.searchsorted(classes, part.y), n_classes=len(classes))

    def without(self, rows: Array) -> Self:
        weight = self.weight.copy()
        weight[rows] = 0
        return replace(self, weight=weight)

    @cached_property
    def originals(self) -> Array:
        """Each row's first copy. A row is unseen only if its copies are held out with it."""
        rows = np.arange(len(self.y))
        if isinstance(self.X, Partitioned):
            return rows
        firsts = first_copies(self.X, np.where(self.weight > 0, self.y, -1))
        equal = first_copies(self.X, self.weight > 0)
        # Copies whose labels differ were labelled apart, so they too are a row that comes again.
        recurs = (np.bincount(equal) > _MOST_COPIES) | (np.bincount(equal, firsts != equal) > 0)
        return np.where(recurs[equal], rows, firsts)

    def distinct(self) -> Self:
        return self.without(self.originals != np.arange(len(self.y)))

    def with_copies(self, rows: Array) -> Array:
        return np.flatnonzero(np.isin(self.originals, rows))

    def hold_out(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Return at most `n_rows` row indices: a like share of every class, but never all of it."""
        live = np.flatnonzero(self.weight)
        places = places_in_class(self.y[live], rng)
        return np.sort(live[np.argsort(-places)[: min(n_rows, np.count_nonzero(places))]])

    def merged(self) -> Self:
        """Sort the rows and merge equal ones: a weight of 2 is then exactly a repeated row."""
        live = self.take(np.flatnonzero(self.weight))
        table = np.column_stack([live.y, to_dense(live.X, float)])
        _, first, same = np.unique(table, axis=0, return_index=True, return_inverse=True)
        return replace(live.take(first), weight=np.bincount(same.ravel(), live.weight))

    def reduce(
        self,
        work: Callable[[Self, Any], Result],
        merge: Callable[[Result, Result], Result],
        shared: Any = None,
    ) -> Result:
        """Return work(self, shared), or its results on each partition merged."""
        if not isinstance(self.X, Partitioned):
            return work(self, shared)
        kind, n_classes = type(self), self.n_classes

        def on_partition(X: Rows, y: Array, weight: Array, shared: Any) -> Result:
            return work(kind(X, y, weight, n_classes), shared)

        return self.X.reduce(on_partition, merge, (self.y, self.weight), shared)

    def membership(self, rows: slice = slice(None)) -> Rows:
        """Return a sparse (n_classes, rows) matrix that holds each row's weight at its class."""
        y = self.y[rows]
        entries = (self.weight[rows], y, np.arange(len(y) + 1))
        return scipy.sparse.csc_array(entries, shape=(self.n_classes, len(y)))

    def counts(self) -> Array:
        return np.bincount(self.y, self.weight, self.n_classes)

    def n_rows(self) -> Array:
        """Of each class, whatever their weights."""
        return np.bincount(self.y[self.weight > 0], minlength=self.n_classes)

    def means(self) -> Rows:
        """Each class's mean row, sparse if the rows are."""
        counts = self.counts()
        inverse = scipy.sparse.diags_array(1 / np.where(counts > 0, counts, 1))
        return inverse @ self.reduce(_class_sums, lambda a, b: a + b)


def _class_sums(examples: Examples, _: None) -> Rows:
    X = examples.X
    if is_sparse(X):
        return scipy.sparse.csr_array(examples.membership() @ X)
    sums = np.zeros((examples.n_classes, X.shape[1]))
    for rows in blocks(X.shape[0], X.shape[1], 2**22):
        present = np.unique(examples.y[rows])
        sums[present] += examples.membership(rows)[present] @ X[rows].astype(float)
    return sums


@dataclass(frozen=True, eq=False)
class Statistics(Stored):
    """All that a closed form needs of its rows. Those of two batches merge into those of both."""

    counts: Array  # (n_classes,)
    means: Array  # (n_classes, n_features)
    scatter: Array  # (n_features, n_features): about each row's own class mean

    @classmethod
    def of(cls, examples: Examples) -> "Statistics":
        n_classes, n_features = examples.n_classes, examples.X.shape[1]
        require_memory(
            8 * n_features * (4 * n_classes + 6 * n_features) + WORKING_BYTES,
            f"A closed form for {n_classes:,} classes of {n_features:,} features",
        )
        return examples.reduce(_statistics, cls.merge)

    def merge(self, other: "Statistics") -> "Statistics":
        """Chan, Golub and LeVeque's update, which loses no digits to a large mean."""
        counts, apart = self.counts + other.counts, other.means - self.means
        share = other.counts / np.where(counts > 0, counts, 1)
        both = np.flatnonzero(self.counts * share)
        between = apart[both].T * (self.counts * share)[both] @ apart[both]
        return Statistics(
            counts, self.means + share[:, None] * apart, self.scatter + other.scatter + between
        )

    def less(self, part: "Statistics") -> "Statistics":
        """Return these without some of their own rows."""
        counts = self.counts - part.counts
        counts[counts < 1e-9 * self.counts] = 0
        apart = np.where(part.counts[:, None] > 0, self.means - part.means, 0)
        share = np.divide(part.counts, counts, out=np.zeros_like(counts), where=counts > 0)
        both = np.flatnonzero(share)
        between = apart[both].T * (self.counts * share)[both] @ apart[both]
        return Statistics(
            counts, self.means + share[:, None] * apart, self.scatter - part.scatter - between
        )

    def placed(self, positions: Array, n_classes: int) -> "Statistics":
        """Return these classes at `positions` among more."""
        counts, means = np.zeros(n_classes), np.zeros((n_classes, len(self.scatter)))
        counts[positions], means[positions] = self.counts, self.means
        return Statistics(counts, means, self.scatter)

    def with_constant(self) -> tuple[Array, Array]:
        """Return each class's sum of [x 1], and the Gram matrix of [X 1]."""
        means = np.column_stack([self.means, np.ones(len(self.counts))])
        sums = means * self.counts[:, None]
        gram = means.T @ sums
        gram[:-1, :-1] += self.scatter
        return sums, gram


def _statistics(examples: Examples, _: None) -> Statistics:
    X, (n_rows, n_features) = examples.X, examples.X.shape
    counts, means = examples.counts(), to_dense(examples.means(), float)
    if is_sparse(X) and X.nnz < 0.05 * n_rows * n_features:
        gram = to_dense(X.T @ (scipy.sparse.diags_array(examples.weight) @ X), float)
        return Statistics(counts, means, gram - means.T * counts @ means)
    scatter = np.zeros((n_features, n_features))
    for rows in track(blocks(n_rows, n_features, 2**22), "Training"):
        centred = to_dense(X[rows], float) - means[examples.y[rows]]
        centred *= np.sqrt(examples.weight[rows, None])
        scatter += centred.T @ centred
    return Statistics(counts, means, scatter)


def as_float32(X: Rows) -> Rows:
    """Return X as native code reads it. A copy too large for memory goes to a temporary file."""
    if is_sparse(X):
        X = X.astype(np.float32, copy=not X.has_canonical_format)
        X.sum_duplicates()
        return X
    if (X.dtype == np.float32 and X.flags.c_contiguous) or 4 * X.size <= _MAX_COPY_BYTES:
        return np.ascontiguousarray(X, np.float32)
    with tempfile.TemporaryFile() as file:
        copy = np.memmap(file, np.float32, "w+", shape=X.shape)
    copy[:] = X
    return np.asarray(copy)
