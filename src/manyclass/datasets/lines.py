"""A text on each line, perhaps with labels as fastText marks them."""

import re
import warnings
from pathlib import Path

import numpy as np

from .dataset import NO_LABEL, Dataset, Schema
from .delimited import even_separators, rows_of, separator_naming
from .grid import header_naming_text, text_names
from .labels import labels_of
from .text import first_lines, lines_of, quoted

_LETTER = r"[^ \t\r\n\v\f\0]"  # fastText ends a word at these alone, and at no wider space
_LABEL = re.compile(rf"(?<!{_LETTER})__label__({_LETTER}+)")


def is_fasttext(path: Path, schema: Schema) -> bool:
    """A table may have such labels in a column, but then it has a header."""
    lines = first_lines(path, schema.encoding)
    ends = (word for line in lines for word in (*line.split()[:1], *line.split()[-1:]))
    names = schema.text or [schema.label or "label"]
    return any(map(_LABEL.match, ends)) and not separator_naming(lines[:1], names)


def is_lines(path: Path, schema: Schema) -> bool:
    """For a file whose name does not tell. A table has a header that names the text, or tabs."""
    lines = first_lines(path, schema.encoding)
    if separator := separator_naming(lines, text_names(schema)):
        rows = list(rows_of(lines, separator))
        if (at := header_naming_text(rows, schema)) is not None:
            header, below = rows[at].cells, rows[at + 1 :]
            if len(header) == 1 and at == 0 and below:
                message = f"The first line, {quoted(header[0])}, is taken for a header."
                warnings.warn(message, stacklevel=2)
                return False
            if len(header) > 1 and 2 * sum(len(row.cells) > 1 for row in below) > len(below):
                return False
    separators = even_separators(lines) if sum(map(bool, map(str.strip, lines))) > 2 else []
    if "\t" in separators or (separators and any(map(str.isdecimal, schema.text or ()))):
        return False
    if separators:
        message = "No header names the text's column, so each whole line is a text: see --text."
        warnings.warn(message, stacklevel=2)
    return True


def read_lines(path: Path, schema: Schema) -> Dataset:
    lines = np.array([line.strip() for line in lines_of(path, schema.encoding)], object)
    places = np.flatnonzero(lines != "")
    return Dataset(lines[places], places=places, schema=Schema(text=()))


def read_fasttext(path: Path, schema: Schema) -> Dataset:
    """It is read as a table of `label` and `text` would be."""
    lines = read_lines(path, schema)
    places = np.asarray(lines.places)
    texts = np.array([_LABEL.sub("", line).strip() for line in lines.X], object)
    marked = [tuple(_LABEL.findall(line)) for line in lines.X]
    are_several = max(map(len, marked)) > 1
    cells = [(labels if are_several else labels[0]) if labels else NO_LABEL for labels in marked]
    y = labels_of(cells, schema, lambda at: f"{path}, line {places[at] + 1}")
    return Dataset(texts, y, places=places, schema=Schema(label="label", text=("text",)))
