"""What exact and compressed heads share: labels and probabilities from the best classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .blocks import BLOCK_VALUES, blocks, count_threads, map_threads, slices
from .cluster import over_partitions
from .rows import Array, NativeRows, Rows, check_count, check_rows, is_sparse, to_float32, to_native

Best: TypeAlias = tuple[Array, Array]  # class indices and scores, (n, k) each, best first
NativeSearch: TypeAlias = Callable[[NativeRows, Array, Array], Any]

LINKS = ("softmax", "ovr", None)
_MIN_THREAD_ROWS = 64
_SEARCH_ROWS = 1536


class Ranker(ABC):
    """A linear classifier that can name a row's best classes."""

    classes: Array
    link: str | None
    temperature: float
    n_classes: int
    n_features: int

    @over_partitions
    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """Return each row's best label: (n,). Ties go to the lowest class index."""
        indices, _ = self._best(check_rows(X, self.n_features), 1, n_jobs)
        return self.classes.take(indices.ravel())

    @over_partitions
    def top_k(
        self, X: Any, k: int = 5, probabilities: bool = False, n_jobs: int | None = None
    ) -> tuple[Array, Array]:
        """Return each row's k best labels and their scores, best first: (n, k) each.

        With `probabilities`, the scores are probabilities. k is clamped to the number of classes.
        """
        X = check_rows(X, self.n_features)
        indices, scores = self._best(X, min(check_count(k, "k"), self.n_classes), n_jobs)
        if probabilities:
            scores = self._top_probabilities(X, (indices, scores), n_jobs)
        return self.classes.take(indices), scores

    @abstractmethod
    def decision_function(self, X: Any) -> Array:
        """Return every class's exact score: (n, n_classes)."""

    @over_partitions
    def predict_proba(self, X: Any) -> Array:
        """Return every class's exact probability: (n, n_classes)."""
        require_link(self.link)
        scores = self.decision_function(X)
        for rows in blocks(len(scores), self.n_classes, 2**18):
            odds = self._to_odds(scores[rows])
            odds /= odds.sum(axis=1, keepdims=True)
        return scores

    def dot_products(self, X: Any) -> float:
        """Return the mean number of scorers that `predict` evaluates for a row of X.

        The number of classes over this is the paper's speed-up, S_te.
        """
        check_rows(X, self.n_features)
        return float(self.n_classes)

    def _to_odds(self, scores: Array) -> Array:
        """Overwrite scores with numbers proportional to their probabilities; the largest is 1."""
        if self.temperature != 1:
            scores /= self.temperature
        if self.link == "ovr":  # log of the sigmoid
            scores[:] = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
        scores -= scores.max(axis=1, keepdims=True)
        return np.exp(scores, out=scores)

    def _probabilities_of(self, best: Best, all_scores: Array) -> Array:
        """Return the probabilities of the best classes among all. Overwrites `all_scores`."""
        indices, scores = best
        np.put_along_axis(all_scores, indices, scores, axis=1)
        odds = self._to_odds(all_scores)
        return np.take_along_axis(odds, indices, axis=1) / odds.sum(axis=1, keepdims=True)

    @abstractmethod
    def _best(self, X: Rows, k: int, n_jobs: int | None) -> Best: ...

    @abstractmethod
    def _top_probabilities(self, X: Rows, best: Best, n_jobs: int | None) -> Array: ...


def run_search(search: NativeSearch, X: Rows, k: int, n_jobs: int | None) -> Best:
    """Run a native search over blocks of rows, so that memory is bounded and Ctrl-C is heard."""
    n_rows = X.shape[0]
    indices, scores = np.empty((n_rows, k), np.int32), np.empty((n_rows, k), np.float32)
    n_threads = 1 if n_jobs is None or n_jobs == 1 else count_threads(n_jobs)
    if n_rows <= _MIN_THREAD_ROWS:
        search(to_float32(X) if type(X) is np.ndarray else to_native(X), indices, scores)
        return indices, scores

    row_values = k + (X.nnz // n_rows if is_sparse(X) else X.shape[1])
    largest = max(1, min(_SEARCH_ROWS, BLOCK_VALUES // row_values))
    n_blocks = -(-n_rows // (largest * n_threads)) * n_threads  # an equal share for each thread
    size = max(-(-n_rows // n_blocks), min(largest, _MIN_THREAD_ROWS))
    map_threads(
        lambda rows: search(to_native(X, rows), indices[rows], scores[rows]),
        slices(n_rows, size),
        n_threads,
    )
    return indices, scores


def best_of(scores: Array, k: int) -> Best:
    """Return the k best of all scores. Ties go to the lowest index."""
    if k == 1:
        indices = scores.argmax(axis=1)[:, None]
    else:
        indices = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(scores, indices, axis=1)


def require_link(link: str | None) -> None:
    if link is None:
        raise ValueError("This head has no probabilities: its link is None.")
