"""Which classes compete for each row. This is also the twin of native/core/selectors.h."""

from typing import Self

import numpy as np

from .. import _native
from ..runtime.rows import Array


class Lists:
    """Row i has the sorted classes[spans[i, 0] : spans[i, 1]]."""

    __slots__ = ("classes", "spans")

    def __init__(self, classes: Array, spans: Array) -> None:
        self.classes, self.spans = classes.astype(np.int32, copy=False), spans

    @classmethod
    def shared(cls, classes: Array, n_rows: int) -> Self:
        spans = np.zeros((n_rows, 2), np.int64)
        spans[:, 1] = len(classes)
        return cls(classes, spans)

    @classmethod
    def in_turn(cls, classes: Array, starts: Array) -> Self:
        """One list follows another, as in a CSR matrix."""
        spans = np.empty((len(starts) - 1, 2), np.int64)
        spans[:, 0], spans[:, 1] = starts[:-1], starts[1:]
        return cls(np.ascontiguousarray(classes), spans)

    def __getitem__(self, rows: Array | slice) -> "Lists":
        return Lists(self.classes, self.spans[rows])

    @property
    def longest(self) -> int:
        return int((self.spans[:, 1] - self.spans[:, 0]).max())

    @property
    def native(self) -> _native.Lists:
        return _native.Lists(self.classes, self.spans)

    def marked(self, n_classes: int) -> Array:
        marks = np.zeros((len(self.spans), n_classes), bool)
        for row, (start, stop) in zip(marks, self.spans, strict=True):
            row[self.classes[start:stop]] = True
        return marks


class Selector:
    """A class competes if the mask has it, and the row lists it and does not exclude it."""

    __slots__ = ("excluded", "listed", "mask")

    def __init__(
        self, mask: Array | None = None, listed: Lists | None = None, excluded: Lists | None = None
    ) -> None:
        self.mask, self.listed, self.excluded = mask, listed, excluded

    def __getitem__(self, rows: Array | slice) -> "Selector":
        listed, excluded = self.listed, self.excluded
        return Selector(self.mask, listed and listed[rows], excluded and excluded[rows])

    @property
    def native(self) -> _native.Selector:
        listed = self.listed.native if self.listed else None
        return _native.Selector(self.mask, listed, self.excluded.native if self.excluded else None)

    def strike(self, scores: Array) -> Array:
        """Overwrite the score of each class that does not compete with −∞."""
        if self.mask is not None:
            scores[:, ~self.mask] = -np.inf
        if self.listed:
            scores[~self.listed.marked(scores.shape[1])] = -np.inf
        if self.excluded:
            scores[self.excluded.marked(scores.shape[1])] = -np.inf
        return scores
