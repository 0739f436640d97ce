"""Skip most classes: put similar ones in buckets, and bound each bucket's best score.

A router is one more table for the same scan, with a stretched centroid for each bucket. No row
steers it but for its offsets, so it serves other rows than the calibration's about as well. Small
buckets rule out the most, but make the router long, so with many classes a second routes the first.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..index.index import Index
from ..index.screen.rounding import empty_table, round_into, weights_at
from ..index.screen.screen import Screen
from ..index.screen.stages import Route
from ..index.screen.table import Table
from ..index.weights.base import Weights
from ..runtime.blocks import blocks
from ..runtime.rows import LANES, Array, Rows, to_dense, to_float32
from .basis import Basis
from .clusters import grouped_clusters

MIN_CLASSES = 1024
_MIN_TWO_LEVEL_CLASSES = 2**17
_MAX_ROWS = 384  # for two numbers a bucket
_MEAN_SCORE_WEIGHT = 0.3
_MAX_STRETCH = 3.0  # past it, a centroid's noise grows faster than its signal
_SAMPLE_CLASSES = 4096
# A route's margin is set by its rare surprises. A bucket's chance to win follows a narrower one.
_ORDER_MARGIN = 1.5


def bucket_sizes(n_classes: int) -> tuple[int, ...]:
    """Largest first. They grow with the classes, to balance each scan against the next."""

    def lanes_near(size: float, fewest: int) -> int:
        return LANES * 2 ** max(round(np.log2(size / LANES)), fewest - 1)

    if n_classes < _MIN_TWO_LEVEL_CLASSES:
        return (lanes_near(n_classes**0.5 / 4, 2),)
    size = lanes_near(n_classes ** (1 / 3) / 2, 2)
    return size * lanes_near((n_classes / size) ** 0.5 / 3, 1), size


class Buckets:
    """Equal buckets of similar classes."""

    def __init__(self, weights: Weights, points: Array, X: Rows, rng: np.random.Generator) -> None:
        """`points` has each class's balanced coordinates and room for one more, and is spent."""
        self.weights, self.X = weights, X[:_MAX_ROWS].astype(np.float32)
        self.sizes = bucket_sizes(weights.n_classes)
        self.size = self.sizes[-1]
        mean_scores = weights.scores(np.ravel(X.mean(axis=0))[None])[0]
        _place(points, mean_scores)

        def in_order(parts: list[Array], size: int) -> list[Array]:
            """The one short bucket stays last, where the table is padded."""
            return sorted(parts, key=lambda part: (len(part) < size, -mean_scores[part].max()))

        group_size = self.sizes[0] if len(self.sizes) > 1 else weights.n_classes
        groups = grouped_clusters(points, self.size, group_size, rng)
        runs = [np.concatenate(in_order(group, self.size)) for group in groups]
        self.order = np.concatenate(in_order(runs, group_size)).astype(np.int32)
        self.n_buckets = sum(map(len, groups))
        self._sample = np.arange(0, len(self.order), -(-len(self.order) // _SAMPLE_CLASSES))
        self._in_basis: tuple[Array, Array, Array] | None = None

    def route(self, screen: Screen) -> Screen:
        """Add routers to a screen in int8 whose classes are in this order."""
        table, (rows, spreads) = screen.scan.table, Index(self.weights, screen).encode(self.X)

        def router(centroids: Array, stretched: Array) -> tuple[Table, Array]:
            round_into(router := empty_table(*centroids.shape), slice(None), stretched)
            return router, centroids @ rows.T

        centroids = self._centroids(lambda positions: weights_at(table, positions), table.width)
        return self._routed(screen, centroids, weights_at(table, self._sample), router, spreads)

    def route_signs(self, screen: Screen, basis: Basis) -> Screen:
        """The same for a screen of signs, whose centroids are coded as classes are."""
        to_rows = to_float32(basis.to_rows)
        if self._in_basis is None:  # which all screens of signs share
            sample = self.weights[self.order[self._sample]] - screen.mean_class
            means = self._centroids(lambda at: self.weights[self.order[at]], len(to_rows))
            to_classes, rows = to_float32(basis.to_classes), (self.X - basis.mean_row) @ to_rows
            self._in_basis = rows, (means - screen.mean_class) @ to_classes, sample @ to_classes
        rows, centroids, sample = self._in_basis

        def router(centroids: Array, stretched: Array) -> tuple[Table, Array]:
            classes = stretched @ to_rows.T + screen.mean_class
            return screen.entries_for(classes, np.zeros(len(classes))), centroids @ rows.T

        spreads = Index(self.weights, screen).encode(self.X)[1]
        return self._routed(screen, centroids, sample, router, spreads)

    def _routed(
        self,
        screen: Screen,
        centroids: Array,
        sample: Array,
        router: Callable[[Array, Array], tuple[Table, Array]],
        spreads: Array,
    ) -> Screen:
        """A class that wins lifts its centroid by only a share of its own rise. In a coordinate,
        that share is the centroids' variance over the classes', and the stretch undoes it."""
        routes, usual_spread = [], max(float(np.median(spreads)), 1e-30)
        best_scores = self._best_scores - self.X @ screen.mean_class
        for size in self.sizes:
            starts = np.arange(0, self.n_buckets, size // self.size)
            means = np.add.reduceat(centroids, starts)
            means /= np.diff(starts, append=self.n_buckets)[:, None]
            kept = means.var(axis=0, dtype=float) / sample.var(axis=0, dtype=float).clip(1e-300)
            table, scores = router(means, means / to_float32(kept.clip(1 / _MAX_STRETCH, 1)))
            leads = np.maximum.reduceat(best_scores, starts).astype(float) - scores
            spread = np.hypot(leads.std(axis=1) / usual_spread, table.spread)
            table = replace(table, offset=to_float32(leads.mean(1)), spread=to_float32(spread))
            routes.append(Route(table.interleaved(np.arange(len(means))), size, 0, _ORDER_MARGIN))
        return replace(screen, routes=tuple(routes))

    def _centroids(self, classes_at: Callable[[Array], Array], width: int) -> Array:
        centroids = np.empty((self.n_buckets, width), np.float32)
        for buckets in blocks(self.n_buckets, self.size * width, 2**18):
            classes = classes_at(self._positions(buckets))
            centroids[buckets] = classes.reshape(-1, self.size, width).mean(axis=1)
        return centroids

    @cached_property
    def _best_scores(self) -> Array:
        """(buckets, rows)."""
        weights, X = self.weights, self.X
        matrix = weights if weights.by_class is None else weights.by_class
        best = np.empty((self.n_buckets, X.shape[0]), np.float32)
        for buckets in blocks(self.n_buckets, self.size * max(X.shape), 2**21):
            classes = self.order[self._positions(buckets)]
            scores = to_dense(matrix[classes] @ X.T) + weights.bias[classes, None]
            best[buckets] = scores.reshape(-1, self.size, X.shape[0]).max(axis=1)
        return best

    def _positions(self, buckets: slice) -> Array:
        """The short bucket repeats its last class."""
        positions = np.arange(buckets.start * self.size, buckets.stop * self.size)
        return np.minimum(positions, len(self.order) - 1)


def _place(points: Array, mean_scores: Array) -> None:
    """Bring each class to unit length, and add its mean score.

    A class wins where a row points its way in many small factors, and a router follows the few
    large ones well enough. So balanced coordinates suit: each counts by the root of its size.
    """
    sizes = np.einsum("ij,ij->j", points[:, :-1], points[:, :-1], dtype=float) / len(points)
    for classes in blocks(len(points), points.shape[1], 2**19):
        block = points[classes, :-1]
        block /= np.linalg.norm(block, axis=1, keepdims=True).clip(1e-30)
    deviations = (mean_scores - mean_scores.mean()) / max(np.linalg.norm(sizes), 1e-30)
    points[:, -1] = (_MEAN_SCORE_WEIGHT * deviations).clip(-1e3, 1e3)
