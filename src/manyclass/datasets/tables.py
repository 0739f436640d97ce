"""From rows of cells to features or texts, and labels."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from operator import itemgetter

import numpy as np

from ..runtime.memory import require_memory
from ..runtime.rows import Array
from . import numbers
from .cells import UNCOMPUTED
from .columns import Columns
from .dataset import Dataset, Schema
from .footers import TOTAL, Footer
from .grid import Grid, Row
from .labels import NULL_WORDS, labels_of
from .text import SAMPLE_LINES, quoted

_BLOCK_CELLS = 2**17


def read_table(grid: Grid, schema: Schema, labelled: bool) -> Dataset:
    table, blocks, kept = Table(grid, schema, labelled), [], list[tuple[int, int, str, list[str]]]()
    rows = table.rows()
    while block := list(islice(rows, 1 + _BLOCK_CELLS // (table.width + table.n_values))):
        blocks.append(table.texts(block) if table.schema.text else table.numbers(block))
        kept += map(table.beside_features, block)
        if len(blocks) % 256 == 0:
            require_memory(2 * len(blocks) * blocks[0].nbytes, f"Reading {grid.source}")
    X = np.concatenate(blocks)
    # A class may be called "total" too, so the numbers must add up.
    is_total = len(X) > 2 and TOTAL.fullmatch(kept[-1][2])
    if is_total and X.ndim == 2 and np.allclose(X[-1], X[:-1].sum(axis=0, dtype=float), rtol=1e-3):
        warnings.warn(f"{grid.source} ends in a row of totals, which is left out.", stacklevel=2)
        X, kept = X[:-1], kept[:-1]
    lines, places, cells, ids = zip(*kept, strict=True)
    null_words = frozenset() if grid.has_nulls else NULL_WORDS
    y = labels_of(cells, schema, lambda at: table.place(lines[at], table.label), null_words)
    table.columns.check_labels(X, y if labelled else None, schema)
    return Dataset(
        X,
        y,
        places=np.array(places),
        ids=np.array(ids, object),
        schema=table.schema,
        stored_as=table.stored_as,
    )


class Table:
    """What a grid's columns are for, as its first rows show."""

    def __init__(self, grid: Grid, schema: Schema, labelled: bool) -> None:
        self.grid, header, self.first = grid, grid.header, _first_rows(grid.rows)
        if not (sample := [row.cells for row in self.first]):
            raise ValueError(f"{grid.source} has no rows of numbers or text.")
        width = len(header) or Counter(map(len, sample)).most_common(1)[0][0]
        cells = list(zip_longest(*sample, [""] * width, fillvalue=""))
        names = [name.strip() for name in header] or [""] * width
        # In a sheet, a few cells under no name are jottings beside the table.
        n_stray = len(sample) // 10 if header and grid.sheet_columns else 0
        n_filled = [sum(map(bool, map(str.strip, column))) for column in cells]
        used = [at for at in range(width) if names[at] or n_filled[at] > n_stray]
        self.names = {at: names[at] if header else str(self._number(at)) for at in used}
        if UNCOMPUTED in names:
            raise _uncomputed(f"{grid.source}, header")
        samples = [cells[at][:-1] for at in used]
        numeric = list(map(numbers.is_numeric, samples))
        self.columns = Columns(
            grid.source,
            [*self.names.values()],
            numeric,
            samples,
            bool(header),
            header_is_a_guess=bool(header) and not grid.has_nulls,
        )
        features, label, ids, self.schema = self.columns.choose(schema, labelled)
        self.features, self.width = [used[at] for at in features], used[-1] + 1
        self.label, *self.ids = (None if at is None else used[at] for at in (label, *ids))
        self.unused = sorted(set(range(self.width)) - set(used))
        figures = () if self.schema.text else self.features
        self.mark = numbers.decimal_mark(cell for at in figures for cell in cells[at])
        self.n_values = sum(len(numbers.items(cells[at][0])) for at in figures)
        self.asked, self.stored_as = schema, dict[str, type]()

    def rows(self) -> Iterator[Row]:
        """Yield rows of the table's width. Files that were joined repeat their header."""
        rows: Iterator[Row] = chain(self.first, self.grid.rows)
        if is_sheet := bool(self.grid.sheet_columns):
            rows = self._within_table(rows)
        are_texts = bool(self.schema.text)
        footer = Footer(self.grid, self.asked, self.features, are_texts, self.label, self.width)
        for line, place, cells in footer.rows_above(rows):
            if is_sheet:
                self._note_stored(line, cells)
            spare = cells[self.width :] + [cells[at] for at in self.unused if at < len(cells)]
            is_short = len(cells) < self.width - (self.label == self.width - 1)
            if is_short or any(map(str.strip, spare)):
                fault = f"has {len(cells)} cells, but the table has {len(self.names)} columns"
                raise ValueError(f"{self.place(line)} {fault}.")
            if line > self.first[0].line and self.width > 1 and cells == self.grid.header:
                warnings.warn(f"{self.grid.source} repeats its header: left out.", stacklevel=2)
            else:
                yield Row(line, place, cells + [""] * (self.width - len(cells)))

    def _within_table(self, rows: Iterator[Row]) -> Iterator[Row]:
        """In a sheet, unlike in CSV, a cell beside the table cannot have shifted the others."""
        beside = [at for at in range(len(self.grid.sheet_columns)) if at not in self.names]
        has_told = False
        for row in rows:
            for at in filter(row.cells.__getitem__, beside):
                if not has_told:
                    message = "cells beside the table, such as this, are left out."
                    warnings.warn(f"{self.place(row.line)}: {message}", stacklevel=2)
                row.cells[at], has_told = "", True
            if any(row.cells):
                yield row

    def _note_stored(self, line: int, cells: list[str]) -> None:
        """A label counts as text if any of its cells is."""
        label = () if self.label is None or self.asked.skips_labels else (self.label,)
        for at in (*self.features, *self.ids, *label) if UNCOMPUTED in cells else ():
            if at is not None and cells[at] == UNCOMPUTED:
                raise _uncomputed(self.place(line, at))
        for cell in (cells[at] for at in label):
            if self.stored_as.get(cell) is not str:
                self.stored_as[cell] = type(cell)

    def numbers(self, block: list[Row]) -> Array:
        pick = itemgetter(*self.features)
        is_plain = self.n_values == len(self.features)
        rows = [pick(row.cells) if is_plain else self._unpacked(row) for row in block]
        with suppress(ValueError):
            values = np.array(rows, float).reshape(len(block), -1)
            if self.mark != "," and np.abs(values).max() <= numbers.LARGEST:
                return values.astype(np.float32)
        return np.array([self._slowly(row) for row in block], np.float32)

    def texts(self, block: list[Row]) -> Array:
        return np.array(["\n".join(row[at] for at in self.features) for *_, row in block], object)

    def beside_features(self, row: Row) -> tuple[int, int, str, list[str]]:
        label, *ids = (
            "" if at is None else row.cells[at].strip() for at in (self.label, *self.ids)
        )
        return row.line, row.place, sys.intern(label), ids  # so that a class's rows share one

    def _unpacked(self, row: Row) -> list[str]:
        values = [item for at in self.features for item in numbers.items(row.cells[at])]
        if len(values) != self.n_values:
            fault = f"has {len(values):,} numbers, but the first has {self.n_values:,}"
            raise ValueError(f"{self.place(row.line)} {fault}.")
        return values

    def _slowly(self, row: Row) -> list[float]:
        self._unpacked(row)  # for its check
        values = []
        for at in self.features:
            try:
                for item in numbers.items(row.cells[at]):
                    values.append(numbers.finite_number(item, self.mark))
            except ValueError as error:
                raise ValueError(f"{self.place(row.line, at)}: {error}.") from None
        return values

    def place(self, line: int, column: int | None = None) -> str:
        row = f"{self.grid.source}, {self.grid.unit} {line}"
        if column is None:
            return row
        name = f" ({quoted(self.names[column])})" * self.columns.has_header
        return f"{row}, column {self._number(column)}{name}"

    def _number(self, column: int) -> int:
        return 1 + (self.grid.sheet_columns[column] if self.grid.sheet_columns else column)


def _uncomputed(place: str) -> ValueError:
    return ValueError(
        f"{place}: a formula has no stored value. Open the workbook in a spreadsheet and save it."
    )


def _first_rows(rows: Iterator[Row]) -> list[Row]:
    """Return enough to tell the columns by, and fewer of a wide table."""
    first = list(islice(rows, 24))
    n_cells = max((len(row.cells) for row in first), default=1)
    return first + list(islice(rows, min(SAMPLE_LINES - 24, 2**14 // n_cells)))
