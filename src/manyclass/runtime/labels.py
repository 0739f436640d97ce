"""Labels, which keep the type that they were given in."""

from typing import Any

import numpy as np

from .rows import Array


def as_labels(labels: Any) -> Array:
    """Return labels as an array, of objects where NumPy's own types would alter one."""
    array = np.array(labels)
    if isinstance(labels, list | tuple) and array.ndim == 1 and array.tolist() != list(labels):
        return np.array(labels, dtype=object)
    return array


def indices_among(classes: Array, labels: Array) -> Array:
    """Return the first class that bears each label, or −1."""
    first = {label: index for index, label in reversed(list(enumerate(classes.tolist())))}
    return np.array([first.get(label, -1) for label in labels.tolist()], np.int32)


def with_new_labels(known: Array, new: Any, n_new: int) -> Array:
    """Return the known labels and then the new ones, which by default carry the numbering on."""
    if new is None and known.dtype.kind not in "iu":
        raise ValueError("Name the new classes with classes=.")
    new = known.max() + 1 + np.arange(n_new) if new is None else as_labels(new)
    if (new.dtype.kind in "iuf") != (known.dtype.kind in "iuf"):
        new = new.astype(object)  # or NumPy would turn the numbers into text
    if new.shape != (n_new,):
        raise ValueError(f"classes needs one value for each of the {n_new} new rows.")
    if len(set(new.tolist()) - set(known.tolist())) < n_new:
        raise ValueError("A new class has the label of another class.")
    return np.concatenate([known, new])


def places_in_class(y: Array, rng: np.random.Generator) -> Array:
    """Space each class's rows evenly from 0 to 1, in random order. Just one of each is at 0."""
    order = np.lexsort((rng.random(len(y)), y))
    sizes = np.bincount(y)
    position = np.empty(len(y))
    position[order] = np.arange(len(y)) - (sizes.cumsum() - sizes)[y[order]]
    # A random offset for each class keeps shares true even where classes are tiny.
    return (position + rng.random(len(sizes))[y]) / sizes[y] * (position > 0)
