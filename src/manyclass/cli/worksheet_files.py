"""A worksheet as a file: CSV, TSV, JSON Lines or a workbook."""

import csv
import json
import math
from collections.abc import Callable, Iterable
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, TextIO

from ..heads.certificate import plain
from ..runtime.files import replacing
from .worksheet import Line, csv_lines

Writer = Callable[[BinaryIO, list[str], Iterable[Line]], None]

_SHEET_ROWS, _CELL_CHARACTERS = 2**20, 32_767
_EXACT_DIGITS = 15  # of a spreadsheet's numbers


def writer_for(path: Path) -> Callable[[list[str], Iterable[Line]], None]:
    """Refuse an unknown kind now, before the work is done."""
    if (write := _WRITERS.get(path.suffix.lower())) is None:
        raise ValueError(f"{path} must end in {', '.join(_WRITERS)}, which says how to write it.")

    def whole_or_not_at_all(header: list[str], lines: Iterable[Line]) -> None:
        with replacing(path) as file:
            write(file, header, lines)

    return whole_or_not_at_all


def _as_text(write: Callable[[TextIO, list[str], Iterable[Line]], None]) -> Writer:
    def to_bytes(file: BinaryIO, header: list[str], lines: Iterable[Line]) -> None:
        text = TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
        try:
            write(text, header, lines)
        finally:
            text.detach()  # which flushes it, and leaves the file to its owner

    return to_bytes


def _delimited(dialect: type[csv.Dialect]) -> Writer:
    def write(text: TextIO, header: list[str], lines: Iterable[Line]) -> None:
        csv_lines(text, header, dialect)(lines)

    return _as_text(write)


def _json_lines(text: TextIO, header: list[str], lines: Iterable[Line]) -> None:
    for line in lines:
        record = dict(zip(header, map(_finite, line), strict=True))
        text.write(json.dumps(record, ensure_ascii=False) + "\n")


def _finite(cell: Any) -> Any:
    if cell is None or (isinstance(cell, float) and not math.isfinite(cell)):
        return None
    return plain(cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell)


def _workbook(file: BinaryIO, header: list[str], lines: Iterable[Line]) -> None:
    """Text is stored as text, so a code keeps its zeros, also when a reviewer types over it."""
    from xlsxwriter import Workbook

    with (
        TemporaryDirectory() as folder,
        Workbook(file, {"constant_memory": True, "tmpdir": folder}) as book,
    ):
        sheet, as_text = book.add_worksheet("Answers"), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(header) + 3, 16, as_text)
        for column, name in enumerate(header):
            sheet.write_string(0, column, name, book.add_format({"bold": True}))
        general = book.add_format()
        for row, line in enumerate(lines, 1):
            if row == _SHEET_ROWS:
                raise ValueError(f"A workbook holds only {row - 1:,} answers: write CSV instead.")
            for column, cell in enumerate(map(_finite, line)):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell, general)
                elif isinstance(cell, float | int) and abs(cell) < 10**_EXACT_DIGITS:
                    sheet.write_number(row, column, cell, general)
                elif cell is not None and len(text := str(cell)) > _CELL_CHARACTERS:
                    raise ValueError(
                        f"A workbook's cell holds only {_CELL_CHARACTERS:,} characters, but "
                        f"{header[column]!r} has one of {len(text):,}: write CSV instead."
                    )
                elif cell is not None:
                    sheet.write_string(row, column, text.encode(errors="replace").decode(), as_text)


_WRITERS: dict[str, Writer] = {
    ".csv": _delimited(csv.excel),
    ".tsv": _delimited(csv.excel_tab),
    ".jsonl": _as_text(_json_lines),
    ".ndjson": _as_text(_json_lines),
    ".xlsx": _workbook,
}
