"""From the labels that a caller allows to the classes that may compete."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..index.allowed import OneSet, SetForEachRow
from ..index.index import Index
from ..runtime.labels import label_list
from ..runtime.rows import Array


class AllowedLabels:
    """Turns labels into classes. It remembers the last set, which callers often repeat."""

    def __init__(self, index: Index, labels: Array) -> None:
        self.index, self.labels = index, labels
        self._last: tuple[Any, OneSet] | None = None
        names = labels.tolist()
        self._index = dict(zip(names, range(len(names)), strict=True))
        # A checkpoint may give several classes one label.
        is_shared = len(self._index) < len(names)
        self._namesake = np.array([self._index[name] for name in names]) if is_shared else None

    def sets(self, allowed: Any) -> OneSet | SetForEachRow:
        wanted = allowed if type(allowed) is np.ndarray and allowed.ndim else label_list(allowed)
        if len(wanted) and _is_a_set(wanted[0]):
            return SetForEachRow(
                self.index, [self._classes(label_list(labels)) for labels in wanted]
            )
        is_typed = isinstance(wanted, np.ndarray) and wanted.dtype.kind in "iuU"
        key = (allowed.dtype, allowed.tobytes()) if is_typed else label_list(wanted)
        if (last := self._last) is None or last[0] != key:
            self._last = last = key, OneSet(self.index, self._classes(label_list(wanted)))
        return last[1]

    def _classes(self, labels: Sequence[Any]) -> Array:
        if labels and isinstance(labels[0], bool | np.bool_) and self.labels.dtype != bool:
            raise ValueError("allowed takes labels, and not a mask: pass classes[mask].")
        try:
            found = np.unique(np.fromiter(map(self._index.__getitem__, labels), np.int32))
        except KeyError as error:
            raise ValueError(f"allowed has the label {error}, which no class has.") from None
        if self._namesake is not None:
            found = np.flatnonzero(np.isin(self._namesake, found)).astype(np.int32)
        return found[self.index.weights.bias[found] > -np.inf]


def _is_a_set(item: Any) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | bytes)
