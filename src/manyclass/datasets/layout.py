"""Find a CSV file's separator and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from .columns import LABEL_NAMES, folded
from .dataset import Schema
from .numbers import is_number, parse
from .text import MAX_LINE_LENGTH

_SNIFF = "SELECT Delimiter FROM sniff_csv(?, all_varchar=1, null_padding=1, strict_mode=0)"
_DECIMAL_COMMA = re.compile(r"\d,\d+;")

SEPARATORS, NO_SEPARATOR = ",\t;|", "\x1f"
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))

Record = tuple[int, int, list[str]]  # a row's line, its place among the rows, and its cells


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Record]:
    """Yield the rows that hold anything. As in pandas, a row of empty cells takes a place."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    last = place = 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield last + 1, place, cells
            last, place = reader.line_num, place + (len(cells) > 1 or any(map(str.strip, cells)))
    except csv.Error as error:
        if strict:
            raise ValueError(f"Line {last + 1} has a stray quote or a huge cell.") from error


def separator_for(lines: list[str], schema: Schema) -> str:
    """Cells of text hold every separator, so a header with a name that is known decides."""
    if found := separator_naming(lines, schema.text or ()):
        return found
    sniffed = _sniffed(lines)
    for name in [schema.label] if schema.label else LABEL_NAMES:
        if found := separator_naming(lines, [name], (sniffed, *SEPARATORS)):
            return found
    return NO_SEPARATOR if sniffed == " " and (schema.takes_text or schema.text) else sniffed


def separator_naming(
    lines: list[str], names: Sequence[str], among: Sequence[str] = (NO_SEPARATOR, *SEPARATORS)
) -> str | None:
    """Return the separator under which one of the first lines has all of these names."""
    wanted = {folded(name) for name in names if not name.isdecimal()}
    first = [line[:4096] for line in lines if line.strip(SEPARATORS + " \r\n")][:5]
    for separator, line in product(among if wanted else (), first):
        if any(wanted <= set(map(folded, cells)) for *_, cells in records([line], separator)):
            return separator
    return None


def _sniffed(lines: list[str]) -> str:
    """DuckDB knows nothing of spaces, nor that a comma before a semicolon marks decimals."""
    import duckdb  # which a table with known columns of text need not wait for

    lines = [line.rstrip("\r\n")[:4096] for line in lines if line.strip()]
    with TemporaryDirectory() as folder, duckdb.connect() as database:
        (path := Path(folder, "sample.csv")).write_text("\n".join(lines), "utf-8")
        try:
            separator = database.execute(_SNIFF, [str(path)]).fetchall()[0][0]
        except duckdb.Error as error:
            raise ValueError("The file's first lines do not make a table.") from error
    if 2 * sum(bool(_DECIMAL_COMMA.search(line)) for line in lines) > len(lines):
        return ";"
    return separator if separator in "".join(lines[len(lines) // 2 :]) else " "


def find_header(rows: list[list[str]], schema: Schema) -> tuple[int, list[str]]:
    """Return where the data starts, and the header if there is one. Titles are narrower."""
    texts = {folded(name) for name in schema.text or () if not name.isdecimal()}
    for at, cells in enumerate(rows if texts else ()):
        if texts <= set(map(folded, cells)):
            return at + 1, cells
    labels, features = {*LABEL_NAMES, folded(schema.label or "label")}, set(schema.features or ())
    named = [bool(labels & set(map(folded, r))) or set() < features <= set(r) for r in rows]
    filled = [sum(map(bool, map(str.strip, cells))) for cells in rows]
    width = Counter(filled[len(rows) // 2 :]).most_common(1)[0][0]
    usual = sorted(sum(map(is_number, cells)) for cells in rows[-5:])[min(len(rows), 5) // 2]
    heading: list[int] = []
    for at, cells in enumerate(rows):
        is_wide = filled[at] >= max(min(2, width), width - 1)
        if 2 * sum(map(is_number, cells)) <= usual or not usual:
            heading += [at] * is_wide
        elif not heading and is_wide and (named[at] or _is_a_scale(cells, rows[at + 1 :][:20])):
            heading.append(at)
        elif 2 * filled[at] > width:
            break
    else:
        at = len(rows)
    if heading:  # with no numbers to tell them by, every row looks like a header
        at = max(heading if usual else heading[:3], key=lambda at: (named[at], filled[at]))
        comes_again = any(
            a == b != "" for row in rows[at + 1 :] for a, b in zip(rows[at], row, strict=False)
        )
        if not (usual or named[at]) and comes_again:
            return at, []
    return (at + 1, rows[at]) if heading else (at, [])


def _is_a_scale(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row's numbers name columns, as years, wavelengths and pandas' 0, 1, 2 do."""

    def is_scale(row: list[str]) -> bool:
        steps = np.diff([number for cell in row if (number := parse(cell, ".")) is not None])
        is_even = len(steps) >= 2 - ("y" in row) and len(set(steps)) == 1
        return (is_even or len(steps) >= 7) and abs(np.sign(steps).sum()) == len(steps)

    counting = [cell for cell in cells if is_number(cell)][:2] == ["0", "1"]
    return is_scale(cells) and (counting or len(below) >= 5 > 3 * sum(map(is_scale, below)))
