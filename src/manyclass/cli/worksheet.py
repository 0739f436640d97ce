"""Answers as CSV on standard output."""

import csv
import re
import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from ..runtime.labels import as_text
from .answers import Answer
from .models import Predictor

_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]?\d*\.?\d+\Z)[=+\-@]")


class Worksheet:
    """A line for each label of each row. The header waits for the first answer."""

    def __init__(self, predictor: Predictor, ids: Sequence[str] = ()) -> None:
        self._names, acceptance = predictor.names, predictor.acceptance
        self._columns = ["rank", "label", "score", *["name"] * bool(self._names)]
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

    def write(self, key: Sequence[Any], answer: Answer) -> None:
        """`key` leads back to the row. One with no label gets an empty one."""
        self.begin()
        key, scores = list(map(as_cell, key)), (f"{score:.7g}" for score in answer.scores)
        verdict = "true" if answer.accepted else "false", as_cell(answer.parent)
        for rank, (label, score) in enumerate(
            [*zip(answer.labels, scores, strict=True)] or [("", "")], 1
        ):
            name = [as_cell(self._names.get(as_text(label)))] if self._names else []
            cells = [rank, as_cell(label), score, *name, *verdict]
            self._writer.writerow(key + cells[: len(self._columns)])


def as_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    value = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
