"""Excel and OpenDocument workbooks."""

import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from .dataset import Dataset, Schema
from .ods import CONTENT, read_ods
from .sheets import Sheet
from .tables import Table, read_table
from .text import listing, quoted
from .xlsx import WORKBOOK, read_xlsx

_SHOWN = SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet
_DAMAGE = BadZipFile, CalamineError, KeyError, ParseError, UnicodeError, zlib.error


def read_workbook(path: Path, sheet: str | None, schema: Schema, labelled: bool) -> Dataset:
    try:
        sheets = {name: cells for name, cells in _sheets(path, sheet).items() if cells.rows}
    except _DAMAGE as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}.") from error
    if not sheets:
        raise ValueError(f"{path} has no rows.")
    name = next(iter(sheets)) if len(sheets) == 1 else _only_table(path, sheets, schema, labelled)
    return read_table(sheets[name].grid(f"{path}#{name}", schema), schema, labelled)


def _sheets(path: Path, wanted: str | None) -> dict[str, Sheet]:
    """Return the sheet that is asked for, or all that are shown. A pipe has no suffix to go by."""
    parts = _parts(path)
    if CONTENT in parts:
        sheets, shown = read_ods(path)
        return {name: sheets[name] for name in _chosen(path, wanted, list(sheets), shown)}
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        shown = [tab.name for tab in book.sheets_metadata if (tab.visible, tab.typ) == _SHOWN]
        return {
            name: read_xlsx(path, name)
            if WORKBOOK in parts
            else Sheet.of(book.get_sheet_by_name(name, load_merged_cells=True))
            for name in _chosen(path, wanted, book.sheet_names, shown)
        }


def _parts(path: Path) -> list[str]:
    """An xls has none, though `is_zipfile` may find the archive of its theme inside it."""
    with path.open("rb") as file:
        return ZipFile(file).namelist() if file.read(2) == b"PK" else []


def _chosen(path: Path, wanted: str | None, names: list[str], shown: list[str]) -> Sequence[str]:
    if wanted is not None and wanted not in names:
        raise ValueError(f"{path} has no sheet {quoted(wanted)}: {_choose(path, names)}")
    return shown if wanted is None else [wanted]


def _only_table(path: Path, sheets: dict[str, Sheet], schema: Schema, labelled: bool) -> str:
    """Return the one sheet that has the columns that are needed."""
    tables, faults = [], []
    for name, sheet in sheets.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                Table(sheet.grid(f"{path}#{name}", schema), schema, labelled)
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
