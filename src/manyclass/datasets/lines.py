"""A text on each line."""

import warnings
from pathlib import Path

import numpy as np

from .dataset import Dataset, Schema
from .layout import SEPARATORS, separator_naming
from .text import first_lines, lines_of


def is_lines(path: Path, schema: Schema) -> bool:
    """For a file whose name does not tell: a table has a header that names the text."""
    lines = [line for line in first_lines(path) if line.strip()]
    if schema.id or separator_naming(lines, schema.text or ("text",)):
        return False
    counts = ({line.count(separator) for line in lines} for separator in SEPARATORS)
    if len(lines) > 2 and any(len(own) == 1 and 0 not in own for own in counts):
        message = "No header names the text's column, so each whole line is a text: see --text."
        warnings.warn(message, stacklevel=2)
    return True


def read_lines(path: Path) -> Dataset:
    lines = np.array([line.strip() for line in lines_of(path)], object)
    places = np.flatnonzero(lines != "")
    return Dataset(lines[places], places=places, schema=Schema(text=()))
