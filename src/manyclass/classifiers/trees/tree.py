"""A label tree as flat arrays, and its beam search, which takes a level for all rows at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...index.best import Best
from ...runtime.rows import Array, Rows
from ...runtime.services import Stored
from ..learner import AnyScorers

_NOTHING = np.iinfo(np.int32).min


@dataclass(frozen=True, eq=False)
class Tree(Stored):
    """Node v has the edges from edge_starts[v] up to the next node's. The root is node 0.

    An edge leads to a later node, or to class c if its target is ~c. A node has a scorer for each
    edge, but two edges share one, which is positive for the second. A path scores the sum of its
    edges' log-probabilities: a softmax of each node's scores at `temperature`.
    """

    edge_starts: Array
    targets: Array
    temperature: float

    def __post_init__(self) -> None:
        if self.edge_starts[[0, -1]].tolist() != [0, len(self.targets)] or not (
            2 <= self.degrees.min() <= self.degrees.max() <= len(self.targets)
            and self.temperature > 0
        ):
            raise ValueError("The nodes do not share out the edges.")
        parents, inner = np.arange(len(self.degrees)).repeat(self.degrees), self.targets >= 0
        children = self.targets[inner]
        if np.any(children <= parents[inner]) or sorted(children) != [*range(1, len(self.degrees))]:
            raise ValueError("The nodes do not form a tree.")

    @cached_property
    def degrees(self) -> Array:
        return np.diff(self.edge_starts)

    @cached_property
    def scorer_counts(self) -> Array:
        return np.where(self.degrees == 2, 1, self.degrees)

    @cached_property
    def scorer_starts(self) -> Array:
        return self.scorer_counts.cumsum() - self.scorer_counts

    def children(self, node: int) -> Array:
        return self.targets[self.edge_starts[node] : self.edge_starts[node + 1]]

    def paths(self, y: Array) -> Iterator[tuple[int, Array, Array]]:
        """Yield each node, the rows of its classes, and which of its edges lead to their class."""
        below: dict[int, Array] = {}
        for node in reversed(range(len(self.degrees))):
            sets = [below.pop(child) if child >= 0 else [~child] for child in self.children(node)]
            below[node] = np.unique(np.concatenate(sets))
            rows = np.flatnonzero(np.isin(y, below[node]))
            yield node, rows, np.column_stack([np.isin(y[rows], classes) for classes in sets])

    def node_scorers(self, node: int) -> slice:
        return slice(self.scorer_starts[node], self.scorer_starts[node] + self.scorer_counts[node])

    def search(self, scorers: AnyScorers, X: Rows, beam: int, k: int = 1) -> tuple[Best, Array]:
        """Return the classes that were reached, best first, and each row's count of scorers.

        A row's list is padded with class −1 at −infinity. Beside the `beam` paths, it has up to
        k classes that were passed on the way.
        """
        n_rows = X.shape[0]
        at, score = np.zeros((n_rows, 1), np.int32), np.zeros((n_rows, 1), np.float32)
        cost, passed = np.zeros(n_rows), []
        while (inner := at >= 0).any():
            cost += (self.scorer_counts[at * inner] * inner).sum(axis=1)
            targets, scores = self._expand(scorers, X, at, score)
            order = _leading(scores, beam)
            at, score = (np.take_along_axis(part, order, axis=1) for part in (targets, scores))
            if k > 1:
                np.put_along_axis(scores, order, -np.inf, axis=1)
                scores[targets >= 0] = -np.inf
                order = _leading(scores, k)
                passed.append(
                    [np.take_along_axis(part, order, axis=1) for part in (targets, scores)]
                )
        at, score = _merged(at, score)
        if passed:
            others, scores = map(np.hstack, zip(*passed, strict=True))
            others, scores = _merged(others, scores)
            # What the beam dropped ranks after its answer, which therefore does not depend on k.
            scores = np.minimum(scores, np.nextafter(score[:, :1], np.float32(-np.inf)))
            at, score = _merged(np.hstack([at, others]), np.hstack([score, scores]), np.maximum)
        return (np.where(score > -np.inf, ~at, -1), score), cost

    def _expand(self, scorers: AnyScorers, X: Rows, at: Array, score: Array) -> tuple[Array, Array]:
        """Return where each row's paths can go next, with their scores. A finished one stays."""
        inner = at >= 0
        nodes = at * inner
        degrees = self.degrees[nodes] * inner
        edges = scorers.spans(X, self.scorer_starts[nodes], self.scorer_counts[nodes] * inner)
        if edges.shape[2] == 1:
            edges = edges.repeat(2, axis=2)
        binary = degrees == 2
        edges[binary, :2] = edges[binary, :1] * [-0.5, 0.5]
        edges[~inner, 0], edges[~inner, 1:] = 0, -np.inf
        edges -= edges.max(axis=2, keepdims=True)
        edges /= np.float32(self.temperature)
        # A running sum, unlike a pairwise one, is blind to the padding that other rows cause.
        totals = np.exp(np.maximum(edges, -80)).cumsum(axis=2)[..., -1:]
        edges += score[..., None] - np.log(totals)
        positions = np.arange(edges.shape[2], dtype=np.int32)
        targets = self.targets.take(self.edge_starts[nodes][..., None] + positions, mode="clip")
        targets[~inner, 0] = at[~inner]
        targets[edges == -np.inf] = _NOTHING
        return targets.reshape(len(at), -1), edges.reshape(len(at), -1)


def _leading(scores: Array, n: int) -> Array:
    if n == 1:
        return scores.argmax(axis=1)[:, None]
    if n >= scores.shape[1]:
        return np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    return np.argpartition(scores, -n, axis=1)[:, -n:]


def _merged(leaves: Array, scores: Array, combine: np.ufunc = np.logaddexp) -> tuple[Array, Array]:
    """Combine the paths that end in one class, and sort each row's classes, best first."""
    if leaves.shape[1] == 1:
        return leaves, scores
    order = np.lexsort((scores, ~leaves))
    leaves, scores = (np.take_along_axis(part, order, axis=1) for part in (leaves, scores))
    first = np.ones(leaves.shape, bool)
    first[:, 1:] = leaves[:, 1:] != leaves[:, :-1]
    totals = np.full_like(scores, -np.inf)
    totals[first] = combine.reduceat(scores.ravel(), np.flatnonzero(first))
    order = np.argsort(-totals, axis=1, kind="stable")
    return np.take_along_axis(leaves, order, axis=1), np.take_along_axis(totals, order, axis=1)


def edge_scores(scores: Array) -> Array:
    """Return a score for each edge of one node, given its scorers' scores."""
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores
