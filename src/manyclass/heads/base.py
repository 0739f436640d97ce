"""What exact and compressed heads share: labels and probabilities from the best classes."""

from functools import cached_property, lru_cache
from typing import Any, Protocol, TypeGuard

import numpy as np

from ..index.best import Best
from ..index.filtered import best_among
from ..index.index import Index
from ..index.links import LINKS, Calibration, Link
from ..index.sampling import Lottery
from ..index.selector import Selector
from ..runtime.labels import type_for_both
from ..runtime.names import Names, by_name
from ..runtime.partitions import is_dask, over_partitions
from ..runtime.rows import Array, Rows, check_count, check_rows, read_only
from ..runtime.services import Stored
from .filters import Filters

FIXED = {
    *("weights", "bias", "classes", "link", "temperature", "n_classes", "n_features"),
    *("head", "report"),
}
_link = lru_cache(64)(Link)  # since a search takes only microseconds
_LARGEST = float(np.finfo(np.float32).max)


class Searchable(Protocol):
    """A head without its labels: it knows classes by index, and takes rows that were checked."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def n_competing(self) -> int: ...
    def scores(self, X: Rows) -> Array: ...
    def best(self, X: Rows, k: int, n_jobs: int | None = None) -> Best: ...
    def winners(self, X: Rows, n_jobs: int | None) -> Array: ...
    def most_probable(self, X: Rows, k: int, link: Link, n_jobs: int | None) -> Best: ...
    def dot_products(self, X: Rows, k: int) -> float: ...


class Head(Stored):
    """An index with labels: a classifier that can name a row's best classes."""

    classes: Array
    link: str | None
    temperature: float
    n_classes: int
    n_features: int
    _names: Names = None  # of the features
    _calibration: Calibration | None = None

    def __init__(
        self, index: Searchable, classes: Array, link: str | None, temperature: float
    ) -> None:
        self._index = index
        vars(self).update(classes=read_only(classes), link=link, temperature=float(temperature))
        vars(self).update(n_classes=index.shape[0], n_features=index.shape[1])
        if classes.shape != (self.n_classes,):
            raise ValueError(
                f"classes has shape {classes.shape}, but weights has {self.n_classes} rows: "
                "weights must be (n_classes, n_features)."
            )
        if not 0 < self.temperature < float("inf"):
            raise ValueError(f"temperature must be positive, not {self.temperature}.")
        if link not in LINKS:
            raise ValueError(f"link must be one of {LINKS}, not {link!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        """Screens and reports are made for one head, and would go stale if it changed."""
        if name in FIXED:
            raise AttributeError(f"A head never changes, so {name} cannot be set: make a new one.")
        super().__setattr__(name, value)

    @over_partitions
    def predict(
        self,
        X: Any,
        n_jobs: int | None = None,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> Array:
        """Return each row's best label: (n,). Ties go to the lowest class index.

        `allowed`, `exclude`, `min_score` and `unknown` are as for `top_k`.
        """
        if allowed is None and exclude is None and min_score is None:
            return self.classes.take(self._index.winners(self._rows(X), n_jobs))
        best = self.top_k(
            X,
            1,
            False,
            n_jobs,
            allowed=allowed,
            exclude=exclude,
            min_score=min_score,
            unknown=unknown,
        )
        return best[0].ravel()

    @over_partitions
    def top_k(
        self,
        X: Any,
        k: int = 5,
        probabilities: bool = False,
        n_jobs: int | None = None,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> tuple[Array, Array]:
        """Return each row's k best labels and their scores, best first: (n, k) each.

        Parameters
        ----------
        k : int
            It is clamped to the number of classes, and to the most labels that `allowed` names.
        probabilities : bool
            Whether the scores, and `min_score`, are probabilities.
        allowed : optional
            Only these classes compete, and probabilities are shared among them. It may be labels, a
            collection of labels for each row, a mask with a bool for each class, or a sparse matrix
            of (rows, classes). Masks and columns are in the order of `classes`.
        exclude : optional
            These classes do not compete. It takes the same forms.
        min_score : float, or one for each row, optional
            A class below it is left out.
        unknown : a label
            Stands in each place that no class fills, with a score of −∞ or a probability of 0.
        """
        X, k = self._rows(X), min(check_count(k, "k"), self._index.n_competing)
        link = link_of(self) if probabilities else None
        least = None if min_score is None else for_each_row(min_score, X.shape[0])
        if is_filtered := allowed is not None or exclude is not None:
            index, selector, longest = selection(self, allowed, exclude, X.shape[0])
            indices, scores = best_among(index, X, min(k, longest), selector, link, least, n_jobs)
        elif link is not None:
            indices, scores = self._index.most_probable(X, k, link, n_jobs)
        elif least is not None and isinstance(self._index, Index):
            indices, scores = self._index.near_best(X, k, k, least, 0 * least, n_jobs)
        else:
            indices, scores = self._index.best(X, k, n_jobs)

        if least is None and not is_filtered:
            return self.classes.take(indices), scores
        return labelled(self.classes, (indices, scores), least, unknown, 0 if link else -np.inf)

    def sample(
        self,
        X: Any,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> Array:
        """Draw a label for each row from its probabilities: (n,).

        Parameters
        ----------
        temperature : float
            Probabilities are raised to one over it. At 0 the best class is always drawn.
        top_k : int, optional
            Only this many best classes take part.
        top_p : float in (0, 1], optional
            Of those, only the fewest that hold this share of their probability, and any that tie.
        random_state : int, generator or None
            With the same seed, a compressed head draws what the exact one does, unless it misses.
        """
        if not isinstance(self._index, Index):
            raise ValueError("sample needs a linear model.")
        if is_dask(X):  # each block would start from the same seed
            raise ValueError("sample takes rows in memory: compute the Dask array first.")
        lottery = Lottery(link_of(self), temperature, top_k, top_p)
        return self.classes.take(lottery.draw(self._index, self._rows(X), random_state, n_jobs))

    def _rows(self, X: Any) -> Rows:
        return check_rows(X if self._names is None else by_name(X, self._names), self.n_features)

    @cached_property
    def _filters(self) -> tuple[Index, Filters]:
        if not isinstance(self._index, Index):
            raise ValueError("allowed and exclude need a linear model.")
        return self._index, Filters(self.classes, self._index.weights.bias)

    @over_partitions
    def decision_function(self, X: Any) -> Array:
        """Return every class's exact score: (n, n_classes)."""
        return self._index.scores(self._rows(X))

    @over_partitions
    def predict_proba(self, X: Any) -> Array:
        """Return every class's exact probability: (n, n_classes)."""
        return link_of(self).of_all(self.decision_function(X))

    def dot_products(self, X: Any) -> float:
        """Return the mean number of scorers that `predict` evaluates for a row of X.

        With a screen, those are the pseudo-classifiers and the classes verified. The number of
        classes over this is the paper's speed-up, S_te.
        """
        return self._index.dot_products(self._rows(X), 1)


def is_head(model: Any) -> TypeGuard[Head]:
    """As against an estimator, which has `classes_`."""
    return isinstance(model, Head)


def link_of(head: Head) -> Link:
    return _link(head.link, head.temperature, head._calibration)


def calibration_of(head: Head) -> Calibration | None:
    return head._calibration


def names_of(head: Head) -> Names:
    return head._names


def scored_probabilities(
    head: Head,
    X: Any,
    k: int,
    n_jobs: int | None,
    allowed: Any = None,
    exclude: Any = None,
    unknown: Any = None,
) -> tuple[Array, Array, Array]:
    """Return a linear head's best labels, their scores and their probabilities, from one search."""
    index, X, link = head._index, head._rows(X), link_of(head)
    assert isinstance(index, Index)
    k = min(k, index.n_competing)
    if allowed is None and exclude is None:
        indices, scores, probabilities = index.scored_probabilities(X, k, link, n_jobs)
        return head.classes.take(indices), scores, probabilities
    _, selector, longest = selection(head, allowed, exclude, X.shape[0])
    best = best_among(index, X, min(k, longest), selector, link, None, n_jobs)
    labels, probabilities = labelled(head.classes, best, None, unknown, 0)
    return labels, index.scores_of(X, best[0], n_jobs), probabilities


def selection(head: Head, allowed: Any, exclude: Any, n_rows: int) -> tuple[Index, Selector, int]:
    """Return the index to search, the classes that compete, and the longest list of them."""
    index, filters = head._filters
    return index, *filters.selector(allowed, exclude, n_rows)


def labelled(
    classes: Array, best: Best, least: Array | None, unknown: Any, lowest: float = -np.inf
) -> tuple[Array, Array]:
    """Return labels and scores, with `unknown` for class −1 and below each row's least score."""
    indices, scores = best
    labels, lacking = classes.take(indices), indices < 0
    if least is not None:
        lacking |= scores < least.astype(scores.dtype)[:, None]
    elif not np.count_nonzero(lacking):
        return labels, scores
    elif unknown is None and lacking[:, 0].any():
        raise ValueError("The filter leaves a row with no class: give unknown= to stand for one.")
    labels = labels.astype(type_for_both(classes, unknown))
    labels[lacking], scores[lacking] = unknown, lowest
    return labels, scores


def for_each_row(min_score: Any, n_rows: int) -> Array:
    if type(min_score) is float and abs(min_score) <= _LARGEST:
        return np.full(n_rows, min_score)  # at once, since a search takes only microseconds
    least = np.asarray(min_score)
    if least.dtype.kind not in "fiu" or least.shape not in ((), (n_rows,)) or np.isnan(least).any():
        raise ValueError(f"min_score must be a number, or one for each row, not {min_score!r}.")
    return np.full(n_rows, least.astype(float).clip(-_LARGEST, _LARGEST))
