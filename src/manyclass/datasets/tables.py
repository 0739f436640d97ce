"""CSV and TSV, as spreadsheets save them."""

import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import islice, repeat, zip_longest
from operator import itemgetter
from pathlib import Path

import numpy as np

from ..runtime.labels import label_sets, text_labels
from ..runtime.memory import require_memory
from ..runtime.rows import Array
from . import numbers
from .columns import Columns
from .dataset import Dataset, Schema
from .layout import Record, find_header, records, separator_for
from .text import check_label, first_lines, lines_of, quoted, split_labels

_BLOCK_CELLS, _LARGEST = 2**17, float(np.finfo(np.float32).max)


def read_table(path: Path, schema: Schema, labelled: bool) -> Dataset:
    table, blocks, kept = _Table(path, schema, labelled), [], list[tuple[int, int, str, str]]()
    # Lines above the data become blank, so that a title's quotes do not matter.
    lines = (line * (at > table.n_above) for at, line in enumerate(lines_of(path), 1))
    rows = map(table.checked, records(lines, table.separator, strict=True))
    while block := list(islice(rows, 1 + _BLOCK_CELLS // table.width)):
        blocks.append(table.texts(block) if table.schema.text else table.numbers(block))
        kept += map(table.beside_features, block)
        if len(blocks) % 256 == 0:
            require_memory(2 * len(blocks) * blocks[0].nbytes, f"Reading {path}")
    X = np.concatenate(blocks)
    # A class may be called "total" too, so the numbers must add up.
    is_total = len(X) > 2 and kept[-1][2].lower().rstrip("s:") in ("total", "grand total", "sum")
    if is_total and X.ndim == 2 and np.allclose(X[-1], X[:-1].sum(axis=0, dtype=float), rtol=1e-3):
        warnings.warn(f"{path} ends in a row of totals, which is left out.", stacklevel=2)
        X, kept = X[:-1], kept[:-1]
    line_numbers, places, labels, ids = zip(*kept, strict=True)
    y = table.labels(labels, line_numbers, labelled)
    table.columns.check_labels(y if labelled else None, schema)
    return Dataset(X, y, places=np.array(places), ids=np.array(ids, object), schema=table.schema)


class _Table:
    def __init__(self, path: Path, schema: Schema, labelled: bool) -> None:
        self.path, self.separator = path, separator_for(lines := first_lines(path), schema)
        rows = list(records(lines, self.separator))
        start, header = find_header([cells for *_, cells in rows], schema) if rows else (0, [])
        if not (sample := [cells for *_, cells in rows[start:]]):
            raise ValueError(f"{path} has no rows of numbers or text.")
        n_header_lines = 1 + "".join(header).count("\n")
        self.n_above = rows[start - 1][0] + n_header_lines - 1 if start else 0
        width = len(header) or Counter(map(len, sample)).most_common(1)[0][0]
        cells = list(zip_longest(*sample, [""] * width, fillvalue=""))
        names = [name.strip() for name in header] or [""] * width
        used = [at for at in range(width) if names[at] or any(map(str.strip, cells[at]))]
        self.names = {at: names[at] if header else str(at + 1) for at in used}
        samples = [cells[at][:-1] for at in used]
        numeric = list(map(numbers.is_numeric, samples))
        self.columns = Columns(str(path), [*self.names.values()], numeric, samples, bool(header))
        features, label, id_column, self.schema = self.columns.choose(schema, labelled)
        self.features, self.width = [used[at] for at in features], used[-1] + 1
        self.label, self.id = (None if at is None else used[at] for at in (label, id_column))
        self.unused = sorted(set(range(self.width)) - set(used))
        figures = () if self.schema.text else self.features
        self.mark = numbers.decimal_mark(cell for at in figures for cell in cells[at])

    def checked(self, record: Record) -> Record:
        line, place, cells = record
        spare = cells[self.width :] + [cells[at] for at in self.unused if at < len(cells)]
        if len(cells) < self.width - (self.label == self.width - 1) or any(map(str.strip, spare)):
            fault = f"has {len(cells)} cells, but the table has {len(self.names)} columns"
            raise ValueError(f"{self.place(line)} {fault}.")
        return line, place, cells + [""] * (self.width - len(cells))

    def numbers(self, block: list[Record]) -> Array:
        pick = itemgetter(*self.features)
        try:
            values = np.array([pick(cells) for *_, cells in block], float).reshape(len(block), -1)
            if self.mark != "," and np.abs(values).max() <= _LARGEST:
                return values.astype(np.float32)
        except ValueError:
            pass
        slowly = [
            [self._number(line, at, row[at]) for at in self.features] for line, _, row in block
        ]
        return np.array(slowly, np.float32)

    def texts(self, block: list[Record]) -> Array:
        return np.array(["\n".join(row[at] for at in self.features) for *_, row in block], object)

    def beside_features(self, record: Record) -> tuple[int, int, str, str]:
        line, place, cells = record
        label, own_id = ("" if at is None else cells[at].strip() for at in (self.label, self.id))
        return line, place, sys.intern(label), own_id  # so that a class's rows share one

    def labels(self, cells: Sequence[str], lines: Sequence[int], labelled: bool) -> Array | None:
        places = map(self.place, lines)
        if (separator := self.schema.label_separator) and any(cells):
            return label_sets(map(split_labels, cells, repeat(separator), places))
        if "" in cells and (labelled or any(cells)):
            fault = f"{self.place(lines[cells.index('')], self.label)}: the label is missing"
            if labelled:
                raise ValueError(f"{fault}.")
            warnings.warn(f"{fault}, so the labels are not used.", stacklevel=2)
        return text_labels(list(map(check_label, cells, places))) if all(cells) else None

    def _number(self, line: int, at: int, cell: str) -> float:
        try:
            return numbers.finite_number(cell, self.mark)
        except ValueError as error:
            raise ValueError(f"{self.place(line, at)}: {error}.") from None

    def place(self, line: int, column: int | None = None) -> str:
        if column is None:
            return f"{self.path}, line {line}"
        name = f" ({quoted(self.names[column])})" * self.columns.has_header
        return f"{self.path}, line {line}, column {column + 1}{name}"
