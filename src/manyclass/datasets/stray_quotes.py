"""Two stray quotes in a CSV file, such as ditto marks, make one cell of the rows between them."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field

from .grid import Row

_MANY_LINES = 5
_DIGITS = re.compile(r"\d+")
_BREAK = re.compile(r"\r\n?|\n")


@dataclass
class BrokenRows:
    """The rows of a file that span several lines."""

    separator: str
    lines: list[int] = field(default_factory=list)
    merged: list[int] = field(default_factory=list)
    # Where each line has the cells of a row: by column, what the quotes would have swallowed.
    suspects: dict[int, dict[int, set[str]]] = field(default_factory=dict)

    def add(self, line: int, cells: list[str]) -> None:
        self.lines.append(line)
        at = next(at for at, cell in enumerate(cells) if _BREAK.search(cell))
        first, *between, last = (part.split(self.separator) for part in _BREAK.split(cells[at]))
        between = [row for row in between if row != [""]]
        rows = [cells[:at] + first, *between, last + cells[at + 1 :]]
        if any(len(row) != len(cells) for row in rows):
            return
        are_ditto_marks = not (first[0] + last[-1]).strip()
        # In prose, a space or the line's end follows a comma.
        is_prose = any(not cell[:1].strip() for row in (first, *between, last) for cell in row[1:])
        are_many = len(cells) > 1 and len(rows) > (_MANY_LINES if is_prose else 2)
        if are_ditto_marks or are_many:
            self.merged.append(line)
            return
        form = str.strip if is_prose else _form
        self.suspects[line] = {
            column: {form(row[column]) for row in (rows[1:] if column < at else rows[:-1])}
            for column in range(len(cells))
            if column != at
        }

    def check(self, source: str, rows: Iterable[Row]) -> None:
        """A program that writes cells of several lines leaves no quote astray, so most must be."""
        if 2 * (len(self.merged) + len(self.suspects)) < len(self.lines) or not self.lines:
            return
        merged = sorted(self.merged + self._like_other_rows(rows))
        if 2 * len(merged) >= len(self.lines):
            raise ValueError(
                f"{source}, line {merged[0]}: quotes make one cell of lines that look like rows. "
                'Write a stray quote or a ditto mark as """". If it is one cell, save the table '
                "as xlsx or JSON."
            )
        if {} in self.suspects.values():  # in a single column, nothing can tell
            message = f"{source}, line {self.lines[0]}: quotes make one cell of several lines."
            warnings.warn(message, stacklevel=2)

    def _like_other_rows(self, rows: Iterable[Row]) -> list[int]:
        """Return the suspects that swallow only what some column holds elsewhere."""
        unseen: dict[int, set[str]] = {}
        for columns in self.suspects.values():
            for at, forms in columns.items():
                unseen.setdefault(at, set()).update(forms)
        for row in rows if unseen else ():
            for at, cell in enumerate(row.cells):
                if unseen.get(at) and cell.strip():
                    unseen[at] -= {cell.strip(), _form(cell)}
        return [
            line
            for line, columns in self.suspects.items()
            if any(forms != {""} and not forms & unseen[at] - {""} for at, forms in columns.items())
        ]


def _form(cell: str) -> str:
    """Ids and dates differ from row to row, but only in their digits."""
    return _DIGITS.sub("\0", cell.strip())
