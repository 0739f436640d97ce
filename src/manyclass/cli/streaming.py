"""`predict --lines`: answer each line as it arrives."""

import re
import sys
from collections.abc import Callable
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from typer import Exit

from ..datasets.text import MAX_LINE_LENGTH
from ..model.answers import Answers
from ..model.model import Model
from .printing import tell
from .worksheet import Worksheet, csv_lines


def answer_lines(
    model: Model, ask: Callable[[Any], Answers], path: Path, encoding: str | None
) -> None:
    """Every line gets an answer, so that no caller waits in vain. A bad one gets an empty one."""
    if model.takes == "images":
        raise ValueError("--lines takes texts or numbers, but this model takes images.")
    source = sys.stdin.buffer if str(path) == "-" else path.open("rb")
    model.warm_up()
    sheet, n_bad = Worksheet(model), 0
    with TextIOWrapper(source, encoding or "utf-8-sig", "surrogateescape", newline="\n") as lines:
        write = csv_lines(sys.stdout, sheet.header)
        sys.stdout.flush()
        for row, line in enumerate(iter(lambda: lines.readline(MAX_LINE_LENGTH), "")):
            if len(line) == MAX_LINE_LENGTH:
                raise ValueError(f"Line {row + 1} is past the limit of {len(line):,} characters.")
            try:
                write(sheet.lines([[row]], ask(_parsed(line.strip(), model))))
            except ValueError as error:
                n_bad += 1
                tell(f"Error: line {row + 1}: {error}")
                write(sheet.lines_of([row], {}))
            sys.stdout.flush()
    if n_bad:
        raise Exit(1)


def _parsed(line: str, model: Model) -> Any:
    if re.search("[\0\udc80-\udcff]", line):
        raise ValueError("it is in another encoding: name that with --encoding.")
    if model.takes == "text":
        return [line]
    separator = ";" if ";" in line else "," if "," in line else None
    return model.rows_of_lists([list(map(float, line.strip("[]").split(separator)))])
