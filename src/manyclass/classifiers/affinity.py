"""Which classes are confused with each other, and coordinates in which those lie close."""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from ..heads.compressed import index_of
from ..heads.linear import LinearHead
from ..runtime.rows import Array, Rows, to_dense
from ..solvers.data import Examples
from .score_decomposition import default_estimator

_RIVALS = 10
_MAX_HELD_OUT = 200_000
_MAX_DENSE_SIDE = 2000


def _flat_head(examples: Examples, n_jobs: int | None) -> LinearHead:
    """The quickest good classifier over all classes. Its labels are class indices."""
    model = default_estimator(examples.X).set_params(n_jobs=n_jobs, tol=0.1)
    head = model.fit(examples.X, examples.y, examples.weight).head_
    weights = np.zeros((examples.n_classes, head.n_features), head.weights.dtype)
    bias = np.full(examples.n_classes, -1e30)
    weights[head.classes], bias[head.classes] = head.weights, head.bias
    return LinearHead(weights, bias)


def confusion(examples: Examples, rng: np.random.Generator, n_jobs: int | None) -> Rows:
    """Return the confusion of a flat classifier on rows that are held out of it."""
    held_out = examples.hold_out(min(len(examples.y) // 3, _MAX_HELD_OUT), rng)
    head = _flat_head(examples.without(held_out), n_jobs)
    # A class that has no row to spare is asked on the one that it was trained on.
    present, first_rows = np.unique(examples.y, return_index=True)
    asked = examples.take(np.union1d(held_out, first_rows[~np.isin(present, examples.y[held_out])]))
    return confusion_of(head, asked, n_jobs)


def nearness(examples: Examples, n_jobs: int | None) -> Rows:
    """Return what the classes' means confuse, which needs no classifier to be trained."""
    means = to_dense(examples.means())
    centre = examples.counts() @ means / examples.weight.sum()
    means -= centre
    means /= np.linalg.norm(means, axis=1, keepdims=True).clip(1e-30)
    return confusion_of(LinearHead(means, -means @ centre), examples, n_jobs)


def confusion_of(head: LinearHead, asked: Examples, n_jobs: int | None) -> Rows:
    """Return the symmetrised confusion matrix, sparse, with a zero diagonal.

    A good classifier errs too rarely to fill it, so a row's r-th best class counts 1 / r.
    """
    rivals, _ = index_of(head).best(asked.X, min(_RIVALS, head.n_classes), n_jobs)
    true = np.broadcast_to(asked.y[:, None], rivals.shape)
    share = (rivals != true) / np.arange(1, rivals.shape[1] + 1) / np.bincount(asked.y)[true]
    matrix = scipy.sparse.csr_array(
        (share.ravel(), (true.ravel(), rivals.ravel())), (head.n_classes,) * 2
    )
    return matrix + matrix.T


def eigenmap(affinity: Rows, n_vectors: int, rng: np.random.Generator) -> Array:
    """Return the normalised Laplacian's lowest eigenvectors after its trivial one, as columns.

    A faint edge between all classes keeps an isolated one from claiming an eigenvector.
    """
    size, degrees = affinity.shape[0], affinity.sum(axis=1)
    faint = 0.05 * (degrees.mean() or 1.0) / size
    root = np.sqrt(degrees + faint * size)[:, None]
    trivial, n_vectors = root / np.linalg.norm(root), min(n_vectors, size - 1)

    def times(vectors: Array) -> Array:
        vectors = vectors.reshape(size, -1)
        spread = affinity @ (vectors / root) + faint * (vectors / root).sum(axis=0)
        return spread / root - 3 * trivial * (trivial.T @ vectors)

    if size <= max(_MAX_DENSE_SIDE, 3 * n_vectors):
        _, vectors = scipy.linalg.eigh(times(np.eye(size)), driver="evd")
    else:
        operator = LinearOperator((size, size), times, dtype=float)
        _, vectors = eigsh(operator, n_vectors, which="LA", v0=rng.standard_normal(size), tol=1e-3)
    return vectors[:, : -n_vectors - 1 : -1]


def fit_on_confusion(model: Any, X: Rows, y: Array, affinity: Rows) -> Any:
    """Fit a model on this confusion matrix, in place of any that it would measure."""
    return model._fit(X, y, None, affinity) if hasattr(model, "_fit") else model.fit(X, y)
