"""Skip most classes: put similar ones in buckets, and learn to predict each bucket's best score.

The router is one more table for the same scan. Its rows are regressions of a bucket's best score
on the encoded row, which rule out several times more buckets than centroids do.
"""

import numpy as np

from ..heads.screen import Screen
from ..heads.search import Search
from ..heads.stages import Route
from ..heads.weights import Weights
from ..runtime.blocks import blocks
from ..runtime.progress import track
from ..runtime.rows import LANES, Array, Rows
from .factorise import Factors
from .rounding import empty_table, interleaved, round_into, weights_at

MIN_CLASSES = 1024
_MAX_ROWS = 4096
_BUCKETING_RANK = 128
_SPLIT_SAMPLE = 2048
# Least squares fits the usual row, but a bucket's best score rises faster when it holds the winner.
_SLOPE = 1.3
_RIDGES = (0.003, 0.03, 0.3, 3.0)


class Buckets:
    """Equal buckets of similar classes, and each bucket's best score on some rows."""

    def __init__(self, weights: Weights, factors: Factors, X: Rows, rng: np.random.Generator):
        self.weights, self.X = weights, X[:_MAX_ROWS]
        # Growing as the root of the classes balances the router's scan against the buckets'.
        self.size = LANES * 2 ** max(1, round(np.log2(np.sqrt(weights.n_classes) / 4 / LANES)))
        mean_scores = weights.scores(factors.mean_row[None])[0]
        points = np.column_stack([factors.decoder[:, :_BUCKETING_RANK], mean_scores])
        buckets = _bisect(points, self.size, rng)
        # The one short bucket stays last, where the table is padded.
        buckets.sort(key=lambda bucket: (len(bucket) < self.size, -mean_scores[bucket].max()))
        self.order = np.concatenate(buckets).astype(np.int32)
        self.best_scores = self._best_scores(factors.mean_class)

    def _best_scores(self, mean_class: Array) -> Array:
        """Return (rows, buckets), in scores less the mean class's, as the tables hold them."""
        n_rows, n_buckets = self.X.shape[0], -(-len(self.order) // self.size)
        best = np.empty((n_buckets, n_rows), np.float32)
        X = self.X.astype(np.float32, copy=False)
        for buckets in track(blocks(n_buckets, self.size * max(X.shape), 2**22), "Routing"):
            classes = self._members(buckets)
            scores = (self.weights[classes.ravel()] - mean_class) @ X.T
            scores += self.weights.bias[classes.reshape(-1, 1)]
            best[buckets] = scores.reshape(*classes.shape, n_rows).max(axis=1)
        return best.T

    def _positions(self, buckets: slice) -> Array:
        """Return (buckets, size); the short bucket repeats its last class."""
        positions = np.arange(buckets.start * self.size, buckets.stop * self.size)
        return np.minimum(positions, len(self.order) - 1).reshape(-1, self.size)

    def _members(self, buckets: slice) -> Array:
        return self.order[self._positions(buckets)]

    def route(self, screen: Screen) -> Screen:
        """Add a router to a screen whose classes are in this order."""
        rows, spreads = Search(self.weights, screen).encode(self.X)
        n_buckets, width = self.best_scores.shape[1], screen.scan.table.width
        centroids = np.empty((n_buckets, width), np.float32)
        for buckets in blocks(n_buckets, self.size * width, 2**20):
            positions = self._positions(buckets)
            weights = weights_at(screen.scan.table, positions.ravel())
            centroids[buckets] = weights.reshape(*positions.shape, -1).mean(axis=1)

        corrections, offsets, errors = _ridge(rows, self.best_scores - rows @ centroids.T)
        router = empty_table(n_buckets, width)
        round_into(router, slice(None), _SLOPE * (centroids + corrections))
        router.offset[:] = offsets
        router.spread[:] = errors / max(np.sqrt(np.mean(np.square(spreads, dtype=float))), 1e-30)
        router = interleaved(router, np.arange(n_buckets), width)
        return screen.with_stages(Route(router, self.size), *screen.stages)


def _ridge(rows: Array, targets: Array) -> tuple[Array, Array, Array]:
    """Return weights, offsets and leave-one-out errors, at the ridge where those are least."""
    mean, target_mean = rows.mean(axis=0, dtype=float), targets.mean(axis=0)
    unit = np.maximum(rows.std(axis=0, dtype=float), 1e-30)
    standard, targets = (rows - mean) / unit, targets - target_mean
    values, vectors = np.linalg.eigh(standard.T @ standard)
    rotated = (standard @ vectors).astype(np.float32)
    products = rotated.T @ targets

    def fit(ridge: float) -> tuple[Array, Array]:
        damping = (1 / (values + ridge * len(rows))).astype(np.float32)
        leverage = np.square(rotated) @ damping + 1 / (len(rows) + 1)
        weights = products * damping[:, None]
        misses = (targets - rotated @ weights) / (1 - leverage[:, None])
        return weights, np.sqrt(np.einsum("ij,ij->j", misses, misses, dtype=float) / len(rows))

    weights, errors = min(map(fit, _RIDGES), key=lambda result: result[1].sum())
    weights = (vectors @ weights).T / unit
    return weights.astype(np.float32), target_mean - weights @ mean, errors


def _bisect(points: Array, size: int, rng: np.random.Generator) -> list[Array]:
    """Split by 2-means again and again, always at a multiple of `size`."""
    points = points - points.mean(axis=0)
    points /= max(np.abs(points).max(), 1e-30)
    buckets, unsplit = [], [np.arange(len(points))]
    while unsplit:
        members = unsplit.pop()
        if len(members) <= size:
            buckets.append(members)
            continue
        cloud = points[members]
        sample = cloud[rng.permutation(len(cloud))[:_SPLIT_SAMPLE]]
        direction, threshold = _two_means(sample)
        side = cloud @ direction
        n_buckets = -(-len(members) // size)
        # No split is more lopsided than one to seven, which bounds the depth.
        fewest = max(1, n_buckets // 8)
        cut = size * np.clip(round(np.sum(side > threshold) / size), fewest, n_buckets - fewest)
        ranked = members[np.argsort(-side, kind="stable")]
        unsplit += [ranked[:cut], ranked[cut:]]
    return buckets


def _two_means(cloud: Array) -> tuple[Array, float]:
    """Return the plane between two centres, started from the principal axis."""
    mean = cloud.mean(axis=0)
    cloud = cloud - mean
    direction = cloud[0]
    for _ in range(6):
        direction = cloud @ direction @ cloud
        direction /= max(np.linalg.norm(direction), 1e-30)
    threshold = 0.0
    for _ in range(3):
        upper = cloud @ direction > threshold
        n_upper = int(upper.sum())
        if not 0 < n_upper < len(cloud):
            break
        total = upper.astype(cloud.dtype) @ cloud
        high, low = total / n_upper, -total / (len(cloud) - n_upper)
        direction, threshold = high - low, float(high @ high - low @ low) / 2
    return direction, threshold + float(mean @ direction)
