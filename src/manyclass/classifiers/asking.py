"""Ask any of our models the same way: a head, an estimator, a text model or a pipeline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..confidence.acceptance import DEPTH, Acceptance
from ..heads.base import is_head, names_of
from ..runtime.hashes import row_hashes, text_hashes
from ..runtime.inputs import feature_columns, inputs_of, named_columns, text_columns
from ..runtime.names import by_name
from ..runtime.rows import Array


def last_step(model: Any, X: Any = None) -> tuple[Any, Any]:
    """Return the model that answers, and the rows as it gets them."""
    if type(model).__name__ == "FrozenEstimator":
        return last_step(model.estimator, X)
    if not hasattr(model, "steps"):
        return model, X
    return last_step(model[-1], X if X is None or len(model) == 1 else model[:-1].transform(X))


def classes_of(model: Any) -> Array:
    model = last_step(model)[0]
    return model.classes if is_head(model) else model.classes_


def has_probabilities(model: Any) -> bool:
    model = last_step(model)[0]
    model = getattr(model, "model_", model)
    if is_head(model):
        return model.link is not None
    return hasattr(model, "predict_proba") or hasattr(model, "acceptance_")


def gives_several(model: Any) -> bool:
    """Whether a row may get several labels."""
    model = last_step(model)[0]
    return model.link == "sigmoid" if is_head(model) else bool(getattr(model, "label_form_", None))


def ask(model: Any, X: Any, k: int, probabilities: bool = False) -> tuple[Array, Array, Array]:
    """Return each row's best labels and scores, and how much of it the model could read."""
    coder = getattr(model[-2], "coder_", None) if len(getattr(model, "steps", ())) == 2 else None
    model, rows = last_step(model, X)
    if hasattr(model, "top_k_with_known_tokens"):
        return model.top_k_with_known_tokens(rows, k, probabilities)
    if not hasattr(model, "top_k"):
        raise TypeError(f"{type(model).__name__} is not a manyclass model: see load_head.")
    labels, scores = map(np.asarray, model.top_k(rows, k, probabilities))
    if coder is None or not hasattr(coder, "n_known_tokens"):
        return labels, scores, np.ones(len(labels))
    texts = list(map("".join, np.asarray(X, object).reshape(len(labels), -1)))
    return labels, scores, coder.n_known_tokens(texts, rows)


def ask_to_accept(
    model: Any, acceptance: Acceptance, X: Any, k: int = DEPTH
) -> tuple[Array, Array, Array, Array | None]:
    """Return all that an `Acceptance` reads of these rows."""
    X = list(X) if isinstance(X, Iterator) else X
    return *ask(model, X, k), hashes_of(model, X) if acceptance.known else None


def as_read(model: Any, X: Any) -> tuple[Any, Any]:
    """Return what tells a model's rows apart: texts with their coder, or features with None.

    An array of numbers is taken before a pipeline's steps, whose last digits may vary with the
    batch. Anything else is taken after them, since they choose its columns or open its files.
    """
    if type(model).__name__ == "FrozenEstimator":
        return as_read(model.estimator, X)
    if hasattr(model, "steps"):
        first = model[0]
        if hasattr(getattr(first, "coder_", None), "takes_text"):
            return _texts(X), first.coder_
        if len(model) == 1:
            return as_read(first, X)
        takes_array = hasattr(first, "n_features_in_") and not hasattr(first, "feature_names_in_")
        if takes_array and (X if issparse(X) else np.asarray(X)).dtype.kind in "biuf":
            return X, None
        return as_read(model[1:], model[:1].transform(X))
    if hasattr(model, "acceptance_"):
        return as_read(model.estimator_, X)
    if hasattr(model, "encoder_"):
        X = text_columns(X, named_columns(inputs_of(model).get("text")))
        return _texts(X), getattr(model.encoder_, "coder_", model.encoder_)
    if is_head(model):
        return by_name(X, names_of(model)), None
    return feature_columns(X, named_columns(inputs_of(model).get("features"))), None


def hashes_of(model: Any, X: Any) -> Array:
    rows, coder = as_read(model, X)
    return row_hashes(rows) if coder is None else text_hashes(rows, coder)


def _texts(X: Any) -> list[str]:
    """A table's columns are joined, as the encoders join them."""
    is_table = len(getattr(X, "shape", ())) == 2
    return list(map("\n".join, np.asarray(X, object).tolist()) if is_table else X)
