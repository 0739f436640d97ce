"""Answers as CSV on standard output."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from ..model.answers import Answers
from ..model.model import Model

_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]?\d*\.?\d+\Z)[=+\-@]")


class Worksheet:
    """A line for each label of each row. The header waits for the first answer."""

    def __init__(self, whole: Model, ids: Sequence[str] = ()) -> None:
        self._has_names, acceptance = bool(whole.names), whole.acceptance
        self._columns = ["rank", "label", "score", *["name"] * self._has_names]
        self._columns += ["accepted", "parent"][: len(acceptance.lineage)] if acceptance else []
        self._header = ["row"]
        for name in ids:
            while name.casefold() in map(str.casefold, [*self._header, *self._columns]):
                name = f"input_{name}"
            self._header.append(name)
        # Only where lines end in both does csv quote a cell that holds either.
        lines = SimpleNamespace(write=lambda line: sys.stdout.write(line[:-2] + "\n"))
        self._writer = csv.writer(lines, lineterminator="\r\n")

    def begin(self) -> None:
        if self._header:
            self._writer.writerow(map(as_cell, [*self._header, *self._columns]))
            self._header = []

    def write(self, keys: Iterable[Sequence[Any]], answers: Answers) -> None:
        """Each key leads back to its row. Where there are probabilities, they stand for scores."""
        for key, record in zip(keys, answers.records(), strict=True):
            self.write_row(key, record)

    def write_row(self, key: Sequence[Any], record: dict[str, Any]) -> None:
        """A row with no label gets an empty one."""
        self.begin()
        key, labels = list(map(as_cell, key)), record.get("labels") or [""]
        scores = [f"{score:.7g}" for score in record.get("probabilities", record.get("scores", ()))]
        names = record.get("names") or [None] * len(labels)
        verdict = "true" if record.get("accepted") else "false", as_cell(record.get("parents"))
        for at, (label, score, name) in enumerate(zip(labels, scores or [""], names, strict=True)):
            cells = [at + 1, as_cell(label), score, *[as_cell(name)] * self._has_names, *verdict]
            self._writer.writerow(key + cells[: len(self._columns)])


def as_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    value = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
