"""OpenDocument sheets. Calamine tells nothing of their merged cells, formulas or formats."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from ..runtime.memory import require_memory
from .cells import UNCOMPUTED, Date, is_error, number_cell
from .sheets import Sheet

CONTENT = "content.xml"
_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
_SPACES = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_PADDED = re.compile(r"0\d+|\d+(-\d+)+")  # as the formats 0000 and 00-0000 show a number
_CELL_BYTES = 100
_MANY_CELLS = 2**16


def read_ods(path: Path) -> tuple[dict[str, Sheet], list[str]]:
    """Return every sheet by its name, and the names of those that are shown."""
    sheets, shown, hidden_styles = dict[str, Sheet](), list[str](), set[str | None]()
    sheet, merged, row = Sheet(), list[tuple[int, int, int, int]](), 0
    with ZipFile(path) as book, book.open(CONTENT) as content:
        for _, element in iterparse(content):
            if element.tag == f"{_TABLE}table-row":
                row += _read_row(element, row, sheet, merged)
                element.clear()
            elif element.tag == f"{_TABLE}table":
                for corners in merged:
                    sheet.merge(*corners)
                sheets[name := element.get(f"{_TABLE}name", "")] = sheet
                shown += [name] * (element.get(f"{_TABLE}style-name") not in hidden_styles)
                sheet, merged, row = Sheet(), [], 0
            elif element.tag == f"{_STYLE}style" and any(
                part.get(f"{_TABLE}display") == "false" for part in element
            ):
                hidden_styles.add(element.get(f"{_STYLE}name"))
    return sheets, shown


def _read_row(row: Element, top: int, sheet: Sheet, merged: list[tuple[int, int, int, int]]) -> int:
    """Return how many rows it stands for: equal neighbours are written once, with their count."""
    n_rows, left = _count(row, "rows-repeated"), 0
    for cell in row:
        n_columns = _count(cell, "columns-repeated")
        if (text := _value(cell)).strip():
            if n_rows * n_columns > _MANY_CELLS:
                require_memory(_CELL_BYTES * n_rows * n_columns, "Reading the sheet")
            for at in range(top, top + n_rows):
                sheet.put(at, ((column, text) for column in range(left, left + n_columns)))
            if (height := _count(cell, "rows-spanned")) > 1:
                right = left + _count(cell, "columns-spanned") - 1
                merged.append((top, left, top + height - 1, right))
        left += n_columns
    return n_rows


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _value(cell: Element) -> str:
    paragraphs, kind = cell.findall(f"{_TEXT}p"), cell.get(f"{_OFFICE}value-type")
    shown = "\n".join(map(_text, paragraphs))
    if kind in ("date", "time"):
        return Date(cell.get(f"{_OFFICE}{kind}-value", shown).replace("T", " "))
    if kind == "boolean":
        return cell.get(f"{_OFFICE}boolean-value", shown).capitalize()
    stored = cell.get(f"{_OFFICE}string-value")
    value = None if kind == "string" else cell.get(f"{_OFFICE}value")
    if cell.get(f"{_TABLE}formula") and not paragraphs and stored is None and value in (None, "0"):
        return UNCOMPUTED
    if not value or is_error(shown):  # an error may have the value 0
        return stored or shown
    is_padded = _PADDED.fullmatch(shown) and float(shown.replace("-", "")) == float(value)
    return shown if is_padded else number_cell(float(value))


def _text(element: Element) -> str:
    if element.tag in _SPACES:
        return _SPACES[element.tag] * min(int(element.get(f"{_TEXT}c", 1)), _MANY_CELLS)
    return (element.text or "") + "".join(_text(part) + (part.tail or "") for part in element)
