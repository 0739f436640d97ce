"""An official list of codes, with their names."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..runtime.labels import as_number
from ..runtime.notes import logger
from .code_columns import CodeColumns, Picked
from .code_nesting import parents_by_prefix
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

    def to_learn(self, examples: Collection[str]) -> dict[str, list[str]]:
        """Return the classes' descriptions. A heading is one only if examples are coded to it."""
        headings = set(self.parents.values()).difference(examples)
        return {code: texts for code, texts in self.descriptions.items() if code not in headings}


def read_code_list(path: Path, encoding: str | None, named: CodeColumns) -> CodeList:
    """A code on several rows has the first one's name, and the others as more descriptions."""
    picked, rows = _rows(path, encoding, named)
    found, n_left = CodeList({}, {}, {}), 0
    for code, name, description, parent in rows:
        if not code:
            n_left += 1
            continue
        texts = [text for text in (name, description) if text and text not in NULL_WORDS]
        found.names[checked(code)] = found.names.get(code) or name
        found.descriptions[code] = list(dict.fromkeys([*found.descriptions.get(code, ()), *texts]))
        has_parent = parent not in ("", code) and parent not in NULL_WORDS
        if has_parent and found.parents.setdefault(code, parent) != parent:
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
    if picked.parent is None:
        found.parents.update(parents_by_prefix(found.names))
    _say(path, picked, found)
    return found


def _rows(path: Path, encoding: str | None, named: CodeColumns) -> tuple[Picked, list[list[str]]]:
    """Return the columns that were taken, and each row's cell in each."""
    picks = []

    def pick(*table: Any) -> Schema:
        picked, schema = named.pick(*table)
        picks.append(picked)
        return schema

    schema = Schema(
        text=(named.name or "name",), text_is_chosen=True, encoding=encoding, picks=pick
    )
    rows, picked = read_data(path, None, schema).ids, picks[-1]
    assert rows is not None
    cells = (iter(row) for row in rows)
    return picked, [[next(row).strip() if column else "" for column in picked] for row in cells]


def _say(path: Path, picked: Picked, found: CodeList) -> None:
    taken = ", ".join(f"{role} {quoted(name)}" for role, name in picked._asdict().items() if name)
    n_headings = len(found.names.keys() & set(found.parents.values()))
    source = "the parent column" if picked.parent else "their prefixes"
    nesting = f"By {source}, {n_headings:,} are headings" if found.parents else "They do not nest"
    logger.info(f"{path} has {len(found.names):,} codes. Columns: {taken}. {nesting}.")
