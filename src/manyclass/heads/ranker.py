"""What exact and compressed heads share: labels and probabilities from the best classes."""

from typing import Any, Protocol

from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, Rows, check_count, check_rows
from .best import Best
from .links import LINKS, Link


class Searcher(Protocol):
    """A head without its labels: it knows classes by index, and takes rows that were checked."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def scores(self, X: Rows) -> Array: ...
    def best(self, X: Rows, k: int, n_jobs: int | None = None) -> Best: ...
    def winners(self, X: Rows, n_jobs: int | None) -> Array: ...
    def most_probable(self, X: Rows, k: int, link: Link, n_jobs: int | None) -> Best: ...
    def dot_products(self, X: Rows, k: int) -> float: ...


class Ranker:
    """A classifier that can name a row's best classes."""

    def __init__(
        self, search: Searcher, classes: Array, link: str | None, temperature: float
    ) -> None:
        self._search, self.classes = search, classes
        self.link, self.temperature = link, float(temperature)
        self.n_classes, self.n_features = search.shape
        if self.n_classes < 2:
            raise ValueError("A head needs at least two classes, with one row of weights each.")
        if classes.shape != (self.n_classes,):
            raise ValueError(
                f"classes has shape {classes.shape}, but weights has {self.n_classes} rows: "
                "weights must be (n_classes, n_features)."
            )
        if not 0 < self.temperature < float("inf"):
            raise ValueError(f"temperature must be positive, not {self.temperature}.")
        if link not in LINKS:
            raise ValueError(f"link must be one of {LINKS}, not {link!r}.")

    @over_partitions
    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """Return each row's best label: (n,). Ties go to the lowest class index."""
        return self.classes.take(self._search.winners(check_rows(X, self.n_features), n_jobs))

    @over_partitions
    def top_k(
        self, X: Any, k: int = 5, probabilities: bool = False, n_jobs: int | None = None
    ) -> tuple[Array, Array]:
        """Return each row's k best labels and their scores, best first: (n, k) each.

        With `probabilities`, the scores are probabilities. k is clamped to the number of classes.
        """
        X, k = check_rows(X, self.n_features), min(check_count(k, "k"), self.n_classes)
        if probabilities:
            link = Link(self.link, self.temperature)
            indices, scores = self._search.most_probable(X, k, link, n_jobs)
        else:
            indices, scores = self._search.best(X, k, n_jobs)
        return self.classes.take(indices), scores

    @over_partitions
    def decision_function(self, X: Any) -> Array:
        """Return every class's exact score: (n, n_classes)."""
        return self._search.scores(check_rows(X, self.n_features))

    @over_partitions
    def predict_proba(self, X: Any) -> Array:
        """Return every class's exact probability: (n, n_classes)."""
        return Link(self.link, self.temperature).of_all(self.decision_function(X))

    def dot_products(self, X: Any) -> float:
        """Return the mean number of scorers that `predict` evaluates for a row of X.

        With a screen, those are the pseudo-classifiers and the classes verified. The number of
        classes over this is the paper's speed-up, S_te.
        """
        return self._search.dot_products(check_rows(X, self.n_features), 1)
