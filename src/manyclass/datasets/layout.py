"""Find a CSV file's separator and header from its first lines."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from .columns import LABEL_NAMES, Columns, folded
from .numbers import is_number
from .text import lines_of

_SEPARATORS = ",;\t| "
_SAMPLE_LINES, _SAMPLE_LENGTH = 200, 2**17
_SHEET_ERRORS = ("", "na", "n/a", "nan", "null", "#n/a", "?", "-")

Record = tuple[int, list[str]]  # a row's line number and its cells


@dataclass(frozen=True)
class Layout:
    separator: str
    sample: list[Record]  # the first rows of data
    positions: list[int]  # of the columns that hold anything
    columns: Columns


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Record]:
    """Yield the rows that hold anything."""
    reader, last = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield last + 1, cells
            last = reader.line_num
    except csv.Error as error:
        if strict:
            raise ValueError(
                f"Line {last + 1} has a stray quote or a huge cell: {error}."
            ) from error


def find_layout(path: Path, label: str | None) -> Layout:
    lines = _first_lines(path)
    tables = {separator: list(records(lines, separator)) for separator in _SEPARATORS}
    separator = max(tables, key=lambda separator: _numberliness(tables[separator]))
    if not (rows := tables[separator]):
        raise ValueError(f"{path} has no rows.")

    start, header = _header(rows, {*LABEL_NAMES, folded(label or "label")})
    if not (sample := rows[start:]):
        raise ValueError(f"{path} has no rows of numbers.")
    width = len(header) or Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    cells = list(zip_longest(*(cells for _, cells in sample), [""] * width, fillvalue=""))
    names = [name.strip() for name in header] or [""] * width
    positions = [at for at in range(width) if names[at] or any(map(str.strip, cells[at]))]
    names = [names[at] if header else str(at + 1) for at in positions]
    numeric = [_is_numeric(cells[at]) for at in positions]
    return Layout(separator, sample, positions, Columns(str(path), names, numeric, bool(header)))


def _first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    n_filled = length = 0
    for line in lines_of(path):
        lines.append(line)
        n_filled, length = n_filled + bool(line.strip(_SEPARATORS + "\r\n")), length + len(line)
        if n_filled >= _SAMPLE_LINES or (length > _SAMPLE_LENGTH and n_filled >= 12):
            break
    return lines


def _numberliness(rows: list[Record]) -> tuple[float, int]:
    """The right separator leaves cells that are numbers, and a wrong one leaves fragments."""
    cells = [cell for _, row in rows[len(rows) // 2 :] for cell in row[:200] if cell.strip()]
    n_numbers = sum(map(is_number, cells))
    return n_numbers / (len(cells) or 1), len(cells)


def _is_numeric(cells: Iterable[str]) -> bool:
    filled = [cell for cell in cells if cell.strip().lower() not in _SHEET_ERRORS]
    return 2 * sum(map(is_number, filled)) >= len(filled)


def _header(rows: list[Record], label_names: set[str]) -> tuple[int, list[str]]:
    """Return where the data starts, and the header if there is one. Titles are narrower."""
    filled = [sum(map(bool, map(str.strip, cells))) for _, cells in rows]
    width = Counter(filled[len(rows) // 2 :]).most_common(1)[0][0]
    usual = sorted(sum(map(is_number, cells)) for _, cells in rows[-5:])[min(len(rows), 5) // 2]
    heading: list[int] = []
    start = len(rows)
    for at, (_, cells) in enumerate(rows):
        numbers = [cell.strip() for cell in cells if is_number(cell)]
        wide = filled[at] >= max(min(2, width), width - 1)
        if 2 * len(numbers) <= usual or not usual:
            heading += [at] * wide
        elif not heading and wide and _counts_columns(numbers, cells, label_names):
            heading.append(at)
        elif 2 * filled[at] > width:
            start = at
            break
    if not heading:
        return start, []
    named = [at for at in heading if label_names & set(map(folded, rows[at][1]))]
    at = max(named or heading, key=lambda at: filled[at])
    return at + 1, rows[at][1]


def _counts_columns(numbers: list[str], cells: list[str], label_names: set[str]) -> bool:
    """Whether this is the header that pandas writes for unnamed columns: 0, 1, 2, ..."""
    counting = numbers == [str(number) for number in range(len(numbers))]
    named = bool(label_names & set(map(folded, cells)))
    return named or (counting and (len(numbers) >= 3 or "y" in cells))
