"""Grow a tree from the root down: in a shape that is learned, or along a user's hierarchy."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ...runtime.progress import track
from ...runtime.rows import Array, Rows
from ...solvers.data import Examples
from ..learner import AnyScorers
from .clustering import spectral_branches
from .splits import Split
from .tree import Tree

Nested: TypeAlias = "list[Nested] | int"
# From a node's classes and its place to each class's branch, and the branches' own places.
Divide: TypeAlias = Callable[[Array, Any], tuple[Array, list[Any]]]


def grow(
    examples: Examples,
    divide: Divide,
    root: Any,
    train: Callable[[Examples, Array], Split],
    temperature: float,
) -> tuple[Tree, AnyScorers]:
    level = [(np.arange(examples.n_classes), root)]
    n_nodes, targets, scorers = 1, [], []
    while level:
        nodes, level = level, []
        for classes, place in track(nodes, "Growing"):
            branches, places = divide(classes, place)
            split = train(examples.of_classes(classes), branches)
            scorers.append(split.scorers)
            targets.append(np.empty(len(places), np.int32))
            for edge, members in enumerate(split.members):
                if members.sum() == 1:
                    targets[-1][edge] = ~classes[members][0]
                else:
                    targets[-1][edge], n_nodes = n_nodes, n_nodes + 1
                    level.append((classes[members], places[edge]))
    edge_starts = np.cumsum([0, *map(len, targets)], dtype=np.int32)
    joined = type(scorers[0]).join(scorers)  # type: ignore[arg-type]
    return Tree(edge_starts, np.concatenate(targets), temperature), joined


@dataclass(frozen=True, eq=False)
class ByConfusion:
    """T(m, n), where a node's place is the number of levels left."""

    affinity: Rows
    branching: int
    rng: np.random.Generator

    def __call__(self, classes: Array, levels: int) -> tuple[Array, list[int]]:
        size, m = len(classes), self.branching
        if levels == 1 or size <= m:
            return np.arange(size), [0] * size
        capacity = math.ceil(size / m)
        if m > 2:  # branches may be uneven, as long as the levels left can hold them
            capacity = min(max(capacity, m ** (levels - 1)), 2 * capacity, size - 1)
        branches = spectral_branches(self.affinity[classes][:, classes], m, capacity, self.rng)
        return branches, [levels - 1] * (branches.max() + 1)


def by_hierarchy(classes: Array, children: list[Nested]) -> tuple[Array, list[Nested]]:
    branches = np.empty(len(classes), int)
    for branch, child in enumerate(children):
        branches[np.searchsorted(classes, list(_leaves(child)))] = branch
    return branches, children


def read_hierarchy(hierarchy: Any, labels: Array) -> Nested:
    """Return nested lists of class indices, without unknown labels and only children."""
    index = {label: at for at, label in enumerate(labels.tolist())}

    def read(node: Any) -> Nested:
        if isinstance(node, Mapping):
            node = list(node.values())
        if not isinstance(node, list | tuple | np.ndarray):
            return index.get(node, [])
        children = [child for child in map(read, node) if child != []]
        return children[0] if len(children) == 1 else children

    nested = read(hierarchy)
    counts = np.bincount(np.fromiter(_leaves(nested), int), minlength=len(labels))
    if np.any(counts != 1):
        at = int(np.argmax(counts != 1))
        raise ValueError(
            "hierarchy must hold each class once, in nested lists or dict values, but it holds "
            f"{labels.tolist()[at]!r} {counts[at]} times."
        )
    return nested


def _leaves(node: Nested) -> Iterator[int]:
    if isinstance(node, int):
        yield node
    else:
        for child in node:
            yield from _leaves(child)
