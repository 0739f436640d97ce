"""Answer texts or rows that come one request at a time, and not from a file."""

import re
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import numpy as np
from typer import Exit

from ..datasets.text import MAX_LINE_LENGTH
from ..heads.compressed import for_search
from ..runtime.rows import Array, Rows, require_finite, to_float32
from .answers import Answer, Question
from .encoding import kind_for
from .models import Predictor
from .printing import tell
from .worksheet import Worksheet


def rows_of(predictor: Predictor, given: list[Any]) -> tuple[Rows, Array | None, list[Any]]:
    """Takes texts, or lists of numbers. Return what `Question.answers` takes."""
    if kind_for(coder := predictor.encoder) == "text":
        X = coder.encode(given)
        return for_search(predictor.model, X), coder.n_read(given, X), given
    for number, row in enumerate(given):
        if len(row) != predictor.n_features:
            which = f"Row {number}" if len(given) > 1 else "The row"
            raise ValueError(
                f"{which} has {len(row):,} numbers, but the model expects {predictor.n_features:,}."
            )
    require_finite(X := to_float32(np.array(given, float)), "A row")
    return X, None, given


def warm_up(predictor: Predictor) -> None:
    """So that the first answer does not wait for a sentence model, or find that it is missing."""
    example = "a" if kind_for(predictor.encoder) == "text" else [0] * predictor.n_features
    list(Question(predictor).answers(*rows_of(predictor, [example])))


def answer_lines(question: Question, path: Path, encoding: str | None) -> None:
    """Every line gets an answer, so that no caller waits in vain. A bad one gets an empty one."""
    predictor, n_bad = question.predictor, 0
    if (kind := kind_for(predictor.encoder)) == "images":
        raise ValueError("--lines takes texts or numbers, but this model takes images.")
    source = sys.stdin.buffer if str(path) == "-" else path.open("rb")
    warm_up(predictor)
    sheet = Worksheet(predictor)
    with TextIOWrapper(source, encoding or "utf-8-sig", "surrogateescape", newline="\n") as lines:
        sheet.begin()
        sys.stdout.flush()
        for row, line in enumerate(iter(lambda: lines.readline(MAX_LINE_LENGTH), "")):
            if len(line) == MAX_LINE_LENGTH:
                raise ValueError(f"Line {row + 1} is past the limit of {len(line):,} characters.")
            try:
                (answer,) = question.answers(*rows_of(predictor, [_parsed(line.strip(), kind)]))
            except ValueError as error:
                answer, n_bad = Answer([], []), n_bad + 1
                tell(f"Error: line {row + 1}: {error}")
            sheet.write([row], answer)
            sys.stdout.flush()
    if n_bad:
        raise Exit(1)


def _parsed(line: str, kind: str) -> Any:
    if re.search("[\0\udc80-\udcff]", line):
        raise ValueError("it is in another encoding: name that with --encoding.")
    if kind == "text":
        return line
    separator = ";" if ";" in line else "," if "," in line else None
    return list(map(float, line.strip("[]").split(separator)))
