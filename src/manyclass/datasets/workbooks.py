"""Excel and OpenDocument workbooks."""

import warnings
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from .dataset import Dataset, Schema
from .grid import Grid, filled_rows, grid_of
from .tables import Table, read_table
from .text import listing, quoted

_VISIBLE = SheetVisibleEnum.Visible


def read_workbook(path: Path, sheet: str | None, schema: Schema, labelled: bool) -> Dataset:
    sheets = _sheets(path, sheet)
    name = next(iter(sheets)) if len(sheets) == 1 else _only_table(path, sheets, schema, labelled)
    return read_table(_grid(path, sheets[name], schema), schema, labelled)


def _sheets(path: Path, wanted: str | None) -> dict[str, Any]:
    """Return the sheet that is asked for, or all that are shown and hold anything."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if wanted is not None and wanted not in book.sheet_names:
                advice = _choose(path, book.sheet_names)
                raise ValueError(f"{path} has no sheet {quoted(wanted)}: {advice}")
            shown = [tab.name for tab in book.sheets_metadata if tab.visible == _VISIBLE]
            sheets = map(book.get_sheet_by_name, shown if wanted is None else [wanted])
            if filled := {sheet.name: sheet for sheet in sheets if sheet.height}:
                return filled
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}.") from error
    raise ValueError(f"{path} has no rows.")


def _only_table(path: Path, sheets: dict[str, Any], schema: Schema, labelled: bool) -> str:
    """Return the one sheet that has the columns that are needed."""
    tables, faults = [], []
    for name, sheet in sheets.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                Table(_grid(path, sheet, schema), schema, labelled)
            tables.append(name)
        except ValueError as error:
            faults.append(str(error))
    if len(tables) > 1:
        raise ValueError(f"{path} has {len(tables)} tables: {_choose(path, tables)}")
    if not tables:
        raise ValueError(" ".join(faults))
    message = f"{path}: only the sheet {quoted(tables[0])} is read, as no other has the columns."
    warnings.warn(message, stacklevel=2)
    return tables[0]


def _choose(path: Path, names: list[str]) -> str:
    return f"choose among {listing(list(map(quoted, names)))}, as in '{path}#{names[0]}'."


def _grid(path: Path, sheet: Any, schema: Schema) -> Grid:
    """Cells that are merged down a column show one value for all of their rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = rows[top][left : left + 1]
    cells = (list(map(_as_typed, row)) for row in rows)
    return grid_of(f"{path}#{sheet.name}", filled_rows(cells), schema, "row")


def _as_typed(cell: Any) -> str:
    """A workbook keeps every number as a float."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
