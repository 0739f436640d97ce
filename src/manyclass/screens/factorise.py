"""The decomposition of a linear head, which is the SVD of its scores on some rows.

With centred weights W and feature covariance Σ, the scores have covariance W Σ W' = V Λ V'. The
pseudo-classifiers are W' V Λ^-1/2 and the decoder is V Λ^1/2. The problem is solved on its
small side, and no matrix of rows × classes is ever whole in memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ..index.weights.base import Weights
from ..runtime.blocks import blocks
from ..runtime.moments import Moments, covariance
from ..runtime.progress import track
from ..runtime.rows import Array, Rows

MAX_DIRECT_SIDE = 3072
_MIN_SHRINKAGE = 0.1
_PRIOR_ROWS = 30
_TINY = np.finfo(float).tiny
_NOISE = 1e-10  # eigenvalues below this share of the largest are rounding
_OVERSAMPLING = 32
_POWER_STEPS = 3
_VARIANCE_ROWS = 2048
_MAX_DECODER_VALUES = 2**27 + 2**24
_GRAM_CLASSES = 2**18


@dataclass(frozen=True, eq=False)
class StreamedDecoder:
    """(weights − mean_class) @ basis, where that is too large to keep. Indexing makes a block."""

    weights: Weights
    mean_class: Array
    basis: Array

    def __len__(self) -> int:
        return self.weights.n_classes

    def __getitem__(self, classes: Any) -> Array:
        return (self.weights[classes] - self.mean_class) @ self.basis


Decoder: TypeAlias = Array | StreamedDecoder
_Solution: TypeAlias = tuple[Array, Decoder, Array, Array]  # as in Factors, then the eigenvalues


@dataclass(frozen=True, eq=False)
class Factors:
    """(x − mean_row) @ (weights − mean_class).T ≈ (x − mean_row) @ projection @ decoder.T.

    The projected coordinates have unit variance and come best first: rank L is a prefix.
    """

    mean_row: Array  # (n_features,)
    mean_class: Array  # (n_features,)
    projection: Array  # (n_features, rank)
    decoder: Decoder  # (n_classes, rank)
    variance: Array  # (n_classes,): of each class's centred score, explained or not
    size: Array  # (rank,): each factor's root mean square in the decoder

    @property
    def rank(self) -> int:
        return self.projection.shape[1]

    def leading(self, rank: int) -> tuple[Decoder, Array]:
        """Return the decoder to this rank, and each factor's size, which the two sides share."""
        if isinstance(decoder := self.decoder, StreamedDecoder):
            return replace(decoder, basis=decoder.basis[:, :rank].copy()), self.size[:rank]
        return decoder[:, :rank], self.size[:rank]


def factorise(
    weights: Weights,
    X: Rows | None,
    rank: int,
    rng: np.random.Generator,
    *,
    centre: bool = True,
    shrinkage: float | None = None,
) -> Factors:
    """Factorise the head's scores on X, or without rows its weights, to at most this rank."""
    scores = _Scores(weights, X, centre, shrinkage)
    if min(weights.n_classes, weights.n_features) > MAX_DIRECT_SIDE:
        projection, decoder, variance, values = _by_subspace_iteration(scores, rank, rng)
    elif weights.n_features <= weights.n_classes:
        projection, decoder, variance, values = _on_feature_side(scores, rank)
    else:
        projection, decoder, variance, values = _on_class_side(scores, rank)
    size = np.where(values > _TINY, np.sqrt(values / weights.n_classes), 1)
    return Factors(scores.mean_row, scores.mean_class, projection, decoder, variance, size)


class _Scores:
    """The centred scores of a head on some rows, and the shrinkage of their covariance."""

    def __init__(
        self, weights: Weights, X: Rows | None, centre: bool, shrinkage: float | None
    ) -> None:
        self.weights, self.dtype = weights, weights.dtype
        self.mean_class = (weights.coarse_mean * centre).astype(self.dtype)
        self.X = np.zeros((1, weights.n_features), self.dtype) if X is None else X
        moments = Moments.of(self.X, centre)
        self.mean_row = moments.mean.astype(self.dtype)
        # Shrinking toward independent features, not equal ones, is blind to their units.
        self.prior = moments.deviation() ** 2
        from_rows = _PRIOR_ROWS / (_PRIOR_ROWS + self.X.shape[0])
        self.shrinkage = max(_MIN_SHRINKAGE, from_rows) if shrinkage is None else shrinkage

    def prior_weight(self, score_variance: float, prior_score_variance: float) -> float:
        """The multiple of the prior that adds its share of the scores' variance."""
        if score_variance > 0 and prior_score_variance > 0:
            return self.shrinkage * score_variance / prior_score_variance
        return 1.0

    def weight_blocks(self) -> Iterator[tuple[slice, Array]]:
        for classes in blocks(self.weights.n_classes, self.weights.n_features, 2**22):
            yield classes, self.weights[classes] - self.mean_class

    def score_blocks(self, n_rows: int) -> Iterator[Array]:
        mean_scores = self.weights.scores(self.mean_row[None])
        for rows in track(blocks(n_rows, self.weights.n_classes), "Factorising"):
            scores = self.weights.scores(self.X[rows]) - mean_scores
            shifts = self.X[rows] @ self.mean_class - self.mean_row @ self.mean_class
            yield scores - shifts[:, None].astype(self.dtype)

    def to_classes(self, matrix: Array) -> Array:
        """W @ matrix."""
        matrix = matrix.astype(self.dtype)
        if (sparse := self.weights.by_class) is not None:
            return sparse @ matrix - self.mean_class @ matrix
        product = np.empty((self.weights.n_classes, matrix.shape[1]), self.dtype)
        for classes, weights in self.weight_blocks():
            np.matmul(weights, matrix, out=product[classes])
        return product

    def to_features(self, matrix: Array) -> Array:
        """W.T @ matrix."""
        if (sparse := self.weights.by_class) is not None:
            return sparse.T @ matrix.astype(float) - np.outer(self.mean_class, matrix.sum(axis=0))
        product = np.zeros((self.weights.n_features, matrix.shape[1]))
        for classes, weights in self.weight_blocks():
            product += weights.T @ matrix[classes].astype(self.dtype)
        return product

    def prior_variances(self) -> Array:
        """The diagonal of `prior_covariance`."""
        if (sparse := self.weights.by_class) is None:
            return np.concatenate([weights**2 @ self.prior for _, weights in self.weight_blocks()])
        pull = self.mean_class * self.prior
        return sparse.power(2) @ self.prior - 2 * (sparse @ pull) + self.mean_class @ pull

    def prior_covariance(self) -> Array:
        """Of the scores, if features were independent."""
        n_classes, n_features = self.weights.shape
        if (sparse := self.weights.by_class) is not None:
            pull = sparse @ (self.mean_class * self.prior)
            square = (sparse.multiply(self.prior).tocsr() @ sparse.T).toarray()
            return square - pull - pull[:, None] + self.mean_class**2 @ self.prior
        total = np.zeros((n_classes, n_classes))
        for columns in blocks(n_features, n_classes, 2**22):
            weights = self.weights[:, columns] - self.mean_class[columns]
            weights = weights * np.sqrt(self.prior[columns])
            total += weights @ weights.T
        return total

    def from_class_vectors(self, values: Array, vectors: Array) -> tuple[Array, Array]:
        deviations = np.sqrt(values)
        return self.to_features(vectors) / deviations, (vectors * deviations).astype(self.dtype)


