"""The head of a model that a user already has."""

import os
from pathlib import Path
from typing import Any

from ..decomposition.compressed import CompressedHead
from ..head import LinearHead
from .arrays import pick, read_arrays


def load_head(source: Any) -> LinearHead:
    """Return the linear head of a fitted scikit-learn classifier, a model file or an .npz file."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.suffix.lower() in (".npz", ".npy"):
            return _from_arrays(path)
        from ..persistence.file import load

        source = load(path)
    if isinstance(source, CompressedHead):
        return source.head
    if isinstance(source, LinearHead):
        return source

    from ..classifiers.linear_models import head_of

    return head_of(source)


def _from_arrays(path: Path) -> LinearHead:
    arrays = read_arrays(path)
    weights = pick(arrays, ("weights", "weight", "w", "coef", "coef_"))
    if path.suffix.lower() == ".npy":
        weights = arrays["x"]
    if weights is None:
        raise ValueError(f"{path} has no array named weights; it has: {', '.join(arrays)}.")
    bias = pick(arrays, ("bias", "b", "intercept", "intercept_"))
    return LinearHead(weights, bias, pick(arrays, ("classes", "classes_", "labels")))
