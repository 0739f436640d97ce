"""Clusters of equal size: repeated bisection, mended by k-means with a price on each cluster.

A bisection parts near neighbours for good wherever its plane passes between them. Lloyd's steps
bring them together again, and an auction keeps the sizes: a cluster that too many points want
raises its price until those with the best other choice leave.
"""

import numpy as np
import scipy.sparse

from ..runtime.blocks import blocks, slices
from ..runtime.rows import Array

_SPLIT_SAMPLE = 2048
_STEPS, _BIDS, _CHOICES = 3, 8, 4


def equal_clusters(
    points: Array, members: Array, size: int, rng: np.random.Generator
) -> list[Array]:
    """Divide these points into clusters of `size`, and at most one that is smaller."""
    clusters = _bisect(points, members, size, rng)
    if len(clusters) == 1:
        return clusters
    members, sizes = np.concatenate(clusters), np.array(list(map(len, clusters)))
    owners, prices = np.arange(len(sizes)).repeat(sizes), np.zeros(len(sizes), np.float32)
    for _ in range(_STEPS):
        shares = (1 / sizes[owners]).astype(np.float32)
        centres = (
            scipy.sparse.csr_array((shares, (owners, members)), (len(sizes), len(points))) @ points
        )
        auction = _Auction(points, members, centres, sizes, prices)
        owners, prices = auction.owners(), auction.prices
    return np.split(members[np.argsort(owners, kind="stable")], sizes.cumsum()[:-1])


class _Auction:
    """A cluster is worth to a point minus half their squared distance, less its price."""

    def __init__(
        self, points: Array, members: Array, centres: Array, sizes: Array, prices: Array
    ) -> None:
        self.points, self.members, self.centres, self.sizes = points, members, centres, sizes
        self.prices, self.halves = prices.copy(), np.vecdot(centres, centres) / 2

    def owners(self) -> Array:
        """Return each member's cluster."""
        waiting, room = np.arange(len(self.members)), self.sizes.copy()
        owners, regrets = self._bid(*self._choices(waiting, np.arange(len(room))))
        # Bidding stops early, so the few that are left over take the nearest room.
        while True:
            order, places = _queues(owners[waiting], regrets)
            fits = places < room[owners[waiting := waiting[order]]]
            room -= np.bincount(owners[waiting[fits]], minlength=len(room))
            if not len(waiting := waiting[~fits]):
                return owners
            choices, worth = self._choices(waiting, np.flatnonzero(room), 2)
            owners[waiting], regrets = choices[0], worth[0] - worth[-1]

    def _choices(self, bidders: Array, clusters: Array, n: int = _CHOICES) -> tuple[Array, Array]:
        """Return the n best of these clusters for each bidder, and their worth: (n, bidders)."""
        shape = min(n, len(clusters)), len(bidders)
        choices, worth = np.empty(shape, np.int32), np.empty(shape, np.float32)
        centres, costs = self.centres[clusters].T, (self.halves + self.prices)[clusters]
        for at in blocks(len(bidders), max(centres.shape), 2**18):
            table = self.points[self.members[bidders[at]]] @ centres
            table -= costs
            for choice, own in zip(choices, worth, strict=True):
                best = np.arange(len(table)), table.argmax(axis=1)
                choice[at], own[at], table[best] = clusters[best[1]], table[best], -np.inf
        return choices, worth

    def _bid(self, choices: Array, worth: Array) -> tuple[Array, Array]:
        """Return each member's first choice at the last prices, and its lead over the second."""
        unpriced, owners, regrets = (
            worth + self.prices[choices],
            choices[0].copy(),
            worth[0] - worth[1],
        )
        for _ in range(_BIDS):
            is_crowded = np.bincount(owners, minlength=len(self.sizes)) > self.sizes
            if not len(bidders := np.flatnonzero(is_crowded[owners])):
                break
            order, places = _queues(owners[bidders], regrets[bidders])
            first_out = bidders[order[places == self.sizes[owners[bidders[order]]]]]
            self.prices[owners[first_out]] += regrets[first_out] * 1.001
            own = choices[:, bidders]
            worth = unpriced[:, bidders] - self.prices[own]
            best = worth.argmax(axis=0), np.arange(len(bidders))
            owners[bidders], top, worth[best] = own[best], worth[best], -np.inf
            regrets[bidders] = top - worth.max(axis=0)
        return owners, regrets


def _queues(owners: Array, regrets: Array) -> tuple[Array, Array]:
    """Return the order by cluster and then by falling regret, and each place within a cluster."""
    # The bits of a float that is not negative sort as it does.
    order = np.argsort((owners.astype(np.int64) << 32) - regrets.view(np.int32))
    counts = np.bincount(owners)
    return order, np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts)


def _bisect(points: Array, members: Array, size: int, rng: np.random.Generator) -> list[Array]:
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
