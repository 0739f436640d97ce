"""Estimators that end in one linear layer."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..heads.compressed import CompressedHead, named
from ..heads.edits import Edit
from ..heads.linear import LinearHead
from ..heads.ranker import Ranker
from ..heads.weights import MAX_FLOAT64_WEIGHTS
from ..runtime.labels import as_labels, bearers, label_list
from ..runtime.names import as_names
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, Rows, is_sparse, stack_rows
from ..runtime.threads import count_threads
from ..solvers.data import Examples
from ..solvers.new_classes import scorers_for
from ..solvers.scorers import Scorers
from .base import Classifier


class WithHead(Classifier):
    """An estimator that ends in one linear layer, `head_`."""

    head_: LinearHead
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "head_")

    @property
    def coef_(self) -> Array:
        """Shape (n_classes, n_features), or (1, n_features) for two classes."""
        return self._as_scikit_learn(self.head_.weights)

    @property
    def intercept_(self) -> Array:
        """Shape (n_classes,), or (1,) for two classes."""
        return self._as_scikit_learn(self.head_.bias)

    @over_partitions
    def predict(
        self, X: Any, *, allowed: Any = None, min_score: Any = None, unknown: Any = None
    ) -> Array:
        """Return each row's best label: (n,). The other arguments are the head's."""
        X = self._rows(X)
        return self._ranker().predict(
            X, self.n_jobs, allowed=allowed, min_score=min_score, unknown=unknown
        )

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
        """Return each row's k best labels and their scores or probabilities: (n, k) each."""
        X = self._rows(X)
        return self._ranker().top_k(
            X, k, probabilities, self.n_jobs, allowed=allowed, min_score=min_score, unknown=unknown
        )

    @over_partitions
    def decision_function(self, X: Any) -> Array:
        """Return exact scores: (n, n_classes), or (n,) for two classes."""
        X = self._rows(X)
        scores = self._as_scikit_learn(self._as_scores(X, self._exact().decision_function(X)).T).T
        return scores[:, 0] if self._is_binary() else scores

    @available_if(lambda self: self._has_probabilities())
    @over_partitions
    def predict_proba(self, X: Any) -> Array:
        """Return exact probabilities: (n, n_classes)."""
        X = self._rows(X)
        return self._exact().predict_proba(X)

    @available_if(lambda self: self._has_probabilities())
    def sample(
        self,
        X: Any,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        random_state: Any = None,
    ) -> Array:
        """Draw a label for each row from its probabilities: (n,). The arguments are the head's."""
        X = self._rows(X)
        return self._ranker().sample(
            X,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            random_state=random_state,
            n_jobs=self.n_jobs,
        )

    def dot_products(self, X: Any) -> float:
        """Return the mean number of scorers that `predict` evaluates for a row of X."""
        X = self._rows(X)
        return self._ranker().dot_products(X)

    def rename_classes(self, names: Mapping[Any, Any]) -> Self:
        """Give classes other labels, as {old: new}."""
        self._adopt(self._editable().rename_classes(names))
        return self

    def _editable(self) -> LinearHead | CompressedHead:
        check_is_fitted(self)
        if not isinstance(head := self._ranker(), LinearHead | CompressedHead):
            raise ValueError("Only a linear model's classes can be changed.")
        return head

    def _adopt(self, head: LinearHead | CompressedHead) -> None:
        head = named(head, as_names(getattr(self, "feature_names_in_", None)))
        if isinstance(head, CompressedHead):
            self.compressed_, head = head, head.head
        self.head_, self.classes_ = head, head.classes

    def _as_scores(self, X: Rows, linear: Array) -> Array:
        return linear

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "head_" in state:  # older heads lack the features' names
            self._adopt(self._editable())

    def _verify(self) -> None:
        count_threads(self.n_jobs, 1)
        shape = (len(self.classes_), self.n_features_in_)
        for head in (self._exact(), self._ranker()):
            if not isinstance(head, Ranker) or (head.n_classes, head.n_features) != shape:
                raise ValueError("The head does not match its estimator.")
        self._adopt(self._editable())

    def _has_probabilities(self) -> bool:
        return not hasattr(self, "head_") or self.head_.link is not None

    def _exact(self) -> Ranker:
        return self.head_

    def _ranker(self) -> Ranker:
        return self._exact()

    def _is_binary(self) -> bool:
        return len(self.classes_) == 2 and self._exact().link != "sigmoid"

    def _as_scikit_learn(self, by_class: Array) -> Array:
        """Two classes get one row, which is positive for the second."""
        if not self._is_binary():
            return by_class
        return (by_class[1:] - by_class[:1]) * self._binary_scale()

    def _binary_scale(self) -> float:
        return 1.0  # a softmax's log-odds are the difference


