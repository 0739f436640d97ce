"""The paper's equation 14 on sharpened responses, decoded as a Gaussian classifier.

With responses P that are nearly one-hot, the pseudo-classifiers solve B u = λ (T + ridge) u, where
T is the covariance of the rows and B that of the classes' P-weighted means.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.special import softmax

from ...runtime.blocks import blocks
from ...runtime.moments import covariance
from ...runtime.rows import Array, to_float32
from .space import Points, ScoreSpace

_PRIOR_SHARE = 0.3  # of the covariance that needs few rows, beside the measured one


@dataclass(frozen=True)
class Recipe:
    """The settings of a ranking screen's fit, which held-out rows choose."""

    temperature: float | None  # as a share of the usual gap at the top; None takes the targets
    ridge: float = 1.0  # in mean eigenvalues
    prior_rows: float = 2.0  # what a class's own weights count for in its mean
    descend: bool = False  # whether a discriminative fit follows


@dataclass(frozen=True, eq=False)
class Rater:
    """Class c ranks by z @ combinations @ decoder[c] + offset[c], which is a log-probability
    but for a scale and a constant a row."""

    combinations: Array  # (dimensions, L)
    decoder: Array  # (n_classes, L)
    offset: Array

    def logits(self, Z: Array) -> Array:
        return Z @ self.combinations @ self.decoder.T + self.offset

    def mean_log_place(self, points: Points) -> float:
        """How far down the targets rank. Unlike accuracy, every row moves it."""
        total = 0.0
        for rows in blocks(len(points), len(self.offset), 2**22):
            logits = self.logits(points.Z[rows])
            of_class = np.take_along_axis(logits, points.targets[rows, None], axis=1)
            total += np.log(np.maximum(np.count_nonzero(logits >= of_class, axis=1), 1)).sum()
        return total / len(points)


class Cloud:
    """What all recipes share on one set of points, at a scale where float32 is safe."""

    def __init__(self, space: ScoreSpace, points: Points) -> None:
        self.points, self.n_classes = points, len(space.directions)
        measured = covariance(points.Z, np.zeros(space.dimensions))
        size = measured.trace() or 1.0
        prior = space.prior_covariance * size / (space.prior_covariance.trace() or 1.0)
        values, vectors = np.linalg.eigh(measured + _PRIOR_SHARE * prior)
        self._values, self._vectors = np.maximum(values, size * 1e-12), vectors
        self.gap = float(np.median(points.scores[:, 0] - points.scores[:, 1])) or 1.0

        # A class's mean by its weights alone: the likeliest row that gives it a usual best score.
        pull = space.directions @ to_float32((measured + prior) / size)
        lift = np.maximum(np.median(points.scores[:, 0]) - space.mean_scores, 0)
        pull *= (lift / np.maximum(np.vecdot(pull, space.directions), 1e-12))[:, None]
        self.prior_means = pull

    def whitener(self, ridge: float) -> Array:
        return to_float32(self._vectors / np.sqrt(self._values + ridge * self._values.mean()))

    def responses(self, temperature: float | None) -> tuple[Array, Array]:
        """Return each row's classes, likeliest first, and their shares."""
        points = self.points
        if temperature is None:
            return points.targets[:, None], np.ones((len(points), 1), np.float32)
        return points.leaders, softmax(points.scores / np.float32(temperature * self.gap), axis=1)


class Discriminant:
    """One recipe's solution, in whitened coordinates. Rank L is a prefix of rank L + 1."""

    def __init__(self, cloud: Cloud, recipe: Recipe, rank: int) -> None:
        self.cloud, self.recipe, self.whitener = cloud, recipe, cloud.whitener(recipe.ridge)
        self.classes, self.shares = cloud.responses(recipe.temperature)
        starts = np.arange(0, self.classes.size + 1, self.classes.shape[1])
        entries = self.shares.ravel(), self.classes.ravel(), starts
        P = scipy.sparse.csc_array(entries, (cloud.n_classes, len(self.classes)))
        self.counts = P.sum(axis=1) + np.float32(recipe.prior_rows)
        sums = P @ cloud.points.Z + np.float32(recipe.prior_rows) * cloud.prior_means
        self.means = sums / self.counts[:, None]

        weight = self.counts / self.counts.sum()
        apart = (self.means - weight @ self.means) * np.sqrt(weight)[:, None] @ self.whitener
        size = apart.shape[1]
        self.rank = min(rank, size, cloud.n_classes - 1)
        between = (apart.T @ apart).astype(float)
        _, vectors = scipy.linalg.eigh(between, subset_by_index=(size - self.rank, size - 1))
        self.axes = to_float32(vectors[:, ::-1])

    @cached_property
    def whitened(self) -> tuple[Array, Array]:
        """The rows, and the classes' means."""
        return self.cloud.points.Z @ self.whitener, self.means @ self.whitener

    @cached_property
    def _projected(self) -> tuple[Array, Array]:
        """The classes' means, and each row's distance from the mean of its class's other rows."""
        combinations, of_class = self.whitener @ self.axes, self.classes[:, 0]
        means, counts = self.means @ combinations, self.counts[of_class]
        residuals = self.cloud.points.Z @ combinations - means[of_class]
        return means, residuals * (counts / (counts - self.shares[:, 0]))[:, None]

    def gaussian(self, rank: int) -> tuple[Array, Array, Array]:
        """Return axes along which a class has unit variance, the decoder and the offsets."""
        means, residuals = (part[:, :rank] for part in self._projected)
        within = covariance(residuals, np.zeros(means.shape[1]))
        within += (1e-3 * within.diagonal().mean() + 1e-12) * np.eye(len(within))
        unit = to_float32(np.linalg.inv(np.linalg.cholesky(within)).T)
        decoder = means @ unit
        offset = np.log(self.counts) - np.vecdot(decoder, decoder) / 2
        return self.axes[:, :rank] @ unit, decoder, offset

    def rater(self, rank: int) -> Rater:
        axes, decoder, offset = self.gaussian(rank)
        return Rater(self.whitener @ axes, decoder, offset)
