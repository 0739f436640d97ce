"""Divide classes into branches of bounded size, keeping confused ones together."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import kmeans_plusplus

from ...runtime.rows import Array, Rows
from ..affinity import eigenmap

_RESTARTS = 4
_ROUNDS = 10
_MAX_OPTIMAL_CLASSES = 256


def spectral_branches(
    affinity: Rows, n_branches: int, capacity: int, rng: np.random.Generator
) -> Array:
    """Return each class's branch (Ng, Jordan and Weiss, 2001, with a cap on a branch's size)."""
    points = eigenmap(affinity, n_branches - 1, rng)
    points = np.column_stack([points, np.full(len(points), len(points) ** -0.5)])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    tries = [_k_means(points, n_branches, capacity, rng) for _ in range(_RESTARTS)]
    return np.unique(max(tries, key=lambda found: found[1])[0], return_inverse=True)[1]


def _k_means(
    points: Array, n_branches: int, capacity: int, rng: np.random.Generator
) -> tuple[Array, float]:
    centres, _ = kmeans_plusplus(points, n_branches, random_state=rng.integers(2**31))
    branches = np.full(len(points), -1)
    for _ in range(_ROUNDS):
        closeness = points @ centres.T
        previous, branches = branches, assign(closeness, capacity)
        if np.array_equal(previous, branches):
            break
        np.add.at(centres := np.zeros_like(centres), branches, points)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-12)
    return branches, closeness[np.arange(len(points)), branches].sum()


def assign(liking: Array, capacity: int) -> Array:
    """Give each class a branch that it likes, with at most `capacity` classes in any."""
    n_classes, n_branches = liking.shape
    if n_classes <= _MAX_OPTIMAL_CLASSES:
        return linear_sum_assignment(liking.repeat(capacity, axis=1), maximize=True)[1] // capacity
    branches, room = np.full(n_classes, -1), np.full(n_branches, capacity)
    while len(waiting := np.flatnonzero(branches < 0)):
        options = np.where(room > 0, liking[waiting], liking.min() - 1)
        choice = options.argmax(axis=1)
        regret = np.diff(np.partition(options, -2, axis=1)[:, -2:]).ravel()
        order = np.lexsort((-regret, choice))  # those with most to lose choose first
        waiting, choice = waiting[order], choice[order]
        fits = np.arange(len(order)) - np.searchsorted(choice, choice) < room[choice]
        branches[waiting[fits]] = choice[fits]
        room -= np.bincount(choice[fits], minlength=n_branches)
    return branches
