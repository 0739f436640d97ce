"""LIBSVM text: a label and index:value pairs a line, perhaps under a line of three counts."""

import re
import warnings
from array import array
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..runtime.labels import as_number, label_sets, text_labels
from ..runtime.rows import Array
from .dataset import Dataset, Schema
from .labels import NULL_WORDS, labels_of
from .numbers import LARGEST
from .text import lines_of, quoted

MAX_FEATURES = 2**27
_PAIR = re.compile(r"\d{1,18}:[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_PAIRS = re.compile(rf"(?:\s*+{_PAIR.pattern}(?!\S))*+\s*", re.ASCII)
_START = re.compile(r"\s*(?P<label>(?:[^\s:]*,\s*)*+[^\s:]*+(?!\S))?\s*(?:qid:(?P<query>\S+))?")
_COUNTS = re.compile(r"\s*(\d+)\s+(\d+)\s+(\d+)\s*")
_COMMENT = re.compile(r"(?<!\S)#")


def is_libsvm(path: Path, schema: Schema) -> bool:
    lines = islice(lines_of(path, schema.encoding), 50)
    words = (word for line in lines for word in line.split(None, 3)[1:3])
    return any(map(_PAIR.fullmatch, words))


def read_libsvm(path: Path, schema: Schema) -> Dataset:
    import scipy.sparse

    rows = _Rows(path)
    for number, line in enumerate(lines_of(path, schema.encoding), 1):
        if (line := _COMMENT.split(line, 1)[0] if "#" in line else line).strip():
            rows.add(number, line)
    if not rows.labels:
        raise ValueError(f"{path} has no rows.")
    if rows.counts and rows.counts[0] != len(rows.labels):
        raise ValueError(
            f"{path} has {len(rows.labels):,} rows, but its first line promises {rows.counts[0]:,}."
        )

    indices = np.array(rows.indices)
    first = _first_index(indices, rows, schema)
    indices -= first
    stated = rows.counts[1] if rows.counts else 0
    width = schema.n_features or max(int(indices.max(initial=0)) + 1, stated)
    if width > MAX_FEATURES:
        raise ValueError(f"{path} has {width:,} features, past the limit of {MAX_FEATURES:,}.")
    known = (indices >= 0) & (indices < width)
    if not known.all():
        message = f"{np.sum(~known):,} values belong to features that the model lacks: left out."
        warnings.warn(message, stacklevel=2)
    starts = np.concatenate([[0], known.cumsum()])[rows.starts]
    entries = (np.array(rows.values)[known], indices[known].astype(np.int32), starts)
    X = scipy.sparse.csr_array(entries, shape=(len(rows.labels), width))
    X.sort_indices()
    groups = np.array(rows.queries) if all(rows.queries) else None
    return Dataset(X, rows.all_labels(schema), groups, schema=Schema(first_index=first))


def _first_index(indices: Array, rows: "_Rows", schema: Schema) -> int:
    if schema.first_index is not None:
        return schema.first_index
    if rows.counts or 0 in indices:
        return 0
    if schema.n_features and indices.max(initial=0) < schema.n_features:
        message = f"{rows.path} does not show whether its indices start at 0 or 1: 1 is assumed."
        warnings.warn(message, stacklevel=3)
    return 1


class _Rows:
    """The lines read so far, as the parts of a CSR matrix and a label each."""

    def __init__(self, path: Path) -> None:
        self.path, self.counts = path, list[int]()
        self.indices, self.values, self.starts = array("q"), array("f"), [0]
        self.lines, self.labels, self.queries = list[int](), list[str](), list[str]()

    def add(self, number: int, line: str) -> None:
        if not self.lines and not self.counts and (counts := _COUNTS.fullmatch(line)):
            self.counts = list(map(int, counts.groups()))
            return
        place, start = f"{self.path}, line {number}", _START.match(line)
        assert start is not None
        if not _PAIRS.fullmatch(pairs := " ".join(line[start.end() :].split())):
            word = next(word for word in pairs.split() if not _PAIR.fullmatch(word))
            column = line.index(word, start.end()) + 1
            raise ValueError(f"{place}, column {column}: {quoted(word)} is not index:value.")
        numbers = pairs.replace(":", " ").split()
        indices, values = list(map(int, numbers[::2])), list(map(float, numbers[1::2]))
        if len(set(indices)) < len(indices):
            raise ValueError(f"{place} gives a feature twice.")
        if max(map(abs, values), default=0) > LARGEST:
            raise ValueError(f"{place} has a value too large for float32.")
        self.indices.extend(indices)
        self.values.extend(values)
        self.starts.append(len(self.indices))
        self.lines.append(number)
        self.labels.append(start["label"] or "")
        self.queries.append(start["query"] or "")

    def all_labels(self, schema: Schema) -> Array | None:
        """If any row has several, each has a set, which may be empty."""
        separator = "," if any("," in label for label in self.labels) else None
        asked = Schema(label_separator=separator, classes=schema.classes)
        y = labels_of(
            self.labels, asked, lambda at: f"{self.path}, line {self.lines[at]}", NULL_WORDS
        )
        if y is None:
            return None
        spelt = one_spelling(chain.from_iterable(map(sorted, y)) if separator else y.tolist())
        if separator:
            return label_sets(map(spelt.get, labels) for labels in y)
        return text_labels([spelt[label] for label in y.tolist()])


def one_spelling(labels: Iterable[str]) -> dict[str, str]:
    """LIBLINEAR reads labels as numbers, so +1, 1 and 1.0 are one class."""
    first: dict[str, str] = {}
    spelt = {label: first.setdefault(as_number(label), label) for label in dict.fromkeys(labels)}
    for other, kept in islice(((a, b) for a, b in spelt.items() if a != b), 1):
        warnings.warn(f"Labels such as {kept} and {other} count as one class.", stacklevel=4)
    return spelt
