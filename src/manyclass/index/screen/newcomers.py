"""The entries of classes that joined a screen after it was built."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from ... import _native
from ...runtime.rows import LANES, Array
from .table import Table

Fill: TypeAlias = Callable[[Table, slice, Array, Array], None]  # entries, from weights and biases


@dataclass(frozen=True, eq=False)
class Newcomers:
    """More of the scan's table, in int8 and in no bucket."""

    table: Table
    order: Array  # the class at each entry, or −1
    fill: Fill | None = None  # dear to make, so it is handed on, but not stored

    @classmethod
    def empty(cls, width: int) -> Self:
        codes = np.empty((0, width // 4, LANES, 4), np.uint8)
        return cls(Table(codes, *np.empty((3, 0), np.float32)), np.empty(0, np.int32))

    @property
    def native(self) -> _native.Roster:
        return _native.Roster(self.table.for_scanning, self.order)

    def renumbered(self, moved: Array) -> Self:
        order = moved.take(self.order)
        return replace(self, table=self.table.vacated(order < 0), order=order)

    def tidied(self) -> "Newcomers":
        return Newcomers(self.table.erased(np.flatnonzero(self.order < 0)), self.order)

    def joined_by(self, new: Table, classes: Array) -> Self:
        """Vacant entries are filled first."""
        n_more = max(0, len(classes) - int(np.count_nonzero(self.order < 0)))
        n_more += -n_more % LANES

        def longer(column: Array, n: int, fill: float) -> Array:
            return np.concatenate([column, np.full((n, *column.shape[1:]), fill, column.dtype)])

        order, (codes, *columns) = longer(self.order, n_more, -1), self.table.arrays
        codes = longer(codes, n_more // LANES, 0)
        columns = list(map(longer, columns, [n_more] * 3, (0, -np.inf, 0)))
        at = np.flatnonzero(order < 0)[: len(classes)]
        order[at], codes[at // LANES, :, at % LANES] = classes, new.codes.reshape(len(at), -1, 4)
        for column, values in zip(columns, new.arrays[1:], strict=True):
            column[at] = values
        return replace(self, table=Table(codes, columns[0], columns[1], columns[2]), order=order)
