"""A linear classifier's weights and labels, scored exactly."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from . import _native
from .blocks import blocks
from .by_feature import round_by_feature, rounding_pays
from .cluster import over_partitions
from .ranking import LINKS, Best, Ranker, best_of, require_link, run_search
from .rows import (
    LANES,
    Array,
    Rows,
    as_panels,
    check_rows,
    is_sparse,
    pad,
    require_finite,
    to_dense,
    to_float32,
)

# scikit-learn's checks need float64. Past this size, speed matters more than the last digits.
MAX_FLOAT64_WEIGHTS = 2**16


class LinearHead(Ranker):
    """One row of weights a class: the scores of X are ``X @ weights.T + bias``.

    Parameters
    ----------
    weights : array of shape (n_classes, n_features)
        Kept as float32, or as float64 if given so and there are at most 65,536. Contiguous
        float32 is not copied, so do not change it afterwards.
    bias : array of shape (n_classes,), default zeros
    classes : labels of shape (n_classes,), default 0, 1, 2, ...
    link : "softmax", "ovr" (normalised sigmoids) or None (no probabilities)
    temperature : float
        Scores are divided by it before the link.

    Examples
    --------
    >>> head = LinearHead([[1, 0], [0, 1], [-1, -1]], classes=["east", "north", "back"])
    >>> head.predict([[0.2, 0.9]]).tolist()
    ['north']
    """

    weights: Array
    bias: Array

    def __init__(
        self,
        weights: Any,
        bias: Any = None,
        classes: Any = None,
        link: str | None = "softmax",
        *,
        temperature: float = 1.0,
    ) -> None:
        weights = check_rows(weights, name="weights")
        require_finite(weights, "weights")
        small = weights.shape[0] * weights.shape[1] <= MAX_FLOAT64_WEIGHTS
        dtype = np.float64 if small and weights.dtype == np.float64 else np.float32
        weights = np.ascontiguousarray(to_dense(weights, dtype))
        bias = np.zeros(len(weights)) if bias is None else np.asarray(bias, dtype=np.float64)
        require_finite(bias, "bias")
        labels = np.arange(len(weights)) if classes is None else as_labels(classes)
        self.__setstate__(
            {
                "weights": weights,
                "bias": bias.astype(dtype),
                "classes": labels,
                "link": link,
                "temperature": temperature,
            }
        )

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("weights", "bias", "classes", "link", "temperature")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Reads no weight, so a memory-mapped head stays on disk until it is used.
        self.weights, self.bias = state["weights"], state["bias"]
        self.classes, self.link = state["classes"], state["link"]
        self.temperature = float(state["temperature"])
        self.n_classes, self.n_features = self.weights.shape
        if self.n_classes < 2:
            raise ValueError("A head needs at least two classes, with one row of weights each.")
        for name, array in (("bias", self.bias), ("classes", self.classes)):
            if array.shape != (self.n_classes,):
                raise ValueError(
                    f"{name} has shape {array.shape}, but weights has {self.n_classes} rows: "
                    "weights must be (n_classes, n_features)."
                )
        if not self.weights.dtype == self.bias.dtype or self.bias.dtype.kind != "f":
            raise ValueError("weights and bias must have one floating-point type.")
        if not 0 < self.temperature < np.inf:
            raise ValueError(f"temperature must be positive, not {self.temperature}.")
        if self.link not in LINKS:
            raise ValueError(f"link must be one of {LINKS}, not {self.link!r}.")

    def __repr__(self) -> str:
        return f"<LinearHead: {self.n_classes:,} classes, {self.n_features:,} features>"

    @over_partitions
    def decision_function(self, X: Any) -> Array:
        """Return every class's exact score: (n, n_classes)."""
        X = check_rows(X, self.n_features)
        dtype = self.weights.dtype
        scores = np.empty((X.shape[0], self.n_classes), dtype)
        for rows in blocks(X.shape[0], self.n_classes if is_sparse(X) else self.n_features):
            block = X[rows]
            require_finite(block)
            block = block.astype(dtype, copy=False)
            if is_sparse(X):
                scores[rows] = (block @ self._by_feature)[:, : self.n_classes]
            else:
                np.matmul(block, self.weights.T, out=scores[rows])
        scores += self.bias
        return scores

    def _best(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        if self.weights.dtype == np.float64:
            return self._best_in_float64(X, k)
        native = self._sparse_native if is_sparse(X) else self._dense_native
        return run_search(native.top_k, X, k, n_jobs)

    def _best_in_float64(self, X: Rows, k: int) -> Best:
        indices, best = np.empty((X.shape[0], k), np.int32), np.empty((X.shape[0], k))
        for rows in blocks(X.shape[0], self.n_classes + self.n_features, 2**20):
            if is_sparse(X):
                scores = self.decision_function(X[rows])
            else:  # a dot product a score, because BLAS rounds a batch and a row differently
                require_finite(X[rows])
                block = np.ascontiguousarray(X[rows], dtype=np.float64)
                scores = np.vecdot(block[:, None], self.weights) + self.bias
            indices[rows], best[rows] = best_of(scores, k)
        return indices, best

    def _top_probabilities(self, X: Rows, best: Best, n_jobs: int | None) -> Array:
        require_link(self.link)
        indices, scores = best
        probabilities = np.empty_like(scores)
        for at in blocks(X.shape[0], self.n_classes):
            probabilities[at] = self._probabilities_of(
                (indices[at], scores[at]), self.decision_function(X[at])
            )
        return probabilities

    @cached_property
    def _by_feature(self) -> Array:
        """The weights transposed, built once: a sparse row reads them a feature at a time."""
        return pad(self.weights.T, LANES)

    @cached_property
    def _dense_native(self) -> _native.Head:
        return _native.Head(self.weights, self.bias)

    @cached_property
    def _sparse_native(self) -> _native.SparseHead | _native.RoundedHead:
        if rounding_pays(self.weights):
            return self._rounded()
        return _native.SparseHead(as_panels(self._by_feature), pad(self.bias, LANES, fill=-np.inf))

    def _rounded(self) -> _native.RoundedHead:
        return _native.RoundedHead(self.weights, self.bias, *round_by_feature(self.weights))

    def _narrowed_to(self, X: Rows) -> tuple[Self, Rows] | None:
        """Return the head and X without the features that X lacks, if that spares much set-up.

        Scores keep every digit.
        """
        if not (is_sparse(X) and rounding_pays(self.weights) and 0 < X.nnz < self.n_features / 4):
            return None
        used, places = np.unique(X.indices, return_inverse=True)
        head = self._with(self.weights.take(used, axis=1), self.bias, self.classes)
        head._sparse_native = head._rounded()
        return head, type(X)((X.data, places, X.indptr), (X.shape[0], len(used)))

    def _in_float32(self) -> Self:
        if self.weights.dtype == np.float32:
            return self
        return self._with(to_float32(self.weights), self.bias, self.classes)

    def _extended(self, weights: Any, bias: Any, classes: Any) -> Self:
        """Return a head with these classes after its own."""
        weights = to_dense(check_rows(weights, self.n_features, "weights"), self.weights.dtype)
        n_new, numbered = len(weights), self.classes.dtype.kind in "iu"
        if classes is None and not numbered:
            raise ValueError("Name the new classes with classes=.")
        classes = (
            self.classes.max() + 1 + np.arange(n_new) if classes is None else as_labels(classes)
        )
        if (classes.dtype.kind in "iuf") != (self.classes.dtype.kind in "iuf"):
            classes = classes.astype(object)  # or NumPy would turn the numbers into text
        if np.shape(
            bias := np.zeros(n_new) if bias is None else bias
        ) != classes.shape or classes.shape != (n_new,):
            raise ValueError(f"bias and classes need one value for each of the {n_new} new rows.")
        if len(set(classes.tolist()) - set(self.classes.tolist())) < n_new:
            raise ValueError("A new class has the label of another class.")
        labels = np.concatenate([self.classes, classes])
        return self._with(np.vstack([self.weights, weights]), np.append(self.bias, bias), labels)

    def _with(self, weights: Array, bias: Array, classes: Array) -> Self:
        return type(self)(weights, bias, classes, self.link, temperature=self.temperature)


def head_of_layer(
    weights: Any, bias: Any, classes: Any = None, link: str | None = "softmax"
) -> LinearHead:
    """A single row is a binary model's, positive for the second class."""
    if len(weights) == 1:  # normalised sigmoids of −s and s are the binary probabilities
        bias = None if bias is None else np.outer([-1, 1], bias).ravel()
        weights, link = np.vstack([-weights, weights]), link and "ovr"
    return LinearHead(weights, bias, classes, link)


def as_labels(labels: Any) -> Array:
    """Return labels as an array, of objects where NumPy's own types would alter one."""
    array = np.array(labels)
    if isinstance(labels, list | tuple) and array.ndim == 1 and array.tolist() != list(labels):
        return np.array(labels, dtype=object)
    return array
