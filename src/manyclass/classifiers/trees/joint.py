"""Train all of a tree's nodes together (Bengio, Weston and Grangier, 2010, relaxation 2).

A row's loss is its worst margin: max(0, 1 + a sibling's score − the true edge's) over its path.
"""

import numpy as np

from ...runtime.rows import Array, Rows
from ...solvers import lbfgs
from ...solvers.data import Examples
from ...solvers.least_squares import to_class_targets
from ...solvers.problems import Objective
from ...solvers.scorers import Scorers
from ..affinity import eigenmap
from .tree import Tree, edge_scores

_SMOOTHING = 0.2  # of the maximum, for L-BFGS


def embedding(
    examples: Examples, affinity: Rows, width: int, C: float, rng: np.random.Generator
) -> Scorers:
    """Learn a point for each label, with confused ones close, and then a map from rows to those.

    These are the paper's two convex problems. The second is solved by least squares.
    """
    labels = eigenmap(affinity, width, rng)
    labels /= np.linalg.norm(labels, axis=1, keepdims=True).clip(1e-12)
    scorers = to_class_targets(examples, labels, C).astype(np.float32)
    return Scorers(np.ascontiguousarray(scorers[:, :-1]), scorers[:, -1].copy())


class TreeLoss:
    """The objective of all nodes' scorers, taken as one flat vector."""

    def __init__(self, tree: Tree, examples: Examples, C: float) -> None:
        self.X = np.pad(examples.X, [(0, 0), (0, 1)], constant_values=1)
        self.cost = C * examples.weight
        self.nodes = [
            (tree.node_scorers(node), rows, leads.argmax(axis=1))
            for node, rows, leads in tree.paths(examples.y)
        ]

    def value(self, flat: Array) -> float:
        return float(np.vdot(flat, flat) / 2 + self.cost @ self._violations(flat)[1])

    def smoothed(self, flat: Array) -> tuple[Array, Array]:
        violations, worst = self._violations(flat)
        totals = np.exp(-worst / _SMOOTHING)
        for (_, rows, _), odds in zip(self.nodes, violations, strict=True):
            np.exp(np.maximum((odds - worst[rows, None]) / _SMOOTHING, -50), out=odds)
            totals[rows] += odds.sum(axis=1)
        gradient = flat.reshape(-1, self.X.shape[1]).copy()
        for (span, rows, true), odds in zip(self.nodes, violations, strict=True):
            odds *= (self.cost / totals)[rows, None]
            odds[np.arange(len(rows)), true] = -odds.sum(axis=1)
            gradient[span] += (np.diff(odds) / 2 if odds.shape[1] == 2 else odds).T @ self.X[rows]
        value = np.vdot(flat, flat) / 2 + self.cost @ (worst + _SMOOTHING * np.log(totals))
        return np.array([value]), gradient.reshape(1, -1)

    def _violations(self, flat: Array) -> tuple[list[Array], Array]:
        scorers, violations, worst = flat.reshape(-1, self.X.shape[1]), [], np.zeros(len(self.X))
        for span, rows, true in self.nodes:
            scores, on_path = (
                edge_scores(self.X[rows] @ scorers[span].T),
                (np.arange(len(rows)), true),
            )
            scores += 1 - scores[on_path][:, None]
            scores[on_path] = -np.inf
            worst[rows] = np.maximum(worst[rows], scores.max(axis=1))
            violations.append(scores)
        return violations, worst


def train_jointly(tree: Tree, start: Scorers, examples: Examples, objective: Objective) -> Scorers:
    loss = TreeLoss(tree, examples, objective.C)
    first = np.column_stack([start.weights, start.bias]).astype(np.float32).reshape(1, -1)
    # A node's curvature grows with its rows.
    sizes = np.concatenate(
        [[len(rows)] * (span.stop - span.start) for span, rows, _ in loss.nodes[::-1]]
    )
    steps = (1 / (1 + objective.C * sizes / 256)).astype(np.float32).repeat(loss.X.shape[1])
    last, _, n_iter = lbfgs.minimise(
        loss.smoothed, first.copy(), lambda g: g * steps, objective.tol, objective.max_iter
    )
    best = min(last, first, key=loss.value).reshape(len(start), -1)
    return Scorers(np.ascontiguousarray(best[:, :-1]), best[:, -1].copy(), n_iter)
