"""Linear discriminant analysis: Gaussian classes with one shared, shrunk covariance S.

Class c scores (m_c − m)' S⁻¹ (x − m) − ½ (m_c − m)' S⁻¹ (m_c − m) + log prior_c. Measuring from
a central point m changes no probability, and keeps the scores small enough for float32. It is a
coarse mean: from the exact one, the weights would sum to zero, and give a removed class's back.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..runtime.blocks import blocks
from ..runtime.moments import Moments, coarse_mean
from ..runtime.progress import track
from ..runtime.rows import Array, to_dense, to_float32
from ..runtime.services import Stored
from .data import Examples, Statistics
from .normal_equations import Design, wide_solver
from .scorers import Scorers

_MIN_AUTOMATIC_SHRINKAGE = 1e-3
_WIDE_SHRINKAGE = 0.5  # the automatic choice needs the covariance, which is not formed there


@dataclass(frozen=True, eq=False)
class Metric(Stored):
    """All that scoring another class takes. It holds no class's mean."""

    centre: Array
    covariance: Array  # S
    usual_prior: float  # having few examples does not make a new class rare

    @classmethod
    def of(cls, statistics: Statistics, shrinkage: float | None) -> Self:
        counts, covariance = statistics.counts, _shrunk_covariance(statistics, shrinkage)
        usual_prior = float(np.median(counts) / counts.sum())
        return cls(coarse_mean(statistics.means[counts > 0]), covariance, usual_prior)

    def scorers(self, means: Array, priors: Array | None = None) -> Scorers:
        variance = self.covariance.diagonal()
        scale = np.outer(unit := np.sqrt(np.where(variance > 0, variance, 1)), unit)
        precision = np.linalg.pinv(self.covariance / scale, hermitian=True) / scale
        weights = (means - self.centre) @ precision
        priors = np.array(self.usual_prior) if priors is None else priors
        return Scorers(weights, _biases(weights, means, self.centre, priors))


def from_statistics(statistics: Statistics, shrinkage: float | None) -> Scorers:
    priors = statistics.counts / statistics.counts.sum()
    return Metric.of(statistics, shrinkage).scorers(statistics.means, priors)


def left_out_scores(statistics: Statistics, left_out: Examples, shrinkage: float | None) -> Array:
    """Score some of the rows by a covariance without them all, and means without each alone."""
    metric = Metric.of(statistics.less(Statistics.of(left_out)), shrinkage)
    X, counts, n_classes = to_dense(left_out.X, float), statistics.counts, left_out.n_classes
    weight = np.bincount(left_out.originals, left_out.weight)[left_out.originals]  # with its copies
    left = counts[left_out.y] - weight
    left[left < 1e-9 * weight] = 0
    shares = np.divide(weight, left, out=np.zeros(len(X)), where=left > 0)[:, None]
    means = np.vstack([statistics.means, (1 + shares) * statistics.means[left_out.y] - shares * X])
    scorers = metric.scorers(means, np.append(counts, left) / counts.sum())
    # From the centre, float32 keeps the scores' differences.
    X, bias = X - metric.centre, scorers.bias + scorers.weights @ metric.centre
    scores = to_float32(X) @ to_float32(scorers.weights[:n_classes].T)
    scores += to_float32(bias[:n_classes])
    own = np.vecdot(X, scorers.weights[n_classes:]) + bias[n_classes:]
    scores[np.arange(len(X)), left_out.y] = np.where(left > 0, own, scores.min(axis=1))
    return scores


def _shrunk_covariance(statistics: Statistics, shrinkage: float | None) -> Array:
    counts, means = statistics.counts, statistics.means
    mean = counts @ means / counts.sum()
    covariance = statistics.scatter / counts.sum()
    variance = covariance.diagonal().clip(0)
    if shrinkage is None:
        # A feature that is constant within classes is measured by its spread between them.
        between = counts @ (means - mean) ** 2 / counts.sum()
        variance = variance + 1e-3 * between
        variance[variance <= 1e-20 * mean**2] = 0
        target = Moments(mean, variance).deviation() ** 2
        correlation = covariance / np.sqrt(np.outer(target, target))
        n_free = counts.sum() - np.count_nonzero(counts)
        shrinkage = max(_oracle_shrinkage(correlation, n_free), _MIN_AUTOMATIC_SHRINKAGE)
    else:
        target = np.full_like(variance, variance.mean() or 1.0)
    return (1 - shrinkage) * covariance + np.diag(shrinkage * target)


def from_wide_rows(examples: Examples, shrinkage: float | None) -> Scorers:
    shrinkage = np.clip(_WIDE_SHRINKAGE if shrinkage is None else shrinkage, 1e-6, 1 - 1e-6)
    X, y, counts = examples.X, examples.y, examples.counts()
    averaging = (examples.membership() / np.where(counts > 0, counts, 1)[:, None]).tocsr()
    root = np.sqrt(examples.weight / counts.sum() * (1 - shrinkage))[:, None]

    def within_class(outputs: Array) -> Array:
        return root * (outputs - (averaging @ outputs)[y])

    # What is passed back was centred by class already, so M' only has to weight it.
    design = Design(X, 0.0, within_class, lambda outputs: root * outputs)
    held_out = np.random.default_rng(0).choice([-1.0, 1.0], (X.shape[1] + 1, 64))
    mean_variance = np.square(design.times(held_out)).sum() / held_out.size / (1 - shrinkage)
    solve = wide_solver(design, shrinkage * (mean_variance or 1.0))

    mean = coarse_mean(examples.means()[counts > 0])
    weights, bias = np.empty((len(counts), X.shape[1]), np.float32), np.empty(len(counts))
    for classes in track(blocks(len(counts), max(X.shape), 2**22), "Training"):
        means = to_dense(averaging[classes] @ X, np.float64)
        weights[classes] = block = solve(np.pad(means - mean, [(0, 0), (0, 1)]).T)[:-1].T
        bias[classes] = _biases(block, means, mean, counts[classes] / counts.sum())
    return Scorers(weights, bias)


def _biases(weights: Array, means: Array, mean: Array, priors: Array) -> Array:
    log_priors = np.log(np.maximum(priors, 1e-300))
    return log_priors - np.vecdot(weights, means + mean) / 2


def _oracle_shrinkage(covariance: Array, n_rows: float) -> float:
    """Oracle approximating shrinkage (Chen, Wiesel, Eldar and Hero, 2010)."""
    size, squares, trace = len(covariance), np.vdot(covariance, covariance), covariance.trace()
    excess = (max(n_rows, 0) + 1) * (squares - trace**2 / size)
    return min(1.0, (squares + trace**2) / excess) if excess > 0 else 1.0
