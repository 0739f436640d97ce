"""What every estimator shares: scikit-learn's input contract, and the view of a linear head."""

from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from ..index.links import Link
from ..runtime import inputs, services
from ..runtime.labels import as_labels, single_labels
from ..runtime.memory import require_memory
from ..runtime.partitions import Partitioned, is_dask
from ..runtime.rows import (
    Array,
    Rows,
    check_count,
    check_rows,
    is_sparse,
    read_only,
    require_finite,
    values_a_row,
)
from ..solvers.data import Examples
from ..solvers.problems import Objective
from ..solvers.pruning import Pruning

_TINY_VALUES = 4096
_WIDE_FEATURES = 2**20
_BYTES_A_FEATURE = 256

Kind = TypeVar("Kind", bound=type)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def with_parameters(kind: Kind) -> Kind:
    """Give an estimator the `__init__` that copies each annotated parameter to an attribute.

    It does not stay a dataclass: Dask would take two fitted ones with equal parameters for one.
    """
    for parameter in fields(dataclass(eq=False, repr=False, match_args=False)(kind)):
        if parameter.init:
            delattr(kind, parameter.name)
    delattr(kind, "__dataclass_fields__")
    return kind


class Classifier(ClassifierMixin, BaseEstimator):
    """An estimator that checks its rows and labels as scikit-learn does."""

    classes_: Array
    n_features_in_: int

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        services.upgrade_estimator(self)
        if "classes_" in state:
            self.classes_ = state["classes_"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __setattr__(self, name: str, value: Any) -> None:
        is_labels = name == "classes_" and isinstance(value, np.ndarray)
        super().__setattr__(name, read_only(value.view()) if is_labels else value)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose label is right."""
        return super().score(X, single_labels(y), sample_weight)

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        inputs.set_inputs(self, {})

    def _examples(self, X: Any, y: Any, sample_weight: Any = None) -> Examples:
        """Begin a fit: forget the last one, check the data, and set `classes_`."""
        self._forget()
        classes, examples = self._labelled(X, y, sample_weight, reset=True)
        if len(classes) < 2:
            raise ValueError("Training needs at least two classes, but y has only one class.")
        require_room_to_train(examples.X)
        self.classes_ = classes
        return examples

    def _labelled(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> tuple[Array, Examples]:
        y = single_labels(y)
        if isinstance(y, list) and any(isinstance(one, int) and abs(one) > 2**53 for one in y):
            y = as_labels(y)  # NumPy might round them, and so merge them
        if is_dask(X):
            X, y = Partitioned(X), column_or_1d(np.asarray(y))
            check_consistent_length(np.empty((X.shape[0], 0)), y)
            validate_data(self, X.first_row, accept_sparse="csr", reset=reset)
        else:
            X, y = validate_data(self, X, y, accept_sparse="csr", reset=reset)
            X = check_rows(X.astype(float) if is_sparse(X) and X.dtype.kind != "f" else X)
            require_finite(X)
        classes, indices = encode_labels(y)
        weight = check_sample_weight(sample_weight, len(y))
        if (class_weight := getattr(self, "class_weight", None)) == "balanced":
            counts = np.bincount(indices, weight)
            weight = weight * counts.sum() / len(counts) / np.where(counts > 0, counts, 1)[indices]
        elif class_weight is not None:
            weight = weight * compute_sample_weight(class_weight, y)
        return classes, Examples(X, indices, weight, len(classes))

    def _weighted(self, X: Any, y: Any, sample_weight: Any) -> Examples:
        """On tiny data a solver's tolerance would show, so equal problems are made identical."""
        examples = self._examples(X, y, sample_weight)
        tiny = examples.X.shape[0] * examples.X.shape[1] <= _TINY_VALUES
        is_built_in = getattr(self, "estimator", None) is None
        return examples.local().merged() if tiny and is_built_in else examples

    def _has_probabilities(self) -> bool:
        return False

    def _adjustable_link(self) -> Link | None:
        """The link behind its probabilities, if a calibration can make those true."""
        return None

    def _link_scores(self, X: Any, scores: Array) -> Array:
        """Given each row's best scores, return them as that link reads them."""
        return scores

    def _relinked(self, link: Link) -> Self:
        """Return a copy with another calibration of that link."""
        raise NotImplementedError

    def _likely_labels(self, X: Any) -> list[Any] | None:
        """All of each row's labels, if it may have several."""
        return None

    def _bare(self) -> Any:
        return self

    def _decoding_multiply_adds(self) -> int:
        return 0

    def _verify(self) -> None:
        raise NotImplementedError

    def _rows(self, X: Any) -> Rows:
        """Check rows to predict."""
        # scikit-learn's checks cost more than a fast prediction, and have nothing to add here.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if (
            (type(X) is np.ndarray or getattr(X, "format", None) == "csr")
            and X.dtype.kind == "f"
            and X.shape[1:] == (self.n_features_in_,)
            and X.shape[0]
            and not hasattr(self, "feature_names_in_")
        ):
            return X
        if not hasattr(self, "feature_names_in_"):
            names = inputs.named_columns(inputs.inputs_of(self).get("features"))
            X = inputs.feature_columns(X, names)
        return check_rows(validate_data(self, X, accept_sparse="csr", reset=False))


def bare(model: Any) -> Any:
    """Return the part of a fitted model that predicts. A head loads without scikit-learn."""
    return model._bare() if isinstance(model, Classifier) else model


def require_room_to_train(X: Rows) -> None:
    """A sparse matrix may declare any width. Before any weight, a solver keeps a few vectors."""
    if X.shape[1] > _WIDE_FEATURES:
        require_memory(_BYTES_A_FEATURE * X.shape[1], f"Training on {X.shape[1]:,} features")


def multiply_adds(classifier: Classifier, X: Rows) -> float:
    """All that `predict` takes for the mean row of X."""
    return classifier.dot_products(X) * values_a_row(X) + classifier._decoding_multiply_adds()


def rows_for_head(classifier: Classifier, X: Rows) -> Rows:
    return classifier._rows(X)


def check_parts(classifier: Classifier) -> None:
    """Raise if the parts of a loaded classifier do not fit together."""
    classifier._verify()


def encode_labels(y: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's index among them."""
    try:
        classes, indices = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError("Unknown label type: the labels in y must be of one type.") from error
    # Refuses regression targets. Repeating the labels spares few-shot data a warning.
    if classes.dtype.kind != "S":
        unique_labels(np.tile(classes, 3))
    return classes, indices


def check_sample_weight(sample_weight: Any, n_rows: int) -> Array:
    weight = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {n_rows} rows.")
    if not np.isfinite(weight).all() or weight.min() < 0:
        raise ValueError("sample_weight must be finite and not negative.")
    if not weight.any():
        raise ValueError("Every sample weight is zero.")
    return weight


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_objective(loss: str, model: Any) -> Objective:
    """Check and collect the parameters that every solver takes."""
    for name, value in (("C", model.C), ("tol", model.tol)):
        if not isinstance(value, int | float | np.number) or not 0 < value < np.inf:
            raise ValueError(f"{name} must be a positive number, not {value!r}.")
    seed = int(np.random.default_rng(model.random_state).integers(2**31))
    max_iter = check_count(model.max_iter, "max_iter")
    pruning = Pruning.of(getattr(model, "prune", None))
    return Objective(loss, float(model.C), float(model.tol), max_iter, seed, pruning)
