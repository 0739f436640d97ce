"""The entries of classes that joined a screen after it was built."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ... import _native
from ...runtime.rows import LANES, Array, pad
from .encoders import Balancer
from .table import Table


@dataclass(frozen=True, eq=False)
class AddedClasses:
    """A table in no bucket, which every row scans."""

    table: Table
    order: Array  # the class at each entry, or −1
    encoder: Balancer | None = None  # if its bounds are rigorous; or else it shares the scan's

    @classmethod
    def of(cls, entries: Table, classes: Array, encoder: Balancer | None) -> Self:
        table = entries.interleaved(np.arange(len(classes)))
        return cls(table, pad(classes.astype(np.int32), LANES, fill=-1), encoder)

    @property
    def native(self) -> _native.ClassTable:
        encoders = [self.encoder.native] if self.encoder else []
        return _native.ClassTable(self.table.for_scanning, self.order, *encoders)

    def renumbered(self, moved: Array) -> Self:
        order = moved.take(self.order)
        return replace(self, table=self.table.vacated(order < 0), order=order)

    def tidied(self) -> Self:
        return replace(self, table=self.table.erased(np.flatnonzero(self.order < 0)))

    def joined_by(self, entries: Table, classes: Array) -> Self:
        """Vacant entries are filled first."""
        n_blocks = -(-max(0, len(classes) - int(np.count_nonzero(self.order < 0))) // LANES)
        order = np.append(self.order, np.full(n_blocks * LANES, -1, np.int32))
        at = np.flatnonzero(order < 0)[: len(classes)]
        order[at] = classes
        table = self.table.longer(n_blocks) if n_blocks else self.table
        return replace(self, table=table.with_entries(at, entries), order=order)
