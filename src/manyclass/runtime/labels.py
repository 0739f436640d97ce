"""Labels, which keep the type that they were given in."""

from collections.abc import Iterable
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


def label_list(labels: Any) -> list[Any]:
    """Return any collection of labels, or a single one, as a new list."""
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        return [labels]
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)


def bearers(classes: Array, labels: Array) -> dict[Any, list[int]]:
    """Return the classes that bear each label. It is quick for a few labels among many."""
    found: dict[Any, list[int]] = {label: [] for label in labels.tolist()}
    is_alike = classes.dtype.kind == labels.dtype.kind != "O"
    near = np.flatnonzero(np.isin(classes, labels)) if is_alike else np.arange(len(classes))
    for index, label in zip(near.tolist(), classes[near].tolist(), strict=True):
        if label in found:
            found[label].append(index)
    return found


def joined(first: Array, second: Array) -> Array:
    """Return the labels of both, where NumPy might turn numbers into text or round them."""
    if not len(second):
        return first
    if first.dtype.kind == second.dtype.kind or first.dtype.kind == "O":
        return np.concatenate([first, second])
    return as_labels(first.tolist() + second.tolist())


def type_for_both(classes: Array, label: Any) -> np.dtype[Any]:
    """Return a type that alters neither the classes' labels nor this one."""
    other = np.asarray(label).dtype
    return np.result_type(classes, other) if other.kind == classes.dtype.kind else np.dtype(object)


def read_only(labels: Array) -> Array:
    """A longer name would be cut short in place, and a search would not hear of it."""
    labels.flags.writeable = False
    return labels


def places_in_class(y: Array, rng: np.random.Generator) -> Array:
    """Space each class's rows evenly from 0 to 1, in random order. Just one of each is at 0."""
    order = np.lexsort((rng.random(len(y)), y))
    sizes = np.bincount(y)
    position = np.empty(len(y))
    position[order] = np.arange(len(y)) - (sizes.cumsum() - sizes)[y[order]]
    # A random offset for each class keeps shares true even where classes are tiny.
    return (position + rng.random(len(sizes))[y]) / sizes[y] * (position > 0)
