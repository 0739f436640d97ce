"""CSV and TSV, as spreadsheets save them."""

import warnings
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from ..runtime.memory import require_memory
from ..runtime.rows import Array
from . import numbers
from .dataset import Dataset, Schema
from .layout import Record, find_layout, records
from .text import check_label, lines_of, quoted

_BLOCK_CELLS = 2**17


def read_table(path: Path, schema: Schema, labelled: bool) -> Dataset:
    table = _Table(path, schema, labelled)
    rows, labels = [], []
    for block in table.blocks():
        rows.append(table.numbers(block))
        labels += table.labels(block)
        if len(rows) % 256 == 0:
            require_memory(2 * len(rows) * rows[0].nbytes, f"Reading {path}")
    X = np.concatenate(rows)
    if labels and _ends_in_totals(X, labels[-1]):
        warnings.warn(f"{path} ends in a row of totals, which is left out.", stacklevel=2)
        X, labels = X[:-1], labels[:-1]
    if table.unlabelled_line and (labelled or any(labels)):
        fault = f"{table.place(table.unlabelled_line, table.label)}: the label is missing"
        if labelled:
            raise ValueError(f"{fault}.")
        warnings.warn(f"{fault}, so the labels are not used.", stacklevel=2)
    y = np.array(labels) if labels and not table.unlabelled_line else None
    return Dataset(X, y, schema=table.schema)


def _ends_in_totals(X: Array, label: str) -> bool:
    """A class may be called "total" too, so the numbers must add up."""
    if len(X) < 3 or label.lower().rstrip("s:") not in ("total", "grand total", "sum"):
        return False
    return np.allclose(X[-1], X[:-1].sum(axis=0, dtype=float), rtol=1e-3)


class _Table:
    def __init__(self, path: Path, schema: Schema, labelled: bool) -> None:
        self.path, self.layout = path, (layout := find_layout(path, schema.label))
        features, label, self.schema = layout.columns.choose(schema, labelled)
        self.features = [layout.positions[at] for at in features]
        self.label = None if label is None else layout.positions[label]
        self.names = dict(zip(layout.positions, layout.columns.names, strict=True))
        self.width, self.unlabelled_line = layout.positions[-1] + 1, 0
        self.unused = sorted(set(range(self.width)) - set(layout.positions))
        sample = (cells for _, cells in layout.sample if len(cells) >= self.width)
        self.mark = numbers.decimal_mark(cells[at] for cells in sample for at in self.features)

    def blocks(self) -> Iterator[list[Record]]:
        first_line = self.layout.sample[0][0]
        # Lines above the data become blank, so that a title's quotes do not matter.
        lines = (line * (at >= first_line) for at, line in enumerate(lines_of(self.path), 1))
        rows = map(self._checked, records(lines, self.layout.separator, strict=True))
        while block := list(islice(rows, 1 + _BLOCK_CELLS // self.width)):
            yield block

    def numbers(self, block: list[Record]) -> Array:
        pick = itemgetter(*self.features)
        try:
            values = np.array([pick(cells) for _, cells in block], float).reshape(len(block), -1)
            if self.mark != "," and np.abs(values).max() <= np.finfo(np.float32).max:
                return values.astype(np.float32)
        except ValueError:
            pass
        slowly = [[self._number(*row, at) for at in self.features] for row in block]
        return np.array(slowly, np.float32)

    def labels(self, block: list[Record]) -> list[str]:
        if self.label is None:
            return []
        labels = [check_label(cells[self.label].strip(), self.place(n)) for n, cells in block]
        if "" in labels and not self.unlabelled_line:
            self.unlabelled_line = block[labels.index("")][0]
        return labels

    def _checked(self, record: Record) -> Record:
        line, cells = record
        spare = cells[self.width :] + [cells[at] for at in self.unused if at < len(cells)]
        if len(cells) < self.width - (self.label == self.width - 1) or any(map(str.strip, spare)):
            raise ValueError(
                f"{self.place(line)} has {len(cells)} cells, but the table has "
                f"{len(self.names)} columns."
            )
        return line, cells + [""] * (self.width - len(cells))

    def _number(self, line: int, cells: list[str], at: int) -> float:
        value, cell = numbers.parse(cells[at], self.mark or "."), cells[at]
        if self.mark is None and "," in cell and numbers.is_number(cell):
            if not (mark := numbers.decimal_mark([cell])):
                raise ValueError(
                    f"{self.place(line, at)}: the comma in {quoted(cell)} may mark decimals or "
                    "thousands. Save the file with decimal points and no thousands separators."
                )
            value = numbers.parse(cell, mark)
        if value is not None and abs(value) <= float(np.finfo(np.float32).max):
            return value
        if not cell.strip():
            fault = "the cell is empty"
        elif value is None and numbers.is_number(cell):
            fault = f"{quoted(cell)} has another decimal mark than the other cells"
        else:
            fault = f"{quoted(cell)} is not a finite number"
        raise ValueError(f"{self.place(line, at)}: {fault}.")

    def place(self, line: int, column: int | None = None) -> str:
        if column is None:
            return f"{self.path}, line {line}"
        name = f" ({quoted(self.names[column])})" * self.layout.columns.has_header
        return f"{self.path}, line {line}, column {column + 1}{name}"