class LinearClassifier(WithHead):
    """One whose layer was trained, and whose new classes get scorers on the same scale."""

    class_means_: Rows

    def add_classes(
        self,
        X: Any = None,
        y: Any = None,
        *,
        weights: Any = None,
        bias: Any = None,
        classes: Any = None,
        replace: bool = False,
        calibration: Any = None,
        groups: Any = None,
    ) -> Self:
        """Append classes to `classes_`. The old classes' scores stay as they are.

        Give a few examples, X and y, or the new classes' `weights`, `bias` and `classes`. Rows of
        old classes among the examples help as negatives; with `replace`, those classes are learned
        anew instead. A compressed model is certified afresh on `calibration` rows, with any
        `groups`; without them its report says what is still promised.
        """
        head, means = self._editable(), None
        if (weights is None) == (X is None):
            raise ValueError("Give either examples, X and y, or weights.")
        if X is not None:
            if not hasattr(self, "class_means_"):
                raise ValueError("This model was saved without its classes' means: give weights.")
            labels, examples = self._labelled(X, y, None, reset=False)
            new = np.array([replace or not old for old in bearers(self.classes_, labels).values()])
            if not new.any():
                raise ValueError("y has no new class. To learn old ones anew, pass replace=True.")
            y, classes = (np.cumsum(new) * new)[examples.y], labels[new]
            examples = Examples(examples.local().X, y, np.ones(len(y)), new.sum() + 1)
            weights, bias = self._scorers_for(examples, self._means_without(classes))
            means = examples.means()[1:].astype(np.float32)
        rows = {"calibration": calibration, "groups": groups}
        options = rows if isinstance(head, CompressedHead) else {}
        head = head.add_classes(weights, bias, classes, replace=replace, **options)
        if means is not None and self.class_means_.shape[0] == len(self.classes_):
            edit = Edit.adding(self.classes_, self.n_features_in_, weights, bias, classes, replace)
            self.class_means_ = stack_rows([self.class_means_, means])[edit.source]
        elif means is not None:
            self.class_means_ = stack_rows([self.class_means_, means])
        self._adopt(head)
        self.edited_ = True
        return self

    def remove_classes(self, labels: Any) -> Self:
        """Take classes out of `classes_`. The other classes' scores stay as they are."""
        labels = label_list(labels)
        head = self._editable().remove_classes(labels)
        if hasattr(self, "class_means_"):
            self.class_means_ = self._means_without(as_labels(labels))
        self._adopt(head)
        self.edited_ = True
        return self

    def _means_without(self, labels: Array) -> Rows:
        """Classes that came as weights have no means, and then it is not known which is whose."""
        gone = [index for own in bearers(self.classes_, labels).values() for index in own]
        if not gone or not len(gone) < self.class_means_.shape[0] == len(self.classes_):
            return self.class_means_
        return self.class_means_[np.delete(np.arange(len(self.classes_)), gone)]

    def _set_head(
        self, scorers: Scorers, like: Rows, link: str | None, temperature: float = 1.0
    ) -> None:
        # Tiny heads cost nothing in float64, where near ties fall alike in every method.
        precise = like.dtype != np.float32 or scorers.weights.size <= 1024
        precise = precise and not is_sparse(scorers.weights)
        weights = scorers.weights.astype(np.float32, copy=False) if not precise else scorers.weights
        if precise and weights.size <= MAX_FLOAT64_WEIGHTS:
            weights = weights.astype(float, copy=False)
        self._adopt(LinearHead(weights, scorers.bias, self.classes_, link, temperature=temperature))
        self.n_iter_ = scorers.n_iter

    def _scorers_for(self, examples: Examples, background: Rows) -> tuple[Array, Array]:
        return scorers_for(self.head_, background, examples, self.n_jobs)
