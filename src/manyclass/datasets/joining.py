"""Several files as one data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..runtime.labels import as_text, label_sets, text_labels
from ..runtime.rows import Array, is_sparse, stack_rows
from .data import read_data
from .dataset import NO_LABEL, Dataset, Schema
from .libsvm import one_spelling
from .spellings import in_one_spelling


def read_all(paths: Sequence[Path], label: str | None, schema: Schema) -> Dataset:
    """Read rows to learn from. The first file's columns are looked up in the others by name."""
    first = read_data(paths[0], label, schema, labelled=True)
    if len(paths) == 1:
        return in_one_spelling([(paths[0], first)], schema.classes, schema.labels_as_typed)[0]
    later = replace(
        schema, label=first.schema.label, text=first.schema.text, takes_text=first.kind == "text"
    )
    if first.schema.features:
        later = replace(later, features=first.schema.features, n_features=first.X.shape[1])
    sets = [first, *(read_data(path, None, later, labelled=True) for path in paths[1:])]
    sets = in_one_spelling([*zip(paths, sets, strict=True)], schema.classes, schema.labels_as_typed)
    if first.schema.first_index is not None:
        sets = _equally_wide(sets)
    for path, data in zip(paths, sets, strict=True):
        if _describe(data) != _describe(sets[0]):
            raise ValueError(f"{path} has {_describe(data)}, but {paths[0]} {_describe(sets[0])}.")
    rows = [data.X for data in sets]
    X = np.concatenate(rows) if first.needs_encoding else stack_rows(rows)
    parts = [np.full(len(data), "train") if data.parts is None else data.parts for data in sets]
    return Dataset(
        X,
        _labels(sets),
        _groups(sets),
        np.concatenate(parts) if any(data.parts is not None for data in sets) else None,
        X if first.kind == "images" else None,
        schema=sets[0].schema,
    )


def _describe(data: Dataset) -> str:
    if data.needs_encoding:
        return data.kind
    return f"{data.X.shape[1]:,} {'sparse ' * is_sparse(data.X)}features"


def _equally_wide(sets: list[Dataset]) -> list[Dataset]:
    """One LIBSVM file may lack the last index, or the index 0, that another has."""
    if any(data.schema.first_index is None for data in sets):
        return sets
    first = min(data.schema.first_index or 0 for data in sets)
    shifts = [(data.schema.first_index or 0) - first for data in sets]
    width = max(data.X.shape[1] + shift for data, shift in zip(sets, shifts, strict=True))
    for data, shift in zip(sets, shifts, strict=True):
        data.X.resize(len(data), width)
        data.X.indices += shift
    return [replace(data, schema=Schema(first_index=first)) for data in sets]


def _labels(sets: list[Dataset]) -> Array:
    """Where the files' labels differ in type, they become text, and sets if any are."""
    columns = [np.full(len(data), NO_LABEL) if data.y is None else data.y for data in sets]
    if {column.dtype.kind for column in columns} in ({"i"}, {"u"}, {"f"}, {"b"}):
        return np.concatenate(columns)
    labels = [label for column in columns for label in column.tolist()]
    if not any(isinstance(label, frozenset) for label in labels):
        texts = [as_text(label) if label == label else NO_LABEL for label in labels]
        if sets[0].schema.first_index is None:
            return text_labels(texts)
        spelt = one_spelling(texts)
        return text_labels([spelt[text] for text in texts])
    y = label_sets(map(as_text, row if isinstance(row, frozenset) else [row]) for row in labels)
    y[[label == NO_LABEL for label in labels]] = NO_LABEL
    return y


def _groups(sets: list[Dataset]) -> Array | None:
    """Groups of one name are one group. In a file with none, each row is its own."""
    if all(data.groups is None for data in sets):
        return None
    names = (
        [f"{at} {row}" for row in range(len(data))] if data.groups is None else data.groups
        for at, data in enumerate(sets)
    )
    return np.concatenate([np.asarray(column).astype(str) for column in names])
