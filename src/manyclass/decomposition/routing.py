"""Skip most classes: group similar ones, and learn to predict each group's best score.

The router is one more table for the same scan. Its rows are regressions of a group's best score
on the encoded row, which rule out several times more groups than centroids do.
"""

from dataclasses import replace

import numpy as np

from ..blocks import blocks, track
from ..head import LinearHead
from ..rows import LANES, Array, Rows
from .factorise import Factors
from .screen import Screen
from .search import Plan, Search
from .table import Table

MIN_CLASSES = 1024
_MAX_ROWS = 4096
_GROUPING_RANK = 128
_SPLIT_SAMPLE = 2048
# Least squares fits the usual row, but a group's best score rises faster when it holds the winner.
_SLOPE = 1.3
_RIDGES = (0.003, 0.03, 0.3, 3.0)


class Groups:
    """Equal groups of similar classes, and each group's best score on some rows."""

    def __init__(self, head: LinearHead, factors: Factors, X: Rows, rng: np.random.Generator):
        self.head, self.X = head, X[:_MAX_ROWS]
        # Growing as the root of the classes balances the router's scan against the groups'.
        self.size = LANES * 2 ** max(1, round(np.log2(np.sqrt(head.n_classes) / 4 / LANES)))
        mean_scores = head.decision_function(factors.mean_row[None])[0]
        points = np.column_stack([factors.decoder[:, :_GROUPING_RANK], mean_scores])
        groups = _bisect(points, self.size, rng)
        # The one short group stays last, where the table is padded.
        groups.sort(key=lambda group: (len(group) < self.size, -mean_scores[group].max()))
        self.order = np.concatenate(groups).astype(np.int32)
        self.best_scores = self._best_scores(factors.mean_class)

    def _best_scores(self, mean_class: Array) -> Array:
        """Return (rows, groups), in scores less the mean class's, as the tables hold them."""
        n_rows, n_groups = self.X.shape[0], -(-len(self.order) // self.size)
        best = np.empty((n_groups, n_rows), np.float32)
        X = self.X.astype(np.float32, copy=False)
        for groups in track(blocks(n_groups, self.size * max(X.shape), 2**22), "Routing"):
            classes = self._members(groups)
            scores = (self.head.weights[classes.ravel()] - mean_class) @ X.T
            scores += self.head.bias[classes.reshape(-1, 1)]
            best[groups] = scores.reshape(*classes.shape, n_rows).max(axis=1)
        return best.T

    def _positions(self, groups: slice) -> Array:
        """Return (groups, size); the short group repeats its last class."""
        positions = np.arange(groups.start * self.size, groups.stop * self.size)
        return np.minimum(positions, len(self.order) - 1).reshape(-1, self.size)

    def _members(self, groups: slice) -> Array:
        return self.order[self._positions(groups)]

    def route(self, screen: Screen) -> Screen:
        """Add a router to a screen whose classes are in this order."""
        rows, spreads = Search(self.head, screen, Plan("screen")).encode(self.X)
        n_groups = self.best_scores.shape[1]
        centroids = np.empty((n_groups, screen.width), np.float32)
        for groups in blocks(n_groups, self.size * screen.width, 2**20):
            positions = self._positions(groups)
            weights = screen.table.weights(positions.ravel())
            centroids[groups] = weights.reshape(*positions.shape, -1).mean(axis=1)

        corrections, offsets, errors = _ridge(rows, self.best_scores - rows @ centroids.T)
        router = Table.empty(n_groups, screen.width)
        router.fill(slice(None), _SLOPE * (centroids + corrections))
        router.offset[:] = offsets
        router.spread[:] = errors / max(np.sqrt(np.mean(np.square(spreads, dtype=float))), 1e-30)
        router = router.interleaved(np.arange(n_groups), screen.width)
        return replace(screen, router=router, group_size=self.size)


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
    groups, unsplit = [], [np.arange(len(points))]
    while unsplit:
        members = unsplit.pop()
        if len(members) <= size:
            groups.append(members)
            continue
        cloud = points[members]
        sample = cloud[rng.permutation(len(cloud))[:_SPLIT_SAMPLE]]
        direction, threshold = _two_means(sample)
        side = cloud @ direction
        n_groups = -(-len(members) // size)
        # No split is more lopsided than one to seven, which bounds the depth.
        fewest = max(1, n_groups // 8)
        cut = size * np.clip(round(np.sum(side > threshold) / size), fewest, n_groups - fewest)
        ranked = members[np.argsort(-side, kind="stable")]
        unsplit += [ranked[:cut], ranked[cut:]]
    return groups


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
