"""Ask any of our models the same way: a head, an estimator, a text model or a pipeline."""

from typing import Any

import numpy as np

from ..heads.base import is_head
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


def ask(model: Any, X: Any, k: int, probabilities: bool = False) -> tuple[Array, Array, Array]:
    """Return each row's best labels and scores, and how much of it the model could read."""
    coder = getattr(model[-2], "coder_", None) if len(getattr(model, "steps", ())) == 2 else None
    model, rows = last_step(model, X)
    if hasattr(model, "top_k_with_n_read"):
        return model.top_k_with_n_read(rows, k, probabilities)
    if not hasattr(model, "top_k"):
        raise TypeError(f"{type(model).__name__} is not a manyclass model: see load_head.")
    labels, scores = map(np.asarray, model.top_k(rows, k, probabilities))
    if coder is None or not hasattr(coder, "n_read"):
        return labels, scores, np.ones(len(labels))
    texts = list(map("".join, np.asarray(X, object).reshape(len(labels), -1)))
    return labels, scores, coder.n_read(texts, rows)
