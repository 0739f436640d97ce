"""Where the records are in a JSON file that holds one value."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from .columns import LABEL_NAMES, folded
from .dataset import Schema
from .numbers import is_number
from .text import SAMPLE_LINES, listing, quoted


def records_in(document: Any, schema: Schema, source: str, may_be_a_line: bool) -> list[Any]:
    """It is a list of records or a data frame, wraps one, or is a record."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else [document]
    layout = _Layout(schema, source)
    is_named = layout.names(fields_of(document, ""))
    inner = dict(layout.tables_inside(document))
    named = {path: rows for path, rows in inner.items() if layout.are_named(rows)}
    if not (named and not layout.is_frame(document)) and (rows := layout.frame(document)):
        return rows
    if is_named and may_be_a_line:
        return [document]
    tables = named or {path: rows for path, rows in inner.items() if isinstance(rows[0], dict)}
    if not named:  # what lies deeper is a description, such as pandas' schema
        depth = min(map(len, tables), default=0)
        tables = {path: rows for path, rows in tables.items() if len(path) == depth}
    if len(tables) == 1 and (named or not is_named):
        return next(iter(tables.values()))
    if any(len(rows) > 1 for rows in tables.values()):
        lists = listing([quoted(".".join(path)) for path in tables])
        raise ValueError(
            f"{source} does not show whether its records are in {lists}, or it is one itself. "
            "Save only the records, as a list."
        )
    return [document]


def fields_of(record: Any, name: str, prefix: str = "") -> dict[str, Any]:
    """A nested object's fields get names such as `ticket.subject`."""
    if not isinstance(record, dict):
        return {} if record is None and not prefix else {name: record}
    if not prefix and dict not in map(type, record.values()):
        return record
    nested = (fields_of(value, prefix + key, f"{prefix}{key}.") for key, value in record.items())
    return {name: value for fields in nested for name, value in fields.items()}


class _Layout:
    """Tells tables by the names of the columns that are looked for."""

    def __init__(self, schema: Schema, source: str) -> None:
        asked = (schema.label or "label", *(schema.text or ()), *(schema.features or ()))
        self.known = {folded(name) for name in (*LABEL_NAMES, "text", *asked)}
        self.source = source

    def names(self, keys: Iterable[Any]) -> bool:
        return any(isinstance(key, str) and folded(key) in self.known for key in keys)

    def are_named(self, rows: list[Any]) -> bool:
        if isinstance(rows[0], list):
            return self.names(rows[0])
        return any(self.names(fields_of(row, "")) for row in rows[:SAMPLE_LINES])

    def tables_inside(
        self, wrapper: dict[str, Any], above: tuple[str, ...] = ()
    ) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
        """Yield each with the keys that lead to it."""
        for key, value in wrapper.items():
            if isinstance(value, list) and value and isinstance(value[0], dict | list):
                yield (*above, key), value
            elif isinstance(value, dict) and self.is_frame(value):
                yield (*above, key), self.frame(value) or [{}]
            elif isinstance(value, dict):
                yield from self.tables_inside(value, (*above, key))

    def is_frame(self, value: dict[str, Any]) -> bool:
        """Whether it surely is one: it has the columns, and more than a record has."""
        members = list(value.values())
        if _is_split(value):
            return True
        if _are_all(members, list):
            return self.names(value) and _are_columns(members) and len(members[0]) > 1
        if not _are_all(members, dict):
            return False
        if self.names(value) and len(members[0]) > 1:
            return not any(isinstance(cell, dict) for cell in members[0].values())
        return len(members) > 1 and all(self.names(fields_of(row, "")) for row in members[:2])

    def frame(self, value: dict[str, Any]) -> list[Any] | None:
        """Return its records, if it is laid out as pandas writes a data frame."""
        members = list(value.values())
        if _is_split(value):
            return [value["columns"], *value["data"]]
        if _are_all(members, list) and _are_columns(members):
            return [dict(zip(value, row, strict=True)) for row in zip(*members, strict=True)]
        if not _are_all(members, dict) or self.names(fields_of(value, "").keys() - value.keys()):
            return None
        keys = dict.fromkeys(chain.from_iterable(members))
        across = [{name: column.get(key) for name, column in value.items()} for key in keys]
        for by_column, by_row in (
            (self.names(value), self.are_named(members)),
            (all(map(str.isdecimal, keys)), all(map(str.isdecimal, value))),
            (all(map(_is_of_one_type, members)), all(map(_is_of_one_type, across))),
        ):
            if by_column != by_row:
                return across if by_column else members
        if all(map(str.isdecimal, keys)):
            return across
        raise ValueError(
            f"{self.source} does not show whether {listing(list(map(quoted, value)))} are its "
            "columns or its rows. Name a column with --label or --text, or save a list of records."
        )


def _are_all(members: list[Any], kind: type) -> bool:
    return bool(members) and all(isinstance(member, kind) for member in members)


def _is_split(value: dict[str, Any]) -> bool:
    return isinstance(value.get("columns"), list) and isinstance(value.get("data"), list)


def _are_columns(lists: list[list[Any]]) -> bool:
    are_even = len(set(map(len, lists))) == 1
    return are_even and not any(cells and isinstance(cells[0], dict) for cells in lists)


def _is_of_one_type(cells: dict[str, Any]) -> bool:
    filled = (cell for cell in cells.values() if cell is not None)
    return len({isinstance(cell, str) and is_number(cell) for cell in filled}) <= 1
