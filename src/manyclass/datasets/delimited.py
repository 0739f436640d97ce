"""CSV and TSV: from lines to rows of cells."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .columns import LABEL_NAMES, folded
from .dataset import Schema
from .grid import Grid, Row, find_header, text_names
from .stray_quotes import BrokenRows
from .text import MAX_LINE_LENGTH, first_lines, lines_of, suffix_of

_SNIFF = "SELECT Delimiter FROM sniff_csv(?, all_varchar=1, null_padding=1, strict_mode=0)"
_DECIMAL_COMMA = re.compile(r"\d,\d+;")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))


def read_delimited(path: Path, schema: Schema) -> Grid:
    lines, every_line = first_lines(path, schema.encoding), lines_of(path, schema.encoding)
    is_tsv = suffix_of(path) in (".tsv", ".tab")
    separator = _separator_for(lines, schema, is_tsv)
    # One column has no tabs to tell by, and on a pipe it may well be CSV.
    may_be_plain = separator == "\t" or (
        separator == NO_SEPARATOR and (is_tsv or _has_stray_quotes(path, schema.encoding))
    )
    if may_be_plain and _lines_are_rows(path, lines, schema.encoding):
        separator, lines, every_line = "\t", list(map(_requoted, lines)), map(_requoted, every_line)
    first = list(rows_of(lines, separator))
    start, header = find_header(str(path), first, schema)
    n_above = first[start - 1].line + "".join(first[start - 1].cells).count("\n") if start else 0
    # Lines above the data become blank, so that a title's quotes do not matter.
    below = (line * (at > n_above) for at, line in enumerate(every_line, 1))
    return Grid(str(path), header, _checked_rows(below, separator, path, schema.encoding))


def rows_of(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """For a file's first lines, which may end inside quotes."""
    with suppress(_QuoteError):
        yield from _rows(lines, separator, None)


def _checked_rows(
    lines: Iterable[str], separator: str, path: Path, encoding: str | None
) -> Iterator[Row]:
    try:
        yield from _rows(lines, separator, broken := BrokenRows(separator))
    except _QuoteError as error:
        raise ValueError(f"{path}, line {error} has a stray quote or a huge cell.") from error
    broken.check(str(path), rows_of(lines_of(path, encoding), separator))


class _QuoteError(ValueError):
    """Holds the line."""


def _rows(lines: Iterable[str], separator: str, broken: BrokenRows | None) -> Iterator[Row]:
    """Yield the rows that hold anything. As in pandas, a row of empty cells takes a place."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=bool(broken))
    last = place = 0
    try:
        for cells in reader:
            if broken and reader.line_num > last + 1:
                broken.add(last + 1, cells)
            if is_filled := any(map(str.strip, cells)):
                yield Row(last + 1, place, cells)
            last, place = reader.line_num, place + (len(cells) > 1 or is_filled)
    except csv.Error as error:
        raise _QuoteError(last + 1) from error


def _has_stray_quotes(path: Path, encoding: str | None) -> bool:
    try:
        deque(csv.reader(lines_of(path, encoding), delimiter=NO_SEPARATOR, strict=True), 0)
    except csv.Error:
        return True
    return False


def _lines_are_rows(path: Path, first: list[str], encoding: str | None) -> bool:
    """A spreadsheet's quotes may hold tabs and line breaks, and then some line's tabs are off."""
    n_tabs = max(_QUOTED.sub("", line).count("\t") for line in first)
    return not any(
        line.count("\t") > n_tabs or (line.count("\t") < n_tabs and line.count('"') % 2)
        for line in lines_of(path, encoding)
        if '"' in line
    )


def _requoted(line: str) -> str:
    """Return a plain TSV's line as a spreadsheet would write it, so its quotes stay in the text."""
    if '"' not in line:
        return line
    return "\t".join(
        cell.strip() if _QUOTED.fullmatch(cell.strip()) else '"{}"'.format(cell.replace('"', '""'))
        for cell in line.rstrip("\r\n").split("\t")
    )


def _separator_for(lines: list[str], schema: Schema, is_tsv: bool) -> str:
    """Cells of text hold every separator, so a header with a name that is known decides."""
    if found := separator_naming(lines, text_names(schema)):
        return found
    lower_half = lines[len(lines) // 2 :]
    has_tabs = (is_tsv and schema.text_is_chosen) or "\t" in even_separators(lower_half)
    sniffed = "\t" if has_tabs else _sniffed(lines)
    for name in [schema.label] if schema.label else LABEL_NAMES:
        if found := separator_naming(lines, [name], (sniffed, *SEPARATORS)):
            return found
    return NO_SEPARATOR if sniffed == " " and (schema.takes_text or schema.text) else sniffed


def even_separators(lines: list[str]) -> list[str]:
    """Return those that every line has, and equally often."""
    counts = {mark: {line.count(mark) for line in lines if line.strip()} for mark in SEPARATORS}
    return [mark for mark, found in counts.items() if len(found) == 1 and 0 not in found]


def separator_naming(
    lines: list[str], names: Sequence[str], among: Sequence[str] = (NO_SEPARATOR, *SEPARATORS)
) -> str | None:
    """Return the separator under which one of the first lines has all of these names."""
    wanted = {folded(name) for name in names if not name.isdecimal()}
    first = [line[:4096] for line in lines if line.strip(SEPARATORS + " \r\n")][:5]
    for line, separator in product(first, among if wanted else ()):
        if any(wanted <= set(map(folded, row.cells)) for row in rows_of([line], separator)):
            return separator
    return None


def _sniffed(lines: list[str]) -> str:
    """DuckDB knows nothing of spaces, nor that a comma before a semicolon marks decimals."""
    import duckdb  # which a table with known columns of text need not wait for

    lines = [line.rstrip("\r\n")[:4096] for line in lines if line.strip()]
    offline: dict[str, Any] = {"autoinstall_known_extensions": False}
    with TemporaryDirectory() as folder, duckdb.connect(config=offline) as database:
        (path := Path(folder, "sample.csv")).write_text("\n".join(lines), "utf-8")
        try:
            separator = database.execute(_SNIFF, [str(path)]).fetchall()[0][0]
        except duckdb.Error as error:
            raise ValueError("The file's first lines do not make a table.") from error
    if 2 * sum(bool(_DECIMAL_COMMA.search(line)) for line in lines) > len(lines):
        return ";"
    return separator if separator in "".join(lines[len(lines) // 2 :]) else " "
