"""Rows of cells under a header: what a CSV file, a sheet and JSON all become."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from .columns import LABEL_NAMES, folded
from .dataset import Schema
from .numbers import is_number, parse
from .text import SAMPLE_LINES, quoted


class Row(NamedTuple):
    """One row's cells, and where it stands in its file."""

    line: int  # from 1, for messages
    place: int  # from 0, for answers
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """A table of text cells, whose rows can be gone through once."""

    source: str
    header: list[str]  # empty if there is none
    rows: Iterator[Row]  # those that hold anything
    unit: str = "line"
    has_nulls: bool = False  # as JSON has, so that no word stands for a missing label
    sheet_columns: Sequence[int] = ()  # where each stands in a sheet, whose empty ones are skipped


def filled_rows(rows: Iterable[list[str]]) -> Iterator[Row]:
    return (Row(at + 1, at, cells) for at, cells in enumerate(rows) if _n_filled(cells))


def grid_of(
    source: str, rows: Iterator[Row], schema: Schema, unit: str, sheet_columns: Sequence[int] = ()
) -> Grid:
    """For rows that may start with titles and a header."""
    first = list(islice(rows, SAMPLE_LINES))
    start, header = find_header(source, first, schema)
    n_above = first[start - 1].place + 1 if start else 0
    below = (Row(line, at - n_above, cells) for line, at, cells in chain(first[start:], rows))
    return Grid(source, header, below, unit, sheet_columns=sheet_columns)


def find_header(source: str, rows: list[Row], schema: Schema) -> tuple[int, list[str]]:
    """Return where the data starts, and the header if there is one."""
    if not rows:
        raise ValueError(f"{source} has no rows.")
    at = header_naming_text(rows, schema)
    at, is_header = _first_of_table(rows, schema) if at is None else (at, True)
    if 0 < at < len(rows):
        title = quoted(next(filter(str.strip, rows[0].cells)))
        message = f"{source}: titles above the table, such as {title}, are left out: {at:,}."
        warnings.warn(message, stacklevel=2)
    return (at + 1, rows[at].cells) if is_header else (at, [])


def text_names(schema: Schema) -> list[str]:
    """Return the names that a header would have for the text."""
    names = [name for name in schema.text or () if not name.isdecimal()]
    return names or ["text"] * (schema.takes_text and not schema.text_is_chosen)


def header_naming_text(rows: list[Row], schema: Schema) -> int | None:
    """A text may read just like a column's name, so all that is above must be titles."""
    wanted = set(map(folded, text_names(schema)))
    for at, row in enumerate(rows):
        if (wanted or {"text"}) <= set(map(folded, row.cells)):
            is_sure = len(wanted) > 1 or (_names_columns(row, schema) and _n_filled(row.cells) > 1)
            if is_sure or (wanted and _is_under_titles(rows, at)):
                return at
    return None


def _first_of_table(rows: list[Row], schema: Schema) -> tuple[int, bool]:
    """Return the first row under the titles, which are narrower, and whether it is a header."""
    table = [row.cells for row in rows]
    named, filled = [_names_columns(row, schema) for row in rows], list(map(_n_filled, table))
    width = Counter(filled[len(rows) // 2 :]).most_common(1)[0][0]
    wide = [at for at, n_cells in enumerate(filled) if n_cells >= max(min(2, width), width - 1)]

    def likeliest(headers: list[int]) -> int:
        return max(headers, key=lambda at: (named[at], filled[at]))

    n_numbers = sorted(sum(map(is_number, cells)) for cells in table[-5:])[min(len(rows), 5) // 2]
    if not n_numbers or any(map(str.isdecimal, schema.text or ())):
        # Among words, any row looks like a header.
        at = likeliest([at for at in wide[:3] if at == wide[0] or _is_under_titles(rows, at)])
        if (named[at] and _is_under_titles(rows, at)) or not _is_data(table[at:], schema):
            return at, True
        is_title = _follows_gap(rows, at) or all(len(row) < len(table[at]) for row in table[:at])
        return at * is_title, False

    headers: list[int] = []
    for at, cells in enumerate(table):
        if 2 * sum(map(is_number, cells)) <= n_numbers:
            headers += [at] * (at in wide)
        elif not headers and at in wide and (named[at] or _is_a_scale(cells, table[at + 1 :][:20])):
            headers.append(at)
        elif 2 * filled[at] > width:
            break
    else:
        at = len(rows)
    return (likeliest(headers), True) if headers else (at, False)


def _n_filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _names_columns(row: Row, schema: Schema) -> bool:
    labels = {*LABEL_NAMES, folded(schema.label or "label")}
    words = {folded(cell) for cell in row.cells if not cell.isdecimal()}
    return bool(labels & words) or set() < set(schema.features or ()) <= set(row.cells)


def _is_under_titles(rows: list[Row], at: int) -> bool:
    width = _n_filled(rows[at].cells)
    return all(_n_filled(row.cells) < width for row in rows[:at]) or _follows_gap(rows, at)


def _follows_gap(rows: list[Row], at: int) -> bool:
    """Whether an empty row sets this one apart from those above, and not from the next."""

    def is_apart(upper: Row, lower: Row) -> bool:
        return lower.line > upper.line + 1 + "".join(upper.cells).count("\n")

    return 0 < at < len(rows) - 1 and is_apart(*rows[at - 1 : at + 1]) > is_apart(*rows[at:][:2])


def _is_data(table: list[list[str]], schema: Schema) -> bool:
    """The first row is data if columns are asked for by number, or its cells come again."""
    numbers = {name for name in (*(schema.text or ()), schema.label or "") if name.isdecimal()}
    pairs = (pair for row in table[1:] for pair in zip(table[0], row, strict=False))
    return bool(numbers - set(table[0])) or any(top == cell != "" for top, cell in pairs)


def _is_a_scale(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row's numbers name columns, as years, wavelengths and pandas' 0, 1, 2 do."""

    def is_scale(row: list[str]) -> bool:
        steps = np.diff([number for cell in row if (number := parse(cell, ".")) is not None])
        is_even = len(steps) >= 2 - ("y" in row) and len(set(steps)) == 1
        return (is_even or len(steps) >= 7) and abs(np.sign(steps).sum()) == len(steps)

    counting = [cell for cell in cells if is_number(cell)][:2] == ["0", "1"]
    return is_scale(cells) and (counting or len(below) >= 5 > 3 * sum(map(is_scale, below)))
