"""Clusters of equal size: repeated bisection, mended by k-means with a price on each cluster.

A bisection parts near neighbours for good wherever its plane passes between them. Lloyd's steps
bring them together again, and an auction keeps the sizes: a cluster that too many points want
raises its price until those with the best other choice leave.
"""

from itertools import chain, islice

import numpy as np
import scipy.sparse

from ..runtime.blocks import blocks, slices
from ..runtime.progress import track
from ..runtime.rows import Array

_SPLIT_SAMPLE = 2048
_STEPS = 3
_BIDS = 8
_SEATINGS = 16
_CHOICES = 4
_NEAR_GROUPS = 4


def grouped_clusters(
    points: Array, size: int, group_size: int, rng: np.random.Generator
) -> list[list[Array]]:
    """Divide points into groups, and those into clusters. At most one of each is not full."""
    market = _Market(points, bisect(points, np.arange(len(points)), group_size, rng))
    groups = [bisect(points, group, size, rng) for group in track(market.settled(), "Bisecting")]
    districts = None
    if len(groups) > _NEAR_GROUPS:  # a point may leave its group, but tries only the nearest
        near, ends = market.choices(_NEAR_GROUPS)[0], np.cumsum(list(map(len, groups)))
        by_group = np.split(
            np.argsort(near, axis=None),
            np.bincount(near.ravel(), minlength=len(groups)).cumsum()[:-1],
        )
        districts = list(zip(by_group, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    clusters = iter(_Market(points, list(chain(*groups)), districts).settled())
    return [list(islice(clusters, len(group))) for group in groups]


class _Market:
    """A cluster is worth to a point minus half their squared distance, less its price.

    With `districts`, a point bids only in some. Each gives its visits, as the point's number plus
    the count of points for each district that it prefers, and its clusters.
    """

    def __init__(
        self,
        points: Array,
        clusters: list[Array],
        districts: list[tuple[Array, Array]] | None = None,
    ) -> None:
        self.points, self.districts = points, districts
        self.sizes = np.array(list(map(len, clusters)))
        self.prices = np.zeros(len(clusters), np.float32)
        self.owners = np.empty(len(points), np.int32)
        self.owners[np.concatenate(clusters)] = np.arange(len(clusters)).repeat(self.sizes)

    def settled(self) -> list[Array]:
        for _ in track(range(_STEPS if len(self.sizes) > 1 else 0), "Clustering"):
            shares = (1 / self.sizes[self.owners]).astype(np.float32)
            members = scipy.sparse.csc_array((shares, self.owners, np.arange(len(shares) + 1)))
            self.centres = members @ self.points
            self.halves = np.vecdot(self.centres, self.centres) / 2
            self._seat(self._bid(*self.choices(_CHOICES)))
        return np.split(np.argsort(self.owners, kind="stable"), self.sizes.cumsum()[:-1])

    def choices(self, n: int) -> tuple[Array, Array]:
        """Return every point's n or more best clusters, and their worth: (n, points) each."""
        n_points = len(self.points)
        if self.districts is None:
            return self._best(np.arange(n_points), np.arange(len(self.sizes)), n)
        shape = 2, _NEAR_GROUPS * n_points
        choices, worth = np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32)
        for visits, clusters in self.districts:
            at = slice(len(clusters)), visits
            choices[at], worth[at] = self._best(visits % n_points, clusters, 2)
        return choices.reshape(-1, n_points), worth.reshape(-1, n_points)

    def _best(self, bidders: Array, clusters: Array, n: int) -> tuple[Array, Array]:
        shape = min(n, len(clusters)), len(bidders)
        choices, worth = np.empty(shape, np.int32), np.empty(shape, np.float32)
        centres, costs = self.centres[clusters].T, (self.halves + self.prices)[clusters]
        for at in blocks(len(bidders), max(centres.shape), 2**18):
            table = self.points[bidders[at]] @ centres
            table -= costs
            for choice, theirs in zip(choices, worth, strict=True):
                best = np.arange(len(table)), table.argmax(axis=1)
                choice[at], theirs[at], table[best] = clusters[best[1]], table[best], -np.inf
        return choices, worth

    def _bid(self, choices: Array, worth: Array) -> Array:
        """Give each point its first choice at the last prices. Return its lead over the second."""
        unpriced, owners = worth + self.prices[choices], self.owners
        regrets, bidders = np.empty(len(owners), np.float32), np.arange(len(owners))
        for _ in range(_BIDS):
            theirs = choices[:, bidders]
            worth = unpriced[:, bidders] - self.prices[theirs]
            best = worth.argmax(axis=0), np.arange(len(bidders))
            owners[bidders], top, worth[best] = theirs[best], worth[best], -np.inf
            regrets[bidders] = top - worth.max(axis=0)

            is_crowded = np.bincount(owners, minlength=len(self.sizes)) > self.sizes
            bidders = np.flatnonzero(is_crowded[owners])
            order, places = _queues(owners[bidders], regrets[bidders])
            first_out = bidders[order[places == self.sizes[owners[bidders[order]]]]]
            self.prices[owners[first_out]] += regrets[first_out] * 1.001
        return regrets

    def _seat(self, regrets: Array) -> None:
        """Bidding stops early, so the few who find no room take the nearest that is left."""
        owners, waiting, room = self.owners, np.arange(len(regrets)), self.sizes.copy()
        for _ in range(_SEATINGS):
            order, places = _queues(owners[waiting], regrets)
            waiting = waiting[order]
            fits = places < room[owners[waiting]]
            room -= np.bincount(owners[waiting[fits]], minlength=len(room))
            if not len(waiting := waiting[~fits]):
                return
            choices, worth = self._best(waiting, np.flatnonzero(room), 2)
            owners[waiting], regrets = choices[0], worth[0] - worth[-1]
        # Equal points all want one cluster, and would take a round for each.
        owners[waiting] = np.arange(len(room)).repeat(room)


def _queues(owners: Array, regrets: Array) -> tuple[Array, Array]:
    """Return the order by cluster and then by falling regret, and each place within a cluster."""
    # The bits of a float that is not negative sort as it does.
    order = np.argsort((owners.astype(np.int64) << 32) - regrets.view(np.int32))
    counts = np.bincount(owners)
    return order, np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts)


def bisect(points: Array, members: Array, size: int, rng: np.random.Generator) -> list[Array]:
    """Split these points by 2-means again and again, always at a multiple of `size`."""
    buckets, unsplit = [], [members]
    while unsplit:
        members = unsplit.pop()
        if len(members) <= size:
            buckets.append(members)
            continue
        direction, threshold = _two_means(points[rng.permutation(members)[:_SPLIT_SAMPLE]])
        parts = slices(len(members), _SPLIT_SAMPLE)
        side = np.concatenate([points[members[part]] @ direction for part in parts])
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
