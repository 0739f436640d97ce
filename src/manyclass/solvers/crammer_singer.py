"""Crammer and Singer's multi-class SVM, with LIBLINEAR's objective and penalised intercept.

A row has dual variables only for its rivals: the few classes that have come close to beating its
own. Native descent works on those, and an exact top-k search finds new ones.
"""

import numpy as np
import scipy.sparse

from .. import _native
from ..heads.linear import LinearHead
from ..runtime.blocks import blocks
from ..runtime.memory import WORKING_BYTES, require_memory
from ..runtime.progress import track
from ..runtime.rows import Array, Rows, is_sparse, to_native
from .bank import warn_unconverged
from .data import Examples, as_float32
from .problems import Objective
from .scorers import Scorers

_NEW_RIVALS = 4


def crammer_singer(examples: Examples, objective: Objective, n_jobs: int | None) -> Scorers:
    n_classes, (n_rows, n_features) = examples.n_classes, examples.X.shape
    require_memory(
        8 * n_classes * n_features + 800 * n_rows + WORKING_BYTES,
        f"Crammer–Singer over {n_classes:,} classes of {n_features:,} features",
    )
    X, y = as_float32(examples.X), examples.y
    cost = (objective.C * examples.weight).astype(np.float32)
    descent = _native.Trainer(to_native(X))
    scorers = np.zeros((n_classes, n_features + 1), np.float32)
    alpha = scipy.sparse.coo_array((n_rows, n_classes), dtype=np.float32)  # of the rivals
    nearest = np.random.default_rng(objective.seed).integers(n_classes, size=(n_rows, _NEW_RIVALS))
    near, gap = np.ones(nearest.shape, bool), cost.sum(dtype=float)
    row_values = X.nnz / n_rows if is_sparse(X) else n_features

    for n_iter in track(range(1, objective.max_iter + 1), "Training"):
        rows, starts, classes, values = _lists(alpha, nearest, near & (cost > 0)[:, None], y)
        # Bounded in work, so that Ctrl-C is heard.
        max_epochs = int(np.clip(2e9 / (len(classes) * (row_values + 30)), 2, 200))
        dual = descent.crammer_singer(
            rows, cost[rows], starts, classes, values, scorers, gap / 10, max_epochs
        )
        owner = rows.repeat(np.diff(starts))
        support = (values < 0) & (classes != y[owner])
        alpha = scipy.sparse.coo_array(
            (values[support], (owner[support], classes[support])), alpha.shape
        )

        head = LinearHead(scorers[:, :-1], scorers[:, -1])
        nearest, scores = head.top_k(X, _NEW_RIVALS + 1, n_jobs=n_jobs)
        shortfall = np.where(
            nearest == y[:, None], -np.inf, 1 + scores - _true_scores(head, X, y)[:, None]
        )
        losses = shortfall.max(axis=1).clip(0).astype(float)
        primal = np.vecdot(scorers, scorers).sum(dtype=float) / 2 + cost @ losses
        near, gap = shortfall > -0.1, primal - dual
        if gap <= objective.tol * primal:
            return Scorers(scorers[:, :-1], scorers[:, -1], n_iter)
    warn_unconverged("Crammer–Singer")
    return Scorers(scorers[:, :-1], scorers[:, -1], objective.max_iter)


def _lists(alpha: Rows, nearest: Array, near: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """Return the rows that have rivals, and their classes and variables, each row's own first."""
    new_rows, at = np.nonzero(near & (nearest != y[:, None]))
    owner = np.concatenate([alpha.row, new_rows])
    rows = np.union1d(owner, np.flatnonzero(near.any(axis=1))[:1])
    # Column 0 stands for a row's own class, which sorts it first.
    columns = np.concatenate([0 * rows, alpha.col + 1, nearest[new_rows, at] + 1])
    values = np.concatenate([-alpha.sum(axis=1)[rows], alpha.data, np.zeros(len(at))])
    lists = scipy.sparse.csr_array((values, (np.concatenate([rows, owner]), columns)))[rows]
    lists.sort_indices()
    classes = lists.indices.astype(np.int32) - 1
    classes[lists.indptr[:-1]] = y[rows]
    return (
        rows.astype(np.int64),
        lists.indptr.astype(np.int64),
        classes,
        lists.data.astype(np.float32),
    )


def _true_scores(head: LinearHead, X: Rows, y: Array) -> Array:
    if is_sparse(X):
        products = X.copy()
        products.data *= head.weights[y.repeat(np.diff(X.indptr)), X.indices]
        return np.ravel(products.sum(axis=1)) + head.bias[y]
    spans = blocks(len(y), X.shape[1], 2**18)
    return np.concatenate([np.vecdot(X[at], head.weights[y[at]]) for at in spans]) + head.bias[y]
