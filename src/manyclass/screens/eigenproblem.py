"""Prediction score decomposition as its paper states it, for any response matrix.

Equation numbers are those of "Efficient Large Scale Image Classification via Prediction Score
Decomposition". With S = [X 1]', the pseudo-classifiers solve S R R' S' w = λ S S' w (14).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, cg, svds

from ..runtime.blocks import blocks
from ..runtime.rows import Array, Rows, check_count, check_rows, is_sparse, require_finite, to_dense
from ..runtime.services import Stored

RIDGE = 1e-12  # of the mean eigenvalue: makes S S' definite, and changes nothing visible
MAX_GRAM_SIDE = 16_384
_MAX_DENSE_SIDE = 2048


@dataclass(frozen=True, eq=False)
class Decomposition(Stored):
    """Pseudo-classifiers and their decoder: responses ≈ (X @ weights.T + bias) @ decoder."""

    weights: Array  # (rank, n_features)
    bias: Array  # (rank,)
    decoder: Array  # (rank, n_responses)
    eigenvalues: Array  # (rank,), largest first

    def transform(self, X: Any) -> Array:
        """Return the pseudo-classifiers' scores (17): (n, rank)."""
        X = check_rows(X, self.weights.shape[1])
        require_finite(X)
        return X @ self.weights.T + self.bias

    def estimate_scores(self, X: Any) -> Array:
        """Return the estimated responses: (n, n_responses)."""
        return self.transform(X) @ self.decoder


def decompose(X: Any, responses: Any, rank: int) -> Decomposition:
    """Find the `rank` linear scorers of X from which `responses` is best recovered, in float64.

    Parameters
    ----------
    X : array or CSR matrix of shape (n, n_features)
    responses : array of shape (n, n_responses)
        Any scores: a linear head's, a non-linear teacher's, or ±1 labels.
    rank : int
        Clamped to the rank of what X can explain.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> responses = np.outer(X[:, 0] - X[:, 1], [1, 2, 3])
    >>> np.allclose(decompose(X, responses, rank=1).estimate_scores(X), responses)
    True
    """
    X, responses = check_rows(X), check_rows(responses, name="responses")
    require_finite(X)
    require_finite(responses, "responses")
    if X.shape[0] != responses.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, but responses has {responses.shape[0]}.")
    rank = check_count(rank, "rank")

    stack = scipy.sparse.hstack if is_sparse(X) else np.hstack
    features: Rows = stack([X, np.ones((X.shape[0], 1))], dtype=np.float64)
    features = features.tocsr() if is_sparse(X) else features
    solve = _solve_by_gram if min(features.shape) <= MAX_GRAM_SIDE else _solve_iteratively
    weights, eigenvalues = solve(features, responses, rank)

    scores = features @ weights  # (17)
    decoder = _times(np.linalg.pinv(scores), responses)  # (18), times Σ
    return Decomposition(weights[:-1].T, weights[-1], decoder, eigenvalues)


def _solve_by_gram(features: Rows, responses: Rows, rank: int) -> tuple[Array, Array]:
    """Whiten by the smaller of S S' and S' S; (14) is then an ordinary SVD."""
    wide = features.shape[1] > features.shape[0]
    gram = to_dense(features @ features.T if wide else features.T @ features, np.float64)
    # Equal diagonals keep a small feature from vanishing beside a large one.
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    scale = np.ones_like(scale) if wide else scale
    values, vectors = scipy.linalg.eigh(gram / scale / scale[:, None], overwrite_a=True)
    live = values > values[-1] * len(values) * np.finfo(float).eps
    vectors, values = vectors[:, live], values[live] + RIDGE * values.mean()

    if wide:  # the vectors are an orthonormal basis of all scores that a linear scorer can give
        directions, eigenvalues = _leading(_times(vectors.T, responses), rank)
        return features.T @ (vectors / values @ directions), eigenvalues
    whitener = vectors / np.sqrt(values) / scale[:, None]
    directions, eigenvalues = _leading(whitener.T @ _times(features.T, responses), rank)
    return whitener @ directions, eigenvalues


def _solve_iteratively(features: Rows, responses: Rows, rank: int) -> tuple[Array, Array]:
    """Iterate on a subspace, with conjugate gradients in place of a Gram matrix too large."""
    size = features.shape[1]
    ridge = 1e-6 * (features * features if not is_sparse(features) else features.power(2)).sum()
    gram = LinearOperator((size, size), lambda w: features.T @ (features @ w) + ridge / size * w)
    width = min(rank + 10, size, responses.shape[1])
    mixtures = np.random.default_rng(0).standard_normal((responses.shape[1], width))
    for _ in range(4):
        targets = features.T @ _times(mixtures.T, responses.T).T
        weights = np.column_stack([cg(gram, column, maxiter=200)[0] for column in targets.T])
        basis, values, rotation = np.linalg.svd(features @ weights, full_matrices=False)
        live = values > values[0] * 1e-8
        explained = _times(basis[:, live].T, responses)
        mixtures = np.linalg.qr(explained.T).Q
    directions, eigenvalues = _leading(explained, rank)
    return weights @ (rotation[live].T / values[live]) @ directions, eigenvalues


def _leading(matrix: Array, rank: int) -> tuple[Array, Array]:
    """Return the leading left singular vectors and the squares of their values."""
    if min(matrix.shape) > max(_MAX_DENSE_SIDE, 4 * rank):
        vectors, values, _ = svds(matrix, rank, v0=np.ones(min(matrix.shape)))
        vectors, values = vectors[:, ::-1], values[::-1]
    else:
        if matrix.shape[1] > len(matrix):
            matrix = np.transpose(np.linalg.qr(matrix.T, mode="r"))
        vectors, values, _ = np.linalg.svd(matrix, full_matrices=False)
    rank = min(rank, max(1, int(np.sum(values > values[0] * 1e-10))))
    return vectors[:, :rank], values[:rank] ** 2


def _times(left: Rows, responses: Rows) -> Array:
    """Return left @ responses, converting the responses to float64 a block at a time."""
    product = np.empty((left.shape[0], responses.shape[1]))
    for columns in blocks(responses.shape[1], responses.shape[0]):
        product[:, columns] = left @ to_dense(responses[:, columns], np.float64)
    return product
