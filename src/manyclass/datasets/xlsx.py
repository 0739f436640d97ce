"""Excel's xlsx. Calamine reads the values, from a copy that makes up for three things it lacks.

It passes over a formula with no value, and over the format that shows 110 as 0110. And it
holds the whole rectangle around a sheet's cells, which one stray cell makes vast.
"""

import re
from io import BytesIO
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from python_calamine import CalamineWorkbook

from ..runtime.memory import require_memory
from .cells import UNCOMPUTED
from .sheets import Sheet

WORKBOOK = "xl/workbook.xml"
_START = r"<(?P<prefix>(?:\w+:)?)c(?=[\s>])(?P<attributes>[^>]*+)(?<!/)>"
_CELL = re.compile(rf"{_START}(?P<content>.*?)</(?P=prefix)c>", re.DOTALL)
_PLACE = re.compile(r"""\sr=["']([A-Z]+)(\d+)["']""")
_STYLE = re.compile(r"""\ss=["'](\d+)""")
_TYPE = re.compile(r"""\st=["'](\w+)["']""")
_FORMULA = re.compile(r"<(?:\w+:)?f[\s/>]")
_VALUE = re.compile(r"<(?:\w+:)?[vt](?:\s[^>]*)?(?<!/)>([^<]+)")
_PADDING = re.compile(r"0[0 -]*0")  # such as 0000 or 00-0000
_GROWTH = 8  # the bytes that one of markup takes while it is read


def read_xlsx(path: Path, name: str) -> Sheet:
    with ZipFile(path) as book, ZipFile(copy := BytesIO(), "w") as mended:
        parts = _sheet_parts(book)
        size = book.getinfo(parts[name]).file_size
        require_memory(_GROWTH * size, f"Reading {path}")
        cells = _Cells(book, book.read(parts[name]).decode())
        mended.writestr(parts[name], cells.mended())
        for part in set(book.namelist()) - set(parts.values()):
            if part.endswith((".xml", ".rels")):
                mended.writestr(part, book.read(part))
    copy.seek(0)
    with CalamineWorkbook.from_filelike(copy) as values:
        read = values.get_sheet_by_name(name, load_merged_cells=True)
    return Sheet.of(read, [int(row) - 1 for row in cells.rows], [*map(_number, cells.columns)])


class _Cells:
    """A sheet's markup, and the new places of the rows and columns that hold anything."""

    def __init__(self, book: ZipFile, markup: str) -> None:
        self.markup, self.paddings = markup, _paddings(book)
        # XlsxWriter stores 0 for every formula, and asks the spreadsheet to compute them.
        asked = _all(book, WORKBOOK, "calcPr")
        self.zero_is_no_value = any(each.get("fullCalcOnLoad") in ("1", "true") for each in asked)
        rows, columns = set[str](), set[str]()
        for cell in re.finditer(_START, markup):
            if not (place := _PLACE.search(cell["attributes"])):
                rows, columns = set(), set()  # such a cell follows the last, so none may move
                break
            columns.add(place[1])
            rows.add(place[2])
        self.rows = {row: at for at, row in enumerate(sorted(rows, key=int), 1)}
        self.columns = {old: _letters(at) for at, old in enumerate(sorted(columns, key=_number))}

    def mended(self) -> str:
        return _CELL.sub(self._cell, self.markup)

    def _cell(self, cell: re.Match[str]) -> str:
        prefix, attributes, content = cell.groups()
        if self.rows:
            attributes = _PLACE.sub(self._moved, attributes)
        if shown := self._shown(attributes, content):
            attributes = _TYPE.sub("", attributes) + ' t="str"'
            content = f"<{prefix}v>{shown}</{prefix}v>"
        return f"<{prefix}c{attributes}>{content}</{prefix}c>"

    def _moved(self, place: re.Match[str]) -> str:
        return f' r="{self.columns[place[1]]}{self.rows[place[2]]}"'

    def _shown(self, attributes: str, content: str) -> str | None:
        """Return the cell's text, if its value is not that."""
        is_formula = _FORMULA.search(content)
        padding = self.paddings and self.paddings.get(_found(_STYLE, attributes))
        if not (is_formula or padding):
            return None
        value, kind = _found(_VALUE, content), _found(_TYPE, attributes) or "n"
        if is_formula and (value == "0" and self.zero_is_no_value if value else kind != "str"):
            return UNCOMPUTED
        digits = value.removesuffix(".0")
        return _padded(digits, padding) if padding and kind == "n" and digits.isdecimal() else None


def _sheet_parts(book: ZipFile) -> dict[str, str]:
    links = _all(book, "xl/_rels/workbook.xml.rels", "Relationship")
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return {
        sheet.get("name", ""): str(PurePosixPath("/xl", targets[link]))[1:]
        for sheet in _all(book, WORKBOOK, "sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and link
    }


def _paddings(book: ZipFile) -> dict[str, str]:
    """Return the formats that pad a number with zeros, by the number of their style."""
    if (part := "xl/styles.xml") not in book.namelist():
        return {}
    formats = {
        each.get("numFmtId"): re.sub(r'[\\"]|;.*', "", each.get("formatCode", ""))
        for each in _all(book, part, "numFmts/{*}numFmt")
    }
    used = (formats.get(style.get("numFmtId"), "") for style in _all(book, part, "cellXfs/{*}xf"))
    return {str(at): code for at, code in enumerate(used) if _PADDING.fullmatch(code)}


def _padded(digits: str, padding: str) -> str:
    digits = digits.zfill(n_places := padding.count("0"))
    return digits[:-n_places] + padding.replace("0", "{}").format(*digits[-n_places:])


def _all(book: ZipFile, part: str, tag: str) -> list[Element]:
    return fromstring(book.read(part)).findall(f".//{{*}}{tag}")


def _found(pattern: re.Pattern[str], text: str) -> str:
    return found[1] if (found := pattern.search(text)) else ""


def _number(letters: str) -> int:
    """Column A is 0."""
    return 26 * (_number(letters[:-1]) + 1) + ord(letters[-1]) - ord("A") if letters else -1


def _letters(number: int) -> str:
    return _letters(number // 26 - 1) + chr(ord("A") + number % 26) if number >= 0 else ""
