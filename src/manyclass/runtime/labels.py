"""Labels, which keep the type that they were given in."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from .rows import Array

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)  # of one row's labels
_MAX_FIXED_LENGTH = 64
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII)


def as_labels(labels: Any) -> Array:
    """Return labels as an array, of objects where NumPy's own types would alter one."""
    array = np.array(labels)
    if isinstance(labels, list | tuple) and array.ndim == 1 and array.tolist() != list(labels):
        return np.array(labels, dtype=object)
    return array


def present(labels: Any, name: str) -> Any:
    """Return the labels, if none is missing. Among text, NumPy would make NaN the class "nan"."""
    for row, label in enumerate(labels if isinstance(labels, Sequence) else _suspects(labels)):
        if is_missing(label):
            raise ValueError(
                f"Row {row} of {name} is {label!r:.40}, and a missing label such as NaN or None "
                "names no class."
            )
    return labels


def _suspects(labels: Any) -> list[Any]:
    """Return an array's or a column's rows, unless NumPy can tell that all are there."""
    array = np.asanyarray(labels)
    is_plain = array.dtype.kind not in "OT" and not np.ma.is_masked(array)
    return [] if not array.ndim or (is_plain and np.all(array == array)) else array.tolist()


def is_missing(label: Any) -> bool:
    if isinstance(label, str | int):
        return False
    if isinstance(label, COLLECTIONS):
        return any(map(is_missing, label.flat if isinstance(label, np.ndarray) else label))
    try:
        return label is None or not bool(label == label)
    except TypeError:  # pandas' NA is neither equal nor unequal
        return True


def cells(y: Any) -> Sequence[Any]:
    """Return what each row holds, if y is a list or one column that could hold lists."""
    if isinstance(y, Sequence):
        return y
    column = np.asarray(y)
    is_column = column.ndim > 0 and column.size == len(column)
    return column.ravel().tolist() if is_column and column.dtype == object else ()


def single_labels(y: Any) -> Any:
    """Return y with each list of one as its label, if no label is missing."""
    rows = cells(present(y, "y"))
    if rows and all(isinstance(row, COLLECTIONS) and _size(row) == 1 for row in rows):
        return [label for (label,) in rows]
    return y


def _size(row: Any) -> int:
    return len(row) if getattr(row, "ndim", 1) else 0


def text_labels(labels: Sequence[str]) -> Array:
    """NumPy's text gives every row the room of the longest, so long ones are kept as objects."""
    return np.array(labels, object if max(map(len, labels)) > _MAX_FIXED_LENGTH else str)


def label_sets(rows: Iterable[Iterable[Any]]) -> Array:
    """Return an array that holds each row's labels as one set."""
    return np.fromiter(map(frozenset, rows), object)


def are_sets(labels: Array | None) -> bool:
    return labels is not None and isinstance(labels.flat[0], frozenset)


def decoded(labels: Array) -> Array:
    """Return a file's byte strings as text."""
    if labels.dtype.kind != "S" or labels.ndim != 1:
        return labels
    try:
        return text_labels([label.decode() for label in labels.tolist()])
    except UnicodeDecodeError as error:
        raise ValueError(f"The label {error.object!r} is not UTF-8 text.") from error


def as_text(label: Any) -> str:
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)


def as_number(label: Any) -> str:
    """Return one spelling for all of a number's, with every digit. Other labels stay as text."""
    if not _NUMBER.fullmatch(text := as_text(label)):
        return text
    return "{}/{}".format(*Decimal(text).as_integer_ratio()).removesuffix("/1")


def numbered(labels: Array) -> tuple[list[Any], Array]:
    """Return the distinct labels as they first come, and each row's place among those."""
    places: dict[Any, int] = {}
    found = [places.setdefault(label, len(places)) for label in labels.ravel().tolist()]
    return list(places), np.reshape(found, labels.shape)


def comparable(labels: Array, are_numbers: bool) -> Array:
    """Return text that is equal where a file's label and a model's mean one class."""
    distinct, places = numbered(labels)
    return np.array(list(map(as_number if are_numbers else as_text, distinct)), object)[places]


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


def places_in_class(y: Array, rng: np.random.Generator) -> Array:
    """Space each class's rows evenly from 0 to 1, in random order. Just one of each is at 0."""
    order = np.lexsort((rng.random(len(y)), y))
    sizes = np.bincount(y)
    position = np.empty(len(y))
    position[order] = np.arange(len(y)) - (sizes.cumsum() - sizes)[y[order]]
    # A random offset for each class keeps shares true even where classes are tiny.
    return (position + rng.random(len(sizes))[y]) / sizes[y] * (position > 0)
