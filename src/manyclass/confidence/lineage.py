"""Classes and their parents, level by level."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..runtime.labels import as_labels, is_missing, joined
from ..runtime.rows import Array


def lineage_of(classes: Array, parents: Mapping[Any, Any]) -> tuple[Array, Array]:
    """Return the labels of all nodes, and each class's node at each level, or −1."""
    numbers = {label: at for at, label in reversed(list(enumerate(classes.tolist())))}
    lines, others = [ancestry(label, parents) for label in classes.tolist()], list[Any]()
    lineage = np.full((max(map(len, lines)), len(classes)), -1, np.int32)
    for at, line in enumerate(lines):
        for level, label in enumerate(line):
            if label not in numbers:
                numbers[label] = len(classes) + len(others)
                others.append(label)
            lineage[level, at] = numbers[label]
    return joined(classes, as_labels(others)), lineage


def ancestry(label: Any, parents: Mapping[Any, Any]) -> list[Any]:
    """The label, its parent, and so on. A root has none, or None, or itself."""
    line = [label]
    while not is_missing(parent := parents.get(line[-1])) and parent != line[-1]:
        if parent in line:
            raise ValueError(f"parents goes round in a circle through {parent!r}.")
        line.append(parent)
    return line
