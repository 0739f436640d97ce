"""A head in one of NumPy's files."""

from pathlib import Path

import numpy as np

from ...datasets.arrays import read_arrays
from ...heads.linear import LinearHead, head_of_layer
from ...runtime.labels import decoded
from ...runtime.rows import Array


def read_head(path: Path, tensor: str | None) -> LinearHead:
    arrays = read_arrays(path)

    def pick(*names: str) -> Array | None:
        return next((arrays[name] for name in names if name in arrays), None)

    names = ("x",) if path.suffix.lower() == ".npy" else ("weights", "weight", "w", "coef", "coef_")
    if (weights := pick(*([tensor.lower()] if tensor else names))) is None:
        wanted = tensor or "weights"
        raise ValueError(f"{path} has no array named {wanted}; it has: {', '.join(arrays)}.")
    bias = pick("bias", "b", "intercept", "intercept_")
    classes = pick("classes", "classes_", "labels")
    return head_of_layer(
        np.atleast_2d(weights), bias, None if classes is None else decoded(classes)
    )
