"""Estimators that end in one linear layer."""

from collections.abc import Callable, Mapping
from typing import Any, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..heads.base import Head, is_head
from ..heads.compressed import (
    CompressedHead,
    adjustable_link,
    compressed_part,
    exact_part,
    linear_part,
    named,
    relinked,
)
from ..heads.edits import Edit, placed
from ..heads.linear import LinearHead, with_link
from ..index.links import Link
from ..index.weights.dense import MAX_FLOAT64_WEIGHTS, is_far_from_centred
from ..runtime.inputs import inputs_of, set_inputs, with_labels
from ..runtime.labels import as_labels, bearers, label_list
from ..runtime.names import as_names
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, Rows, frozen, is_sparse, to_dense
from ..runtime.threads import count_threads
from ..solvers.class_means import ClassMeans
from ..solvers.data import Examples
from ..solvers.held_out import choose_held_out
from ..solvers.lda import Metric
from ..solvers.new_classes import scorers_for
from ..solvers.scorers import Scorers
from .base import Classifier
from .snapshots import changes, draft_of, locks, reads


class _IfProbabilities:
    """As scikit-learn's `available_if`, but the error says why the method is missing."""

    def __init__(self, method: Callable[..., Array]) -> None:
        self._method = method

    def __get__(self, model: "WithHead | None", kind: type) -> Callable[..., Array]:
        if model is not None and not model._has_probabilities():
            name, why = self._method.__name__, model._why_no_probabilities()
            raise AttributeError(f"This {kind.__name__!r} has no attribute {name!r}. {why}")
        return self._method.__get__(model, kind)


