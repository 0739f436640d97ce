"""Multinomial logistic regression, with scikit-learn's objective and its free intercept:

min ½ Σ |w_c|² − C Σ weight_i log softmax(W x_i + b)[y_i].

L-BFGS runs in coordinates that whiten the rows within classes, which is most of its speed.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..runtime.blocks import blocks
from ..runtime.memory import WORKING_BYTES, require_memory
from ..runtime.partitions import Partitioned
from ..runtime.progress import checkpoint
from ..runtime.rows import Array, is_sparse, to_dense
from . import lbfgs, lda, row_span
from .bank import warn_unconverged
from .data import MAX_GRAM_FEATURES, Examples, Statistics
from .problems import Objective
from .scorers import Scorers

_SAMPLE_ROWS = 512
_BETWEEN_SHARE = 0.3  # a class is confused with near ones, so their spread counts for less
_COPIES = 9  # of the weights that L-BFGS holds beside its memory
_WEIGHT_PASSES = 64  # that a step of L-BFGS makes


def softmax(
    examples: Examples, objective: Objective, mixture: tuple[Scorers, Array] | None = None
) -> Scorers:
    """A `mixture` holds scorers to start from, and each row's likelihood under each class.

    The classes are then hidden, and the loss is minus the log of a row's mean likelihood.
    """
    X = examples.X
    whiten = not is_sparse(X) and X.shape[1] <= MAX_GRAM_FEATURES
    if whiten or not _span_pays(examples, objective):
        return _minimise(examples, objective, mixture, whiten)
    span = row_span.Span(X)
    if mixture:
        mixture = replace(mixture[0], weights=span.on_rows(mixture[0].weights)), mixture[1]
    found = _minimise(examples.on(span.Z), objective, mixture, whiten=False)
    return replace(found, weights=span.on_features(found.weights))


def _span_pays(examples: Examples, objective: Objective) -> bool:
    X, largest_cost = examples.X, objective.C * examples.weight.max()
    return not isinstance(X, Partitioned) and row_span.pays(
        X, examples.n_classes, largest_cost, X.size + _WEIGHT_PASSES * X.shape[1]
    )


def _minimise(
    examples: Examples, objective: Objective, mixture: tuple[Scorers, Array] | None, whiten: bool
) -> Scorers:
    n_classes, n_features = examples.n_classes, examples.X.shape[1]
    is_precise = examples.X.dtype == np.float64 and n_classes * n_features <= 2**16
    dtype = np.float64 if is_precise else np.float32
    n_bytes = 4 * n_classes * (n_features + 1)
    memory = int(np.clip(WORKING_BYTES / 2 / (2 * n_bytes), 2, 8))
    require_memory(
        (_COPIES + 2 * memory) * n_bytes + WORKING_BYTES,
        f"Softmax over {n_classes:,} classes of {n_features:,} features",
        "One-vs-all needs far less.",
    )
    # Two classes are one logistic regression, whose weights the two rows share by halves.
    C = objective.C / 2 if n_classes == 2 else objective.C
    start, precondition = _start(examples, C, dtype, whiten)
    likelihoods = None
    if mixture:
        start = np.column_stack([mixture[0].weights, mixture[0].bias]).astype(dtype)
        likelihoods = mixture[1].astype(dtype)

    def evaluate(flat: Array) -> tuple[Array, Array]:
        scorers = flat.reshape(n_classes, -1)
        loss, gradient = examples.reduce(_loss_and_gradient, _add, (scorers, likelihoods))
        gradient *= C
        gradient[:, :-1] += scorers[:, :-1]
        penalty = np.vecdot(scorers[:, :-1], scorers[:, :-1]).sum(dtype=float) / 2
        return np.array([C * loss + penalty]), gradient.reshape(1, -1)

    flat, converged, n_iter = lbfgs.minimise(
        evaluate,
        start.reshape(1, -1),
        lambda flat: precondition(flat.reshape(n_classes, -1)).reshape(1, -1),
        objective.tol,
        objective.max_iter,
        memory,
    )
    if not converged.all():
        warn_unconverged("Softmax")
    scorers = flat.reshape(n_classes, -1)
    scorers -= scorers.mean(axis=0)
    return Scorers(scorers[:, :-1], scorers[:, -1], n_iter)


def _loss_and_gradient(
    examples: Examples, shared: tuple[Array, Array | None]
) -> tuple[float, Array]:
    scorers, likelihoods = shared
    weights, bias = np.ascontiguousarray(scorers[:, :-1].T), scorers[:, -1].copy()
    loss, by_feature, by_bias = 0.0, np.zeros_like(weights), np.zeros_like(bias)
    n_rows = len(examples.y)
    for rows in blocks(n_rows, len(scorers), max(2**20, min(weights.size, 2**24))):
        checkpoint()
        X, weight = examples.X[rows].astype(scorers.dtype, copy=False), examples.weight[rows]
        scores, true = X @ weights, (np.arange(X.shape[0]), examples.y[rows])
        scores += bias
        scores -= scores.max(axis=1, keepdims=True)
        true_scores = scores[true]
        # Subnormal numbers would slow the next product a hundredfold.
        odds = np.exp(np.maximum(scores, -50, out=scores), out=scores)
        totals = odds.sum(axis=1)
        if likelihoods is None:
            odds[true] -= totals
        else:
            joint = odds * likelihoods[rows] + 1e-30
            true_scores = np.log(joint.sum(axis=1))
            odds -= joint * (totals / joint.sum(axis=1))[:, None]
        loss += weight @ (np.log(totals, dtype=float) - true_scores)
        odds *= (weight / totals).astype(odds.dtype)[:, None]
        by_feature += X.T @ odds
        by_bias += odds.sum(axis=0)
    return loss, np.column_stack([by_feature.T, by_bias])


def _add(a: tuple[float, Array], b: tuple[float, Array]) -> tuple[float, Array]:
    return a[0] + b[0], a[1] + b[1]


def _start(
    examples: Examples, C: float, dtype: type, whiten: bool
) -> tuple[Array, Callable[[Array], Array]]:
    """Return first scorers, and a rough inverse Hessian."""
    counts, n_features = examples.counts(), examples.X.shape[1]
    log_priors = np.log(np.maximum(counts / counts.sum(), 1e-300))
    curvature = C * np.maximum(counts, 1e-3 * counts.mean()) / 8
    if not whiten:
        mean = counts @ examples.means() / counts.sum()
        start = np.zeros((len(counts), n_features + 1), dtype)
        start[:, -1] = log_priors
        return start, _about(mean.astype(dtype), curvature, lambda gradient: gradient)

    statistics, curvature = Statistics.of(examples), curvature / 3  # LDA starts near the answer
    mean = counts @ statistics.means / counts.sum()
    between = (statistics.means - mean).T * counts @ (statistics.means - mean)
    variances, axes = np.linalg.eigh((statistics.scatter + _BETWEEN_SHARE * between) / counts.sum())
    axes = axes.astype(dtype)
    start = _shrunk_lda(examples, statistics, log_priors, C).astype(dtype)
    damping = (1 / (1 + np.outer(curvature, np.maximum(variances, 0)))).astype(dtype)
    return start, _about(
        mean.astype(dtype),
        curvature,
        lambda gradient: (gradient @ axes * damping) @ axes.T,
    )


def _about(
    mean: Array, curvature: Array, whiten: Callable[[Array], Array]
) -> Callable[[Array], Array]:
    """Precondition as if the rows were centred, which frees the intercepts from the weights."""

    def precondition(gradient: Array) -> Array:
        step = np.empty_like(gradient)
        step[:, :-1] = whiten(gradient[:, :-1] - gradient[:, -1:] * mean)
        step[:, -1] = gradient[:, -1] / curvature - step[:, :-1] @ mean
        return step

    return precondition


def _shrunk_lda(examples: Examples, statistics: Statistics, log_priors: Array, C: float) -> Array:
    """LDA, at the shrinkage and scale whose objective on a sample of rows is lowest."""
    live = np.flatnonzero(examples.weight)
    n_rows = min(_SAMPLE_ROWS, max(16, 2**22 // examples.n_classes))
    sample = examples.take(np.sort(np.random.default_rng(0).permutation(live)[:n_rows]))
    cost = C * sample.weight * examples.weight.sum() / sample.weight.sum()
    best, lowest = np.zeros(()), np.inf
    for shrinkage in (0.1, 0.5, 0.9):
        found = lda.from_statistics(statistics, shrinkage)
        weights, bias = found.weights - found.weights.mean(axis=0), found.bias  # as the optimum's
        scores = (to_dense(sample.X, float) @ weights.T + bias - log_priors).astype(np.float32)
        scores -= scores.max(axis=1, keepdims=True)
        for scale in 0.6 ** np.arange(20):
            scaled = np.float32(scale) * scores + log_priors.clip(-50).astype(np.float32)
            losses = np.log(np.exp(scaled).sum(axis=1)) - scaled[np.arange(len(cost)), sample.y]
            if (value := cost @ losses + scale**2 * np.vdot(weights, weights) / 2) < lowest:
                intercepts = scale * (bias - log_priors) + log_priors
                best, lowest = np.column_stack([scale * weights, intercepts]), value
    return best
