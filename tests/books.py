"""Small workbooks, as bytes."""

import datetime
import io
from typing import NamedTuple
from xml.sax.saxutils import escape
from zipfile import ZipFile

import openpyxl


class Shown(NamedTuple):
    """A number, in a format that pads it with zeros."""

    value: int
    width: int = 4


def xlsx(rows, strays=(), merged=None):
    """`strays` are (row, column, value), and `merged` is (top, bottom, column), all from 0."""
    sheet = (book := openpyxl.Workbook()).active
    for row, column, value in _cells(rows, strays):
        cell = sheet.cell(row + 1, column + 1, value.value if isinstance(value, Shown) else value)
        if isinstance(value, Shown):
            cell.number_format = "0" * value.width
    if merged:
        top, bottom, column = (at + 1 for at in merged)
        sheet.merge_cells(None, top, column, bottom, column)
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(rows, strays=(), merged=None):
    table, last = {}, -1
    for row, column, value in _cells(rows, strays):
        is_hidden = merged and column == merged[2] and merged[0] < row <= merged[1]
        table.setdefault(row, {}).update({} if is_hidden else {column: value})
    body = ""
    for row, cells in sorted(table.items()):
        if row > last + 1:
            body += f'<table:table-row table:number-rows-repeated="{row - last - 1}"/>'
        body, last, left = body + "<table:table-row>", row, -1
        for column, value in sorted(cells.items()):
            if column > left + 1:
                body += f'<table:table-cell table:number-columns-repeated="{column - left - 1}"/>'
            span = merged[1] - row + 1 if merged and (row, column) == merged[::2] else 1
            body += f'<table:table-cell table:number-rows-spanned="{span}" {_ods_value(value)}'
            body, left = body + "</table:table-cell>", column
        body += "</table:table-row>"
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text"))
    with ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


def _cells(rows, strays):
    cells = [(row, at, value) for row, values in enumerate(rows) for at, value in enumerate(values)]
    return [cell for cell in (*cells, *strays) if cell[2] is not None]


def _ods_value(value):
    match value:
        case Shown(number, width):
            return f'office:value-type="float" office:value="{number}">{_p(f"{number:0{width}}")}'
        case int() | float():
            return f'office:value-type="float" office:value="{value}">{_p(str(value))}'
        case datetime.date():
            return f'office:value-type="date" office:date-value="{value}">{_p(f"{value:%b-%y}")}'
    if value.startswith("="):
        return f'table:formula="of:{value}">'
    return f'office:value-type="string">{"".join(map(_p, value.splitlines()))}'


def _p(text):
    return f"<text:p>{escape(text).replace('  ', ' <text:s/>')}</text:p>"