class WithHead(Classifier):
    """An estimator that ends in one linear layer, `head_`.

    Threads may share one while it changes: each public method either `reads` or `changes`.
    """

    head_: LinearHead
    n_jobs: int | None
    random_state: Any

    def __setattr__(self, name: str, value: Any) -> None:
        with locks.of(self):  # or a change that is under way would undo it
            super().__setattr__(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "head_")

    @property
    @reads
    def coef_(self) -> Array:
        """Shape (n_classes, n_features), or (1, n_features) for two classes."""
        return self._as_scikit_learn(self.head_.weights)

    @property
    @reads
    def intercept_(self) -> Array:
        """Shape (n_classes,), or (1,) for two classes."""
        return self._as_scikit_learn(self.head_.bias)

    @reads
    @over_partitions
    def predict(
        self,
        X: Any,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> Array:
        """Return each row's best label: (n,). The other arguments are the head's."""
        X = self._rows(X)
        return self._predictor().predict(
            X, self.n_jobs, allowed=allowed, exclude=exclude, min_score=min_score, unknown=unknown
        )

    @reads
    @over_partitions
    def top_k(
        self,
        X: Any,
        k: int = 5,
        probabilities: bool = False,
        *,
        allowed: Any = None,
        exclude: Any = None,
        min_score: Any = None,
        unknown: Any = None,
    ) -> tuple[Array, Array]:
        """Return each row's k best labels and their scores or probabilities: (n, k) each."""
        X = self._rows(X)
        return self._predictor().top_k(
            X,
            k,
            probabilities,
            self.n_jobs,
            allowed=allowed,
            exclude=exclude,
            min_score=min_score,
            unknown=unknown,
        )

    @reads
    @over_partitions
    def decision_function(self, X: Any) -> Array:
        """Return exact scores: (n, n_classes), or (n,) for two classes."""
        X = self._rows(X)
        scores = self._as_scikit_learn(self._scores(X).T).T
        return scores[:, 0] if self._is_binary() else scores

    @_IfProbabilities
    @reads
    @over_partitions
    def predict_proba(self, X: Any) -> Array:
        """Return exact probabilities: (n, n_classes)."""
        X = self._rows(X)
        return self._exact().predict_proba(X)

    @_IfProbabilities
    @reads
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
        return self._predictor().sample(
            X,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            random_state=random_state,
            n_jobs=self.n_jobs,
        )

    @reads
    def dot_products(self, X: Any) -> float:
        """Return the mean number of scorers that `predict` evaluates for a row of X."""
        X = self._rows(X)
        return self._predictor().dot_products(X)

    @changes
    def rename_classes(self, names: Mapping[Any, Any]) -> Self:
        """Give classes other labels, as {old: new}."""
        self._adopt_edited(self._editable().rename_classes(names), names)
        set_inputs(self, with_labels(inputs_of(self), names))
        return self

    def _held_out(self, examples: Examples) -> Array:
        return choose_held_out(examples, np.random.default_rng(self.random_state))

    def _adopt_edited(self, head: LinearHead | CompressedHead, names: Mapping[Any, Any]) -> None:
        follow_labels(self, head.classes, names)
        self._adopt(head)

    def _editable(self) -> LinearHead | CompressedHead:
        check_is_fitted(self)
        if (head := linear_part(self._predictor())) is None:
            raise ValueError("Only a linear model's classes can be changed.")
        return head

    def _adopt(self, head: LinearHead | CompressedHead) -> None:
        head = named(head, as_names(getattr(self, "feature_names_in_", None)))
        if fast := compressed_part(head):
            self.compressed_ = fast
        self.head_, self.classes_ = cast(LinearHead, exact_part(head)), head.classes

    def _scores(self, X: Rows) -> Array:
        return self._exact().decision_function(X)

    def _verify(self) -> None:
        count_threads(self.n_jobs, 1)
        shape = (len(self.classes_), self.n_features_in_)
        for head in (self._exact(), self._predictor()):
            if not is_head(head) or (head.n_classes, head.n_features) != shape:
                raise ValueError("The head does not match its estimator.")

    def _has_probabilities(self) -> bool:
        return not hasattr(self, "head_") or self.head_.link is not None

    def _adjustable_link(self) -> Link | None:
        return adjustable_link(self._predictor())

    def _relinked(self, link: Link) -> Self:
        (other := draft_of(self))._adopt_edited(relinked(self._predictor(), link), {})
        return other

    def _bare(self) -> Any:
        return linear_part(self._predictor()) or self if self.__sklearn_is_fitted__() else self

    def _why_no_probabilities(self) -> str:
        return "It was trained for scores, and not for probabilities."

    def _exact(self) -> Head:
        return self.head_

    def _predictor(self) -> Head:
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


def settle(model: WithHead, is_edited: bool) -> None:
    """Make all of a loaded model's parts speak of its head's classes and features."""
    if is_edited:
        model._adopt_edited(model._editable(), {})
    else:
        model._adopt(model._editable())


def follow_labels(estimator: Any, classes: Array, names: Mapping[Any, Any]) -> None:
    """After an edit, `class_weight` takes the new labels, and keeps none that has gone."""
    if isinstance(by_label := getattr(estimator, "class_weight", None), dict):
        renamed = ((names.get(label, label), weight) for label, weight in by_label.items())
        known = set(classes.tolist())
        estimator.class_weight = {label: weight for label, weight in renamed if label in known}


class LinearClassifier(WithHead):
    """One whose layer was trained, and whose new classes get scorers on the same scale."""

    class_means_: ClassMeans  # one of these two, where the model can learn more classes
    metric_: Metric

    @changes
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
        head, class_means = self._editable(), None
        if (weights is None) == (X is None):
            raise ValueError("Give either examples, X and y, or weights.")
        if X is not None:
            labels, examples = self._labelled(X, y, None, reset=False)
            new = np.array([replace or not old for old in bearers(self.classes_, labels).values()])
            if not new.any():
                raise ValueError("y has no new class. To learn old ones anew, pass replace=True.")
            y, classes = (np.cumsum(new) * new)[examples.y], labels[new]
            examples = Examples(examples.local().X, y, np.ones(len(y)), new.sum() + 1)
            weights, bias = self._scorers_for(examples, classes)
            class_means = ClassMeans.of(examples.means()[1:], examples.n_rows()[1:])
        rows = {"calibration": calibration, "groups": groups}
        options = rows if compressed_part(head) else {}
        head = head.add_classes(weights, bias, classes, replace=replace, **options)
        labels = head.classes[len(self.classes_) :] if classes is None else as_labels(classes)
        self._follow(head, placed(self.classes_, labels, replace)[1], class_means)
        return self

    @changes
    def remove_classes(self, labels: Any) -> Self:
        """Take classes out of `classes_`. The other classes' scores stay as they are."""
        labels = label_list(labels)
        head = self._editable().remove_classes(labels)
        self._follow(head, Edit.removing(self.classes_, labels).source, None)
        return self

    def _follow(
        self, head: LinearHead | CompressedHead, source: Array, new: ClassMeans | None
    ) -> None:
        """Take on an edited head, and forget all that was known of the classes that it lacks."""
        self.__dict__.update(self._memory(), edited_=True)
        self.__dict__.pop("statistics_", None)
        if hasattr(self, "class_means_"):
            self.class_means_ = self.class_means_.edited(source, new)
        self._adopt_edited(head, {})

    def _memory(self) -> dict[str, Any]:
        """The attributes that learning more classes takes."""
        return {name: vars(self)[name] for name in vars(self).keys() & {"class_means_", "metric_"}}

    def _remember(self, examples: Examples, most: int | None = None) -> None:
        """Keep the means of up to `most` classes, to learn more classes against."""
        n_rows = examples.n_rows()
        if most is None:
            means = examples.means()[n_rows > 0]
        else:
            n_rows[np.arange(len(n_rows)) % -(-len(n_rows) // most) > 0] = 0
            means = examples.of_classes(np.flatnonzero(n_rows)).means()
        self.class_means_ = ClassMeans.of(means, n_rows, self.head_)

    def _set_head(self, scorers: Scorers, like: Rows, link: Link | None) -> None:
        # Tiny heads cost nothing in float64, where near ties fall alike in every method.
        weights, bias = scorers.weights, scorers.bias
        is_precise = not is_sparse(weights) and (like.dtype != np.float32 or weights.size <= 1024)
        if is_precise and weights.size <= MAX_FLOAT64_WEIGHTS:
            weights = weights.astype(float, copy=False)
        elif not (is_precise or is_far_from_centred(weights, bias)):
            weights = weights.astype(np.float32, copy=False)
        weights = weights if is_sparse(weights) else frozen(weights)
        head = LinearHead(weights, bias, self.classes_, None)
        self._adopt(with_link(head, link) if link else head)
        self.n_iter_ = scorers.n_iter

    def _scorers_for(self, examples: Examples, labels: Array) -> tuple[Array, Array]:
        """Class 0 of the examples is any old class, and the others have these labels."""
        if metric := (memory := self._memory()).get("metric_"):
            scorers = metric.scorers(to_dense(examples.means()[1:], float))
            return scorers.weights, scorers.bias
        if not (class_means := memory.get("class_means_")):
            raise ValueError("This model was saved without its classes' means: give weights.")
        others = class_means.edited(placed(self.classes_, labels, replace=True)[1])
        return scorers_for(
            self.head_, others if others.means.shape[0] else class_means, examples, self.n_jobs
        )


def take_memory(outer: LinearClassifier, inner: LinearClassifier) -> None:
    """Learning more classes becomes the outer model's job, so the inner one keeps only its head."""
    outer.__dict__.update(inner._memory())
    for name in ("class_means_", "metric_", "statistics_"):
        inner.__dict__.pop(name, None)
