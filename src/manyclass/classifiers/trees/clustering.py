"""Divide classes into groups of bounded size, keeping confused ones together."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import kmeans_plusplus

from ...rows import Array, Rows
from ..affinity import eigenmap

_RESTARTS, _ROUNDS, _MAX_OPTIMAL_CLASSES = 4, 10, 256


def spectral_groups(
    affinity: Rows, n_groups: int, capacity: int, rng: np.random.Generator
) -> Array:
    """Return each class's group (Ng, Jordan and Weiss, 2001, with a cap on a group's size)."""
    points = eigenmap(affinity, n_groups - 1, rng)
    points = np.column_stack([points, np.full(len(points), len(points) ** -0.5)])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    tries = [_k_means(points, n_groups, capacity, rng) for _ in range(_RESTARTS)]
    return np.unique(max(tries, key=lambda found: found[1])[0], return_inverse=True)[1]


def _k_means(
    points: Array, n_groups: int, capacity: int, rng: np.random.Generator
) -> tuple[Array, float]:
    centres, _ = kmeans_plusplus(points, n_groups, random_state=rng.integers(2**31))
    groups = np.full(len(points), -1)
    for _ in range(_ROUNDS):
        closeness = points @ centres.T
        previous, groups = groups, assign(closeness, capacity)
        if np.array_equal(previous, groups):
            break
        np.add.at(centres := np.zeros_like(centres), groups, points)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-12)
    return groups, closeness[np.arange(len(points)), groups].sum()


def assign(liking: Array, capacity: int) -> Array:
    """Give each class a group that it likes, with at most `capacity` classes in any."""
    n_classes, n_groups = liking.shape
    if n_classes <= _MAX_OPTIMAL_CLASSES:
        return linear_sum_assignment(liking.repeat(capacity, axis=1), maximize=True)[1] // capacity
    groups, room = np.full(n_classes, -1), np.full(n_groups, capacity)
    while len(waiting := np.flatnonzero(groups < 0)):
        options = np.where(room > 0, liking[waiting], liking.min() - 1)
        choice = options.argmax(axis=1)
        regret = np.diff(np.partition(options, -2, axis=1)[:, -2:]).ravel()
        order = np.lexsort((-regret, choice))  # those with most to lose choose first
        waiting, choice = waiting[order], choice[order]
        fits = np.arange(len(order)) - np.searchsorted(choice, choice) < room[choice]
        groups[waiting[fits]] = choice[fits]
        room -= np.bincount(choice[fits], minlength=n_groups)
    return groups
