"""Skip most classes: put similar ones in buckets, and learn to predict each bucket's best score.

A router is one more table for the same scan. Its rows are regressions of a bucket's best score
on the encoded row, which rule out several times more buckets than centroids do. Small buckets
rule out the most, but make the router long, so with many classes a second router routes the first.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..index.index import Index
from ..index.screen.full_width import FullWidth
from ..index.screen.rounding import empty_table, round_into, weights_at
from ..index.screen.screen import Screen
from ..index.screen.stages import Route
from ..index.screen.table import Table
from ..index.weights.base import Weights
from ..index.weights.dense import DroppedWeights
from ..runtime.blocks import blocks
from ..runtime.rows import LANES, Array, Rows, to_dense, to_float32
from ..runtime.threads import map_threads
from .clusters import grouped_clusters
from .factorise import Factors

MIN_CLASSES = 1024
_MIN_TWO_LEVEL_CLASSES = 2**17
_MAX_ROWS = 4096
_POINT_RANKS = (128, 256)  # that classes are clustered by: the more, the fewer the classes
_POINT_VALUES = 2**26
_MEAN_SCORE_WEIGHT = 0.3
# Least squares fits the usual row, but a bucket's best score rises faster when it holds the winner.
_SLOPE = 1.3
# A route's margin is set by its rare surprises. A bucket's chance to win follows a narrower one.
_ORDER_MARGIN = 2.5
_RIDGES = (0.003, 0.03, 0.3, 3.0)
_RIDGE_SAMPLE = 256


def bucket_sizes(n_classes: int) -> tuple[int, ...]:
    """Largest first. They grow with the classes, to balance each scan against the next."""

    def lanes_near(size: float, fewest: int) -> int:
        return LANES * 2 ** max(round(np.log2(size / LANES)), fewest - 1)

    if n_classes < _MIN_TWO_LEVEL_CLASSES:
        return (lanes_near(n_classes**0.5 / 4, 2),)
    size = lanes_near(n_classes ** (1 / 3) / 2, 2)
    return size * lanes_near((n_classes / size) ** 0.5 / 3, 1), size


class Buckets:
    """Equal buckets of similar classes, and each of the smallest's best score on some rows."""

    def __init__(
        self,
        weights: Weights,
        factors: Factors,
        X: Rows,
        rng: np.random.Generator,
        full_width: FullWidth | None,
        n_jobs: int | None,
    ) -> None:
        """With `full_width`, best scores come from its scan, which is four times as fast."""
        self.weights, self.X, self.mean_class = weights, X[:_MAX_ROWS], factors.mean_class
        self._full_width, self._n_jobs = full_width, n_jobs
        self.sizes = bucket_sizes(weights.n_classes)
        self.size = self.sizes[-1]
        mean_scores = weights.scores(factors.mean_row[None])[0]
        points = _points(factors, mean_scores)

        def in_order(parts: list[Array], size: int) -> list[Array]:
            """The one short bucket stays last, where the table is padded."""
            return sorted(parts, key=lambda part: (len(part) < size, -mean_scores[part].max()))

        group_size = self.sizes[0] if len(self.sizes) > 1 else weights.n_classes
        groups = grouped_clusters(points, self.size, group_size, rng)
        runs = [np.concatenate(in_order(group, self.size)) for group in groups]
        self.order = np.concatenate(in_order(runs, group_size)).astype(np.int32)
        self.n_buckets = sum(map(len, groups))

    @cached_property
    def best_scores(self) -> Array:
        """(buckets, rows), in scores less the mean class's, as the tables hold them."""
        X = self.X.astype(np.float32, copy=False)
        best = np.empty((self.n_buckets, X.shape[0]), np.float32)

        def fill(buckets: slice) -> None:
            classes = self.order[self._positions(buckets)].T.ravel()
            if self._full_width:
                part = Index(
                    DroppedWeights(len(classes), X.shape[1]), self._full_width.part(classes)
                )
                scores = part.estimate(X, np.empty((len(X), len(classes)), np.float32))
            else:
                weights = self.weights
                matrix = weights if weights.by_class is None else weights.by_class
                scores = to_dense(X @ matrix[classes].T) - (X @ self.mean_class)[:, None]
                scores += weights.bias[classes]
            best[buckets] = scores.reshape(len(scores), self.size, -1).max(axis=1).T

        spans = blocks(self.n_buckets, self.size * max(X.shape), 2**23)
        map_threads(fill, spans, self._n_jobs, "Routing")
        return best

    def _positions(self, buckets: slice) -> Array:
        """Return (buckets, size); the short bucket repeats its last class."""
        positions = np.arange(buckets.start * self.size, buckets.stop * self.size)
        return np.minimum(positions, len(self.order) - 1).reshape(-1, self.size)

    def route(self, screen: Screen) -> Screen:
        """Add routers to a screen whose classes are in this order."""
        table = screen.scan.table
        regression = _Regression(*Index(self.weights, screen).encode(self.X))
        centroids = np.empty((self.n_buckets, table.width), np.float32)
        for buckets in blocks(self.n_buckets, self.size * table.width, 2**18):
            positions = self._positions(buckets)
            weights = weights_at(table, positions.ravel())
            centroids[buckets] = weights.reshape(*positions.shape, -1).mean(axis=1)
        routes = [
            Route(regression.router(centroids, self.best_scores), self.size, 0, _ORDER_MARGIN)
        ]
        for size in self.sizes[:-1]:
            cuts = range(size // self.size, self.n_buckets, size // self.size)
            means = np.stack([part.mean(axis=0) for part in np.split(centroids, cuts)])
            best = np.stack([part.max(axis=0) for part in np.split(self.best_scores, cuts)])
            routes.insert(0, Route(regression.router(means, best), size, 0, _ORDER_MARGIN))
        return replace(screen, routes=tuple(routes))


class _Regression:
    """Ridge regression on some encoded rows, of what buckets' centroids leave unexplained."""

    def __init__(self, rows: Array, spreads: Array) -> None:
        self.rows, self.mean = rows, rows.mean(axis=0, dtype=float)
        self.usual_spread = max(np.sqrt(np.mean(np.square(spreads, dtype=float))), 1e-30)
        unit = np.maximum(rows.std(axis=0, dtype=float), 1e-30)
        standard = (rows - self.mean) / unit
        self.values, vectors = np.linalg.eigh(standard.T @ standard)
        self.rotated, self.to_weights = to_float32(standard @ vectors), vectors.T / unit

    def router(self, centroids: Array, best_scores: Array) -> Table:
        def targets(buckets: slice) -> Array:
            return best_scores[buckets] - centroids[buckets] @ self.rows.T

        sample = targets(slice(None, None, -(-len(centroids) // _RIDGE_SAMPLE)))
        ridge = min(_RIDGES, key=lambda ridge: self._fit(sample, ridge)[2].sum())
        router = empty_table(*centroids.shape)
        for buckets in blocks(len(centroids), len(self.rows), 2**22):
            weights, router.offset[buckets], errors = self._fit(targets(buckets), ridge)
            round_into(router, buckets, _SLOPE * (centroids[buckets] + weights))
            router.spread[buckets] = errors / self.usual_spread
        return router.interleaved(np.arange(len(centroids)))

    def _fit(self, targets: Array, ridge: float) -> tuple[Array, Array, Array]:
        """Return each row of targets' weights, offset and leave-one-out error."""
        n_rows, means = len(self.rows), targets.mean(axis=1)
        damping, misses = to_float32(1 / (self.values + ridge * n_rows)), targets - means[:, None]
        fitted = misses @ self.rotated * damping
        misses -= fitted @ self.rotated.T
        misses /= 1 - (np.square(self.rotated) @ damping + 1 / (n_rows + 1))
        weights, squares = (
            fitted @ self.to_weights,
            np.einsum("ij,ij->i", misses, misses, dtype=float),
        )
        return to_float32(weights), means - weights @ self.mean, np.sqrt(squares / n_rows)


def _points(factors: Factors, mean_scores: Array) -> Array:
    """Return where each class lies: the direction of its factors, and its mean score.

    A class wins where a row points its way in many small factors, and a router follows the few
    large ones well enough. So each factor counts by the root of its size.
    """
    decoder, size = factors.leading(int(np.clip(_POINT_VALUES // len(mean_scores), *_POINT_RANKS)))
    points = np.empty((len(decoder), len(size) + 1), np.float32)
    for classes in blocks(len(decoder), len(size), 2**19):
        block = decoder[classes] / np.sqrt(size)
        points[classes, :-1] = block / np.linalg.norm(block, axis=1, keepdims=True).clip(1e-30)
    deviations = (mean_scores - mean_scores.mean()) / max(np.sqrt(factors.variance).mean(), 1e-30)
    points[:, -1] = (_MEAN_SCORE_WEIGHT * deviations).clip(-1e3, 1e3)
    return points
