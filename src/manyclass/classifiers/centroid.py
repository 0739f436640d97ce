"""The nearest centroid, for galleries of embeddings that keep changing."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from ..heads.compressed import CompressedHead, search_of, weights_of, with_edit
from ..heads.edits import Edit
from ..heads.linear import LinearHead
from ..heads.ranker import Ranker
from ..heads.report import Report
from ..heads.weights import MAX_FLOAT64_WEIGHTS, Weights
from ..runtime.labels import bearers, present
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, Rows, is_sparse, to_dense
from ..solvers.data import Examples
from ..tuning.compress import compress
from ..tuning.request import Request
from .base import check_choice
from .linear import WithHead

_MIN_SCREENED_WEIGHTS, _MIN_SCREENED_CLASSES = 2**17, 256
_STALE_SHARE = 1 / 4  # of the classes, changed since the screen was built
_SIMULATED_ROWS, _NOISE_LEVELS = 8000, (0.25, 4.0)
_SIMULATED = "The calibration rows were simulated from the centroids: a Guard checks real ones."


class CentroidClassifier(WithHead):
    """Gives a row the class whose examples' mean is nearest. One example a class is enough.

    Scores are cosines, or negative distances, so ``min_score=`` tells strangers apart. A large
    gallery is screened, on rows that are simulated from its centroids. Changes take effect at
    once, and the screen is built again whenever a quarter of the classes have changed.

    Parameters
    ----------
    metric : "cosine" or "euclidean"
        For cosine, examples are scaled to unit length before they are averaged.
    agreement : float in (0, 1], default 0.99
        With the exact nearest centroid, on the simulated rows. At 1.0 it holds for any row.
    random_state, n_jobs
        As for :func:`manyclass.compress`.

    Attributes
    ----------
    compressed_, report_, head_ : the search, its report and the exact head. For cosine, they
        take rows of unit length.

    Examples
    --------
    >>> gallery = CentroidClassifier().fit([[1, 0], [0, 1]], ["Ada", "Bo"])
    >>> gallery = gallery.partial_fit([[-1, -1]], ["Cy"])
    >>> gallery.predict([[-2, -3], [1, -1]], min_score=0.9, unknown="?").tolist()
    ['Cy', '?']
    """

    origin_: Any  # what distances are counted from, or None for cosines
    sizes_: Array
    n_changes_: int

    def __init__(
        self,
        metric: str = "cosine",
        *,
        agreement: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.agreement = agreement
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X, (n, n_features), and labels y, (n,)."""
        self._forget()
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add examples of old classes and of new ones, which go last in `classes_`.

        `classes` is never needed.
        """
        check_choice("metric", self.metric, ("cosine", "euclidean"))
        Request(self.agreement)
        present(classes, "classes")
        is_first = not self.__sklearn_is_fitted__()
        labels, examples = self._labelled(X, y, sample_weight, reset=is_first)
        if is_first:
            self._start(labels, examples.local())
        else:
            self._enrol(labels, examples.local(), keep_old=True)
        return self

    def add_classes(self, X: Any, y: Any, *, replace: bool = False) -> Self:
        """Add new classes. With `replace`, an old class in y forgets its earlier examples."""
        check_is_fitted(self)
        labels, examples = self._labelled(X, y, None, reset=False)
        self._enrol(labels, examples.local(), keep_old=False, replace=replace)
        return self

    def remove_classes(self, labels: Any) -> Self:
        """Forget these classes."""
        check_is_fitted(self)
        edit = Edit.removing(self.classes_, labels, fewest=1)
        self._apply(edit, self.sizes_, len(self.classes_) - len(edit.classes))
        return self

    @over_partitions
    def top_k(
        self,
        X: Any,
        k: int = 5,
        probabilities: bool = False,
        *,
        allowed: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> tuple[Array, Array]:
        """Return each row's k nearest labels and their scores: (n, k) each."""
        X = self._rows(X)
        if self.origin_ is not None and min_score is not None:
            least = np.asarray(min_score, float)
            min_score = (self._squares(X) + least * np.abs(least)) / 2
        labels, scores = self.compressed_.top_k(
            X, k, probabilities, self.n_jobs, allowed=allowed, min_score=min_score, unknown=unknown
        )
        return labels, self._as_scores(X, scores)

    @over_partitions
    def predict(
        self, X: Any, *, allowed: Any = None, min_score: Any = None, unknown: Any = None
    ) -> Array:
        """Return each row's nearest label: (n,)."""
        if min_score is None:
            return super().predict(X, allowed=allowed, unknown=unknown)
        return self.top_k(X, 1, allowed=allowed, min_score=min_score, unknown=unknown)[0][:, 0]

    @property
    def report_(self) -> Report:
        return self.compressed_.report

    def _start(self, labels: Array, examples: Examples) -> None:
        mean = examples.weight @ examples.X / examples.weight.sum()
        self.origin_ = None if self.metric == "cosine" else np.ravel(mean)
        sums, counts, labels = self._sums(labels, examples)
        weights, bias, self.sizes_ = self._scorers(sums, counts)
        is_precise = weights.size <= (1024 if examples.X.dtype == "f4" else MAX_FLOAT64_WEIGHTS)
        stored = Weights.of(weights.astype(float if is_precise else np.float32), bias)
        self._build(LinearHead(stored, None, labels, None))

    def _enrol(
        self, labels: Array, examples: Examples, keep_old: bool, replace: bool = True
    ) -> None:
        sums, counts, labels = self._sums(labels, examples)
        for row, old in enumerate(bearers(self.classes_, labels).values() if keep_old else ()):
            for index in old:
                shift = 0 if self.origin_ is None else self.origin_
                sums[row] += (weights_of(self.head_)[index] + shift) * self.sizes_[index]
                counts[row] += self.sizes_[index]
        weights, bias, sizes = self._scorers(sums, counts)
        edit = Edit.adding(self.classes_, self.n_features_in_, weights, bias, labels, replace)
        self._apply(edit, np.append(self.sizes_, sizes), len(labels))

    def _sums(self, labels: Array, examples: Examples) -> tuple[Array, Array, Array]:
        """Return the sum, the weight and the label of each class that has any weight."""
        X = self._scaled(examples.X if is_sparse(examples.X) else examples.X.astype(float))
        seen = (counts := examples.counts()) > 0
        return to_dense(examples.membership() @ X, float)[seen], counts[seen], labels[seen]

    def _scorers(self, sums: Array, counts: Array) -> tuple[Array, Array, Array]:
        """Return weights, biases, and what a centroid is multiplied by to give its sum again."""
        if self.origin_ is None:
            lengths = np.linalg.norm(sums, axis=1)
            return sums / np.where(lengths > 0, lengths, 1)[:, None], 0 * lengths, lengths
        # Counting from the origin spares float32 the digits that all centroids share.
        weights = sums / counts[:, None] - self.origin_
        return weights, -np.vecdot(weights, weights / 2 + self.origin_), counts

    def _apply(self, edit: Edit, sizes: Array, n_changes: int) -> None:
        fast, n_changes = with_edit(self.compressed_, edit), self.n_changes_ + n_changes
        if n_changes > _STALE_SHARE * fast.n_classes and _is_large(fast):
            self._build(fast.head)
        else:
            self._adopt(fast)
            self.n_changes_ = n_changes
        self.sizes_ = sizes[edit.source]

    def _build(self, head: LinearHead) -> None:
        rng, X = np.random.default_rng(self.random_state), None
        if _is_large(head):
            X = self._simulated_rows(weights_of(head), rng)
        fast = compress(head, X, agreement=self.agreement, random_state=rng, n_jobs=self.n_jobs)
        search, note = search_of(fast), "The gallery is too small for a screen to pay."
        if search.usual is not None:  # real rows cannot be said to drift from these
            search = replace(search, usual=replace(search.usual, distance=None, gap=None))
            note = _SIMULATED if search.plan.mode == "screen" else fast.report.note
        self._adopt(CompressedHead(fast.head, search, replace(fast.report, note=note)))
        self.n_changes_ = 0

    def _simulated_rows(self, weights: Weights, rng: np.random.Generator) -> Array:
        """From near copies of a centroid to strangers, by white noise or the classes' own."""
        n_rows = min(_SIMULATED_ROWS, 2**26 // weights.n_features)
        mean = weights.mean(axis=0, dtype=float)

        def some_classes() -> Array:
            return weights[rng.integers(weights.n_classes, size=n_rows)] - mean

        noise: Any = sum(some_classes() * rng.choice([-0.5, 0.5], (n_rows, 1)) for _ in range(4))
        noise[::3] = rng.normal(scale=noise.std(), size=noise[::3].shape)
        levels = np.geomspace(*_NOISE_LEVELS, n_rows)[:, None]
        X = mean + (some_classes() + levels * noise) / np.hypot(1, np.maximum(levels - 1, 0))
        return (self._scaled(X) if self.origin_ is None else X + self.origin_).astype(np.float32)

    def _rows(self, X: Any) -> Rows:
        return self._scaled(super()._rows(X))

    def _scaled(self, X: Rows) -> Rows:
        if self.origin_ is not None:
            return X
        if is_sparse(X):
            return normalize(scipy.sparse.csr_array(X, dtype=float))
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=float))
        if len(X) == 1 and X.dtype == np.float32 and 0 < (length := lengths.item()) < np.inf:
            return X * (1 / length)  # the same, without steps that outlast a lone row's search
        factors = 1 / np.where((lengths > 0) & (lengths < np.inf), lengths, 1)
        return X * factors[:, None].astype(np.float32 if X.dtype == np.float32 else float)

    def _squares(self, X: Rows) -> Array:
        """Of each row's distance from the origin."""
        if is_sparse(X):
            own = np.ravel(X.astype(float).power(2).sum(axis=1))
            return own - 2 * (X @ self.origin_) + self.origin_ @ self.origin_
        return np.vecdot(apart := X - self.origin_, apart)

    def _as_scores(self, X: Rows, linear: Array) -> Array:
        if self.origin_ is None:
            return linear
        return -np.sqrt(np.maximum(self._squares(X)[:, None] - 2 * linear, 0)).astype(linear.dtype)

    def _ranker(self) -> Ranker:
        return self.compressed_

    def _has_probabilities(self) -> bool:
        return False

    def _verify(self) -> None:
        super()._verify()
        origin = (self.n_features_in_,) if self.origin_ is None else self.origin_.shape
        if (*self.sizes_.shape, *origin) != (len(self.classes_), self.n_features_in_):
            raise ValueError("The sizes or the origin do not match their gallery.")


def _is_large(head: Ranker) -> bool:
    n_weights = head.n_classes * head.n_features
    return head.n_classes >= _MIN_SCREENED_CLASSES and n_weights >= _MIN_SCREENED_WEIGHTS