def _on_feature_side(scores: _Scores, rank: int) -> _Solution:
    # In units of each feature's deviation, the prior is the identity.
    unit = np.sqrt(scores.prior)
    step = -(-scores.weights.n_classes // _GRAM_CLASSES)
    sample = scores.weights if step == 1 else scores.weights[::step]
    gram = covariance(sample, scores.mean_class) * scores.weights.n_classes
    gram *= np.outer(unit, unit)
    spread = covariance(scores.X, scores.mean_row) / np.outer(unit, unit)
    spread += scores.prior_weight(np.vdot(gram, spread), gram.trace()) * np.eye(len(gram))
    values, vectors = np.linalg.eigh(spread)
    root = vectors * np.sqrt(np.maximum(values, 0))

    values, rotation = _leading(root.T @ gram @ root, rank)
    projection = gram @ root @ rotation / values / unit[:, None]
    root *= unit[:, None]
    variance = np.empty(scores.weights.n_classes)
    for classes, weights in scores.weight_blocks():
        whitened = weights @ root.astype(scores.dtype)
        variance[classes] = np.einsum("ij,ij->i", whitened, whitened, dtype=np.float64)
    basis = (root @ rotation).astype(scores.dtype)
    if len(variance) * len(values) > _MAX_DECODER_VALUES:
        return (
            projection,
            StreamedDecoder(scores.weights, scores.mean_class, basis),
            variance,
            values,
        )
    return projection, scores.to_classes(basis), variance, values


def _on_class_side(scores: _Scores, rank: int) -> _Solution:
    n_rows, prior = scores.X.shape[0], scores.prior_covariance()
    spread = np.zeros_like(prior)
    for block in scores.score_blocks(n_rows):
        block = block.astype(np.float64)
        spread += block.T @ block / n_rows
    spread += scores.prior_weight(spread.trace(), prior.trace()) * prior
    values, vectors = _leading(spread, rank)
    return *scores.from_class_vectors(values, vectors), spread.diagonal().copy(), values


def _by_subspace_iteration(scores: _Scores, rank: int, rng: np.random.Generator) -> _Solution:
    X, mean = scores.X, scores.mean_row
    n_sampled = min(X.shape[0], _VARIANCE_ROWS)
    variance = np.zeros(scores.weights.n_classes)
    for block in scores.score_blocks(n_sampled):
        variance += np.einsum("ij,ij->j", block, block, dtype=np.float64) / n_sampled
    prior = scores.prior_variances()
    prior_weight = scores.prior_weight(variance.sum(), prior.sum())

    def times_covariance(vectors: Array) -> Array:
        scorers = scores.to_features(vectors).astype(scores.dtype)
        outputs = X @ scorers - mean @ scorers
        pulled = (X.T @ outputs - np.outer(mean, outputs.sum(axis=0))) / X.shape[0]
        return scores.to_classes(pulled + prior_weight * scores.prior[:, None] * scorers)

    image = rng.standard_normal((scores.weights.n_classes, rank + _OVERSAMPLING), scores.dtype)
    for _ in track(range(_POWER_STEPS + 1), "Factorising"):
        basis = np.linalg.qr(image).Q
        image = times_covariance(basis)
    values, rotation = _leading(basis.T.astype(np.float64) @ image, rank)
    variance += prior_weight * prior
    return *scores.from_class_vectors(values, basis @ rotation), variance, values


def _leading(symmetric: Array, rank: int) -> tuple[Array, Array]:
    """Return at most `rank` and at least one of the largest eigenvalues, and their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    values, vectors = values[::-1], vectors[:, ::-1]
    rank = min(rank, max(1, int(np.count_nonzero(values > values[0] * _NOISE))))
    return np.maximum(values[:rank], _TINY), vectors[:, :rank]
