"""A workbook's sheet, as only the cells that hold anything: a stray one far away costs nothing."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

from python_calamine import CalamineSheet, CellError

from .cells import Date, number_cell
from .dataset import Schema
from .grid import Grid, Row, grid_of


@dataclass
class Sheet:
    """Cells by row and then by column, both from 0."""

    rows: dict[int, dict[int, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, read: CalamineSheet, rows: Sequence[int] = (), columns: Sequence[int] = ()) -> Self:
        """`rows` and `columns` say where those that were read belong, if they were moved."""
        sheet = cls()
        values: list[Any] = read.to_python(skip_empty_area=False, preserve_errors=True)
        for row, cells in zip(rows or count(), values, strict=False):
            sheet.put(row, zip(columns or count(), map(_as_text, cells), strict=False))
        for (top, left), (bottom, right) in read.merged_cell_ranges:
            sheet.merge(top, left, bottom, right)
        return sheet

    def put(self, row: int, cells: Iterable[tuple[int, str]]) -> None:
        if filled := {column: cell for column, cell in cells if cell.strip()}:
            self.rows.setdefault(row, {}).update(filled)

    def merge(self, top: int, left: int, bottom: int, right: int) -> None:
        """Cells that are merged down a column show one value for all of their rows."""
        if left == right and (cell := self.rows.get(top, {}).get(left)):
            for row in filter(self.rows.__contains__, range(top + 1, bottom + 1)):
                self.rows[row][left] = cell

    def grid(self, source: str, schema: Schema) -> Grid:
        columns = sorted(set[int]().union(*self.rows.values()))
        return grid_of(source, self._rows(columns), schema, "row", columns)

    def _rows(self, columns: list[int]) -> Iterator[Row]:
        for at, cells in sorted(self.rows.items()):
            yield Row(at + 1, at, [cells.get(column, "") for column in columns])


def _as_text(value: Any) -> str:
    match value:
        case str() | bool():
            return str(value)
        case float() | int():
            return number_cell(value)
        case datetime.date() | datetime.time() | datetime.timedelta():
            return Date(value)
    assert isinstance(value, CellError)
    return value.value
