"""The label tree estimator."""

import math
from dataclasses import KW_ONLY, field
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ...confidence.calibrator import MIN_HELD_OUT
from ...confidence.temperature import DEFAULT_TEMPERATURE
from ...index.best import Best, best_of
from ...runtime.rows import Array, Rows, check_count, values_a_row
from ...runtime.threads import blas_threads
from ...solvers.data import Examples
from ...solvers.held_out import spare_held_out
from ...solvers.problems import Objective
from ...solvers.scorers import Scorers
from ..affinity import confusion, nearness
from ..base import check_choice, with_parameters
from ..learner import Learner
from ..rule import RuleClassifier
from . import joint, splits
from .grow import ByConfusion, Divide, by_hierarchy, grow, read_hierarchy

METHODS = ("spectral", "embedding", "fast_balanced", "probabilistic", "relaxed")
# How many leaves a class may have, on average.
_OVERLAP = {"fast_balanced": 2.0, "probabilistic": 2.0, "relaxed": 4.0}


@with_parameters
class LabelTreeClassifier(RuleClassifier):
    """A tree T(m, n) over the classes, with m children a node and n levels.

    A class scores the log-probability of its path. Classes that the search did not reach score
    below all that it did.

    Parameters
    ----------
    method : "spectral", "embedding", "fast_balanced", "probabilistic" or "relaxed"
        How nodes are trained (docs/methods.md). Only "probabilistic" has `predict_proba`.
        "relaxed" is binary, so it takes log₂ m levels for each but the last.
    branching, depth : int, optional
        m and n. One is set from the other so that mⁿ covers the classes; by default n is 2. The
        last level has an edge for every class left. ``branching=2`` gives a balanced binary tree.
    beam : int
        The number of paths followed; 1 is greedy. It may be changed after fitting.
    hierarchy : nested lists of labels, optional
        The tree's shape, such as ``[["cat", "dog"], ["car", "bus"]]``. A dict stands for the list
        of its values. It suits the methods "spectral", "embedding" and "probabilistic".
    n_components : int
        The most dimensions of the "embedding" method.
    loss, C, estimator, class_weight, tol, max_iter, random_state, n_jobs
        As for :class:`OneVsAllClassifier`. "embedding" and "probabilistic" have their own loss.

    Examples
    --------
    >>> X, y = [[0, 3], [1, 3], [3, 0], [3, -1]], ["cat", "dog", "car", "bus"]
    >>> model = LabelTreeClassifier(hierarchy=[["cat", "dog"], ["car", "bus"]], C=10).fit(X, y)
    >>> model.predict([[3, -2]]).tolist(), model.dot_products(X)
    (['bus'], 2.0)
    """

    method: str = "spectral"
    branching: int | None = None
    depth: int | None = None
    beam: int = 1
    hierarchy: Any = None
    _: KW_ONLY
    n_components: int = 128
    loss: str = "squared_hinge"
    C: float = 1.0
    estimator: Any = None
    class_weight: Any = None
    tol: float = Objective.tol
    max_iter: int = Objective.max_iter
    random_state: Any = 0
    n_jobs: int | None = None
    embedding_: Scorers | None = field(init=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        self._fit(X, y, sample_weight, None)
        if self._has_probabilities():
            examples = self._labelled(X, y, sample_weight, reset=False)[1].local()
            held_out = spare_held_out(examples, np.random.default_rng(self.random_state))
            if len(held_out) >= MIN_HELD_OUT:
                early = clone(self).set_params(class_weight=None, tol=max(self.tol, 0.05))
                early._fit(
                    examples.X, self.classes_[examples.y], examples.without(held_out).weight, None
                )
                self._calibrate(early.predict_proba(examples.X[held_out]), examples.take(held_out))
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, affinity: Rows | None) -> Self:
        learner = self._check_parameters()
        examples = self._weighted(X, y, sample_weight).local()
        rng = np.random.default_rng(learner.objective.seed)
        with blas_threads(self.n_jobs):
            if self.method == "fast_balanced":  # its point is to need no flat classifier
                affinity = nearness(examples, self.n_jobs)
            elif affinity is None and (self.hierarchy is None or self.method == "embedding"):
                affinity = confusion(examples, rng, self.n_jobs)
            divide, root, overlap = self._shape(examples, affinity, rng)
            self.embedding_ = None
            if self.method == "embedding":
                self.embedding_ = joint.embedding(
                    examples, affinity, self.n_components, self.C, rng
                )
                examples = examples.on(self._embedded(examples.X))
            temperature = 1.0 if self.method == "probabilistic" else DEFAULT_TEMPERATURE
            train = partial(self._train_node, learner, overlap)
            self.tree_, scorers = grow(examples, divide, root, train, temperature)
            if self.method == "embedding" and isinstance(scorers, Scorers):
                scorers = joint.train_jointly(self.tree_, scorers, examples, learner.objective)
        self.scorers_ = scorers
        return self

    def dot_products(self, X: Any) -> float:
        """Return the mean number of scorers that `predict` evaluates for a row of X.

        One in an embedding counts by its length over a row's, which is a sparse row's non-zeros.
        """
        costs = self._by_block(lambda block: self._search(block, 1)[1], X := self._rows(X), 1)
        on_path = float(np.concatenate(costs).mean())
        if self.embedding_ is None:
            return on_path
        return len(self.embedding_) * (1 + on_path / max(values_a_row(X), 1))

    def _check_parameters(self) -> Learner:
        check_choice("method", self.method, METHODS)
        for name, minimum in (("branching", 2), ("depth", 1), ("beam", 1), ("n_components", 1)):
            if getattr(self, name) is not None or name in ("beam", "n_components"):
                check_count(getattr(self, name), name, minimum)
        if self.estimator is not None and self.method in ("embedding", "probabilistic"):
            raise ValueError(f"The {self.method} method has no binary problems for an estimator.")
        if self.hierarchy is not None and self.method in ("fast_balanced", "relaxed"):
            raise ValueError(f"The {self.method} method learns its own hierarchy.")
        return Learner.of(self)

    def _verify(self) -> None:
        tree = self.tree_
        last_class = ~tree.targets.min()
        if tree.scorer_counts.sum() != len(self.scorers_) or last_class >= len(self.classes_):
            raise ValueError("The tree does not match its estimator.")
        super()._verify()

    def _shape(
        self, examples: Examples, affinity: Rows | None, rng: np.random.Generator
    ) -> tuple[Divide, Any, float]:
        """Return how nodes are divided, the root's place, and the overlap allowed at a node."""
        if self.hierarchy is not None:
            return by_hierarchy, read_hierarchy(self.hierarchy, self.classes_), 1.0
        branching, depth = tree_shape(examples.n_classes, self.branching, self.depth)
        if self.method == "relaxed":
            branching, depth = 2, 1 + round((depth - 1) * math.log2(branching))
        overlap = min(_OVERLAP.get(self.method, 1.0) ** (1 / max(1, depth - 1)), 0.7 * branching)
        return ByConfusion(affinity, branching, rng), depth, overlap

    def _train_node(
        self, learner: Learner, overlap: float, examples: Examples, branches: Array
    ) -> splits.Split:
        if self.method == "probabilistic":
            return splits.probabilistic(examples, branches, learner, overlap)
        if overlap == 1 or branches.max() + 1 == len(branches):
            return splits.independent(examples, branches, learner)
        split = splits.relaxed if self.method == "relaxed" else splits.fast_balanced
        return split(examples, branches, learner, overlap)

    def _embedded(self, X: Rows) -> Rows:
        if self.embedding_ is None:
            return X
        whole = np.zeros((X.shape[0], 1), np.int32)
        return self.embedding_.spans(X, whole, whole + len(self.embedding_))[:, 0]

    def _search(self, X: Rows, k: int) -> tuple[Best, Array]:
        return self.tree_.search(
            self.scorers_, self._embedded(X), check_count(self.beam, "beam"), k
        )

    def _row_values(self) -> int:
        return 4 * self.beam * int(self.tree_.degrees.max())

    def _has_probabilities(self) -> bool:
        return self.method == "probabilistic"

    def _best(self, X: Rows, k: int) -> Best:
        (classes, scores), _ = self._search(X, k if k == 1 else len(self.classes_))
        if classes.shape[1] >= k and classes[:, k - 1].min() >= 0:
            return classes[:, :k], scores[:, :k]
        return best_of(self._scores(X), k)

    def _scores(self, X: Rows) -> Array:
        n_classes = len(self.classes_)
        (classes, reached), _ = self._search(X, n_classes)
        found = classes >= 0
        lowest = np.where(found, reached, 0).min(axis=1, keepdims=True)
        scores = np.repeat(np.nextafter(lowest - 1, np.float32(-np.inf)), n_classes, axis=1)
        scores[np.nonzero(found)[0], classes[found]] = reached[found]
        return scores

    def _probabilities(self, X: Rows) -> Array:
        """The classes that were not reached share what is left, and none outranks the answer."""
        n_classes = len(self.classes_)
        (classes, reached), _ = self._search(X, n_classes)
        found, odds = classes >= 0, np.exp(reached.astype(float))
        left = (1 - odds.sum(axis=1)).clip(0) / (n_classes - found.sum(axis=1)).clip(1)
        probabilities = np.repeat(np.minimum(left, odds[:, 0] / 2)[:, None], n_classes, axis=1)
        probabilities[np.nonzero(found)[0], classes[found]] = odds[found]
        return probabilities / probabilities.sum(axis=1, keepdims=True)


def tree_shape(n_classes: int, branching: int | None, depth: int | None) -> tuple[int, int]:
    """Fill in m or n, so that mⁿ is at least the number of classes."""
    if branching is None:
        depth = depth or 2
        branching = max(2, math.ceil(n_classes ** (1 / depth) - 1e-9))
    return branching, depth or max(1, math.ceil(math.log(n_classes, branching) - 1e-9))
