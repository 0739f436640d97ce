"""Answers as a table, with a line for each label of each row."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, TextIO

from ..model.answers import Answers
from ..model.model import Model

Line = Sequence[Any]

_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]?\d*\.?\d+\Z)[=+\-@]")


class _Score(float):
    """Prints with the digits that float32 has."""

    def __str__(self) -> str:
        return f"{self:.7g}"

    __repr__ = __str__


class Worksheet:
    """The columns that a model's answers get, after those that lead back to their rows."""

    def __init__(self, model: Model, ids: Sequence[str] = ()) -> None:
        self._has_names, acceptance = bool(model.names), model.acceptance
        self._columns = ["rank", "label", "score", *["name"] * self._has_names]
        self._columns += ["accepted", "parent"][: len(acceptance.lineage)] if acceptance else []
        keys = ["row"]
        for name in ids:
            while name.casefold() in map(str.casefold, [*keys, *self._columns]):
                name = f"input_{name}"
            keys.append(name)
        self.header = keys + self._columns

    def lines(self, keys: Iterable[Sequence[Any]], answers: Answers) -> Iterator[Line]:
        """Where there are probabilities, they stand for scores."""
        for key, record in zip(keys, answers.records(), strict=True):
            yield from self.lines_of(key, record)

    def lines_of(self, key: Sequence[Any], record: dict[str, Any]) -> Iterator[Line]:
        """A row with no label gets an empty one."""
        labels = record.get("labels") or [None]
        scores = record.get("probabilities", record.get("scores", ()))
        rounded: Any = [_Score(f"{score:.7g}") for score in scores] or [None]
        names = record.get("names") or [None] * len(labels)
        verdict = bool(record.get("accepted")), record.get("parents")
        for at, (label, score, name) in enumerate(zip(labels, rounded, names, strict=True)):
            cells = [at + 1, label, score, *[name] * self._has_names, *verdict]
            yield [*key, *cells[: len(self._columns)]]


def csv_lines(
    file: TextIO, header: list[str], dialect: Any = csv.excel
) -> Callable[[Iterable[Line]], None]:
    """Write the header, and return a function that writes lines under it."""
    # Only where lines end in both does csv quote a cell that holds either.
    writer = csv.writer(SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n")), dialect)
    writer.writerow(map(as_cell, header))
    at = header.index("accepted") if "accepted" in header[header.index("rank") :] else None

    def cells(line: Line) -> Iterator[Any]:
        return (str(c).lower() if place == at else as_cell(c) for place, c in enumerate(line))

    return lambda lines: writer.writerows(map(cells, lines))


def as_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    value = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
