"""Totals and notes under a table, which are none of its rows."""

import re
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .cells import UNCOMPUTED
from .dataset import Schema
from .grid import Grid, Row
from .numbers import is_number, items, parse
from .text import quoted

TOTAL = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|count|totale|totaal|summe|gesamt(ergebnis)?|итого|合計|合计)"
    r"( (of )?(rows|records|count|général|general))?\s*:?"
)
_NOTE = re.compile(r"(?i)(sources?|notes?|(exported|generated|printed)( \w+)?)\s*(:.*)?|.*:")
_MEAN = re.compile(r"(?i)average|mean|median")
_MAX_ROWS = 12
_MANY_ROWS = 20  # among fewer, any label may be the only one of its kind


@dataclass(frozen=True)
class Footer:
    """Tells a table's last rows from its notes, given the columns that are read."""

    grid: Grid
    schema: Schema
    inputs: Sequence[int]
    are_texts: bool
    label: int | None
    width: int

    def rows_above(self, rows: Iterable[Row]) -> Iterator[Row]:
        last, labels, n_gaps = deque[Row](), Counter[str](), 0
        for row in rows:
            labels[self._label(row)] += 1
            last.append(row)
            if len(last) > _MAX_ROWS:
                n_gaps += self._is_gap(last[0], last[1])
                yield last.popleft()
        yield from self._without_notes(list(last), labels, n_gaps)

    def _without_notes(self, rows: list[Row], labels: Counter[str], n_gaps: int) -> list[Row]:
        """A label that another row has, or the code list, shows that the table is still going."""
        own = [at for at, row in enumerate(rows) if self._is_class(self._label(row), labels)]
        own = [at for at in own if not self._counts(rows[at], labels.total() - len(rows) + at)]
        start = own[-1] + 1 if own else 1
        gaps = [False, *map(self._is_gap, rows, rows[1:])]
        # Where empty rows part the classes, or no class recurs, a new label says nothing.
        is_telling = bool(own) and 2 * (n_gaps + sum(gaps[:start])) < len(labels)
        # Notes come last, so a row that lacks cells is one only if all below it lack them too.
        end = max((at for at, row in enumerate(rows) if self._is_whole(row)), default=0)
        kept, is_apart = rows[:start], False
        for at, row in list(enumerate(rows))[start:]:
            is_apart, place = (
                is_apart or gaps[at],
                f"{self.grid.source}, {self.grid.unit} {row.line}",
            )
            first = quoted(_first_cell(row))
            n_above = labels.total() - len(rows) + len(kept)
            if self._counts(row, n_above) or self._is_note(row, is_apart, at > end):
                message = f"{place}: {first} is a note or a row of totals, and is left out."
                warnings.warn(message, stacklevel=2)
                continue
            if (
                is_telling
                and self._gives_class(row)
                and (is_apart or self._stands_out(row, labels))
            ):
                raise ValueError(
                    f"{place}: {first} may be a note under the table, as no other row has its "
                    f"label {quoted(self._label(row))}. Delete it, or keep it with "
                    "--labels-as-typed."
                )
            kept.append(row)
            is_apart = is_apart and is_telling  # among labelled rows, one with none may be a note
        return kept

    def _stands_out(self, row: Row, labels: Counter[str]) -> bool:
        """Whether it reads like a note, or its label is the only number or the only word."""
        if not self.are_texts and TOTAL.fullmatch(self._label(row)):
            return False  # its numbers will tell
        if self._reads_like_note(row) or _MEAN.fullmatch(self._label(row)):
            return True
        alike = (label for label in labels if label and _kind(label) == _kind(self._label(row)))
        return labels.total() > _MANY_ROWS and not self.grid.has_nulls and len([*alike]) == 1

    def _reads_like_note(self, row: Row) -> bool:
        return self._is_total(row) or bool(_NOTE.fullmatch(_first_cell(row)))

    def _is_note(self, row: Row, is_apart: bool, is_last: bool) -> bool:
        reads_so = self._reads_like_note(row)
        if not self._is_whole(row):
            return reads_so or (is_last and is_apart) or self._is_label_alone(row)
        return is_apart and (self._is_total(row) or (reads_so and self._gives_class(row)))

    def _is_whole(self, row: Row) -> bool:
        """Whether it has the cells of a row, and something to classify."""
        if len(row.cells) < self.width - (self.label == self.width - 1):
            return False
        cells = (row.cells[at].strip() for at in self.inputs)
        return any(cell and (self.are_texts or is_number(items(cell)[0])) for cell in cells)

    def _is_label_alone(self, row: Row) -> bool:
        return self._gives_class(row) and "".join(row.cells).strip() == self._label(row)

    def _is_total(self, row: Row) -> bool:
        filled = [cell.strip() for cell in row.cells if cell.strip() not in ("", UNCOMPUTED)]
        words = [cell for cell in filled if not is_number(cell)]
        return len(words) == 1 and bool(TOTAL.fullmatch(words[0]))

    def _counts(self, row: Row, n_above: int) -> bool:
        """Whether it is a total that gives the number of rows above it."""
        if not self.are_texts or not self._is_total(row):
            return False
        return any(cell == UNCOMPUTED or parse(cell, ".") == n_above for cell in row.cells)

    def _is_class(self, label: str, labels: Counter[str]) -> bool:
        return bool(label) and (labels[label] > 1 or label in self.schema.classes)

    def _gives_class(self, row: Row) -> bool:
        return bool(self._label(row)) and not self.schema.labels_as_typed

    def _label(self, row: Row) -> str:
        has_label = self.label is not None and self.label < len(row.cells)
        return row.cells[self.label or 0].strip() if has_label else ""

    def _is_gap(self, upper: Row, lower: Row) -> bool:
        if (n_between := lower.line - upper.line - 1) and self.grid.unit == "line":
            n_between -= "".join(upper.cells).count("\n")
        return n_between > 0


def _first_cell(row: Row) -> str:
    return next(filter(None, map(str.strip, row.cells)))


def _kind(label: str) -> tuple[bool, bool]:
    return any(map(str.isdigit, label)), any(map(str.isalpha, label))
