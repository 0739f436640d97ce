"""An official list of codes, with their names."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..runtime.labels import as_number
from .data import read_data
from .dataset import Schema
from .labels import NULL_WORDS, checked
from .text import quoted


@dataclass(frozen=True)
class CodeList:
    """Each code's name, all the texts that describe it, and its parent if it has one."""

    names: dict[str, str]
    descriptions: dict[str, list[str]]
    parents: dict[str, str]


def read_code_list(path: Path, encoding: str | None) -> CodeList:
    """A code on several rows has the first one's name, and the others as more descriptions."""
    columns: Any = {"ids": ("code", "name"), "optional_ids": ("description", "parent")}
    schema = Schema(text=("name",), text_is_chosen=True, encoding=encoding, **columns)
    rows, found, n_left = read_data(path, None, schema).ids, CodeList({}, {}, {}), 0
    assert rows is not None
    for code, name, description, parent in ([cell.strip() for cell in row] for row in rows):
        if not code:
            n_left += 1
            continue
        texts = [text for text in (name, description) if text and text not in NULL_WORDS]
        found.names[checked(code)] = found.names.get(code) or name
        found.descriptions[code] = list(dict.fromkeys([*found.descriptions.get(code, ()), *texts]))
        if parent and parent not in NULL_WORDS and found.parents.setdefault(code, parent) != parent:
            raise ValueError(f"{path}: the code {quoted(code)} has two parents.")
    if blank := [code for code, texts in found.descriptions.items() if not texts]:
        raise ValueError(f"{path}: the code {quoted(blank[0])} has no name or description.")
    if n_left:
        warnings.warn(f"{path}: rows with no code are left out: {n_left:,}.", stacklevel=2)
    if not found.names:
        raise ValueError(f"{path} has no codes.")
    # A column of numbers with a gap for the root is often saved as 12.0.
    by_number = {as_number(code): code for code in found.names}
    for code, parent in found.parents.items():
        if parent not in found.names and parent.endswith(".0"):
            found.parents[code] = by_number.get(as_number(parent), parent)
    return found
