"""JSON and JSON Lines. Numbers are kept as typed, so that the code 1.10 is not 1.1."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..runtime.memory import require_memory
from .columns import LABEL_NAMES, folded, shared_names
from .dataset import Schema
from .grid import Grid, filled_rows, grid_of
from .text import MAX_TEXT_BYTES, lines_of, opened

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
_START = re.compile(r'\s*(?:(?:\[\s*)?\{\s*"[^"]*"\s*:|\[\s*(?:\[\s*)?"[^"]*"\s*[,\]])')
_NOT_SPACE = re.compile(r"\S")
_LONG_LINE = 2**24  # characters
_GROWTH = 6  # the bytes that a character takes once it is parsed


def is_json(path: Path, schema: Schema) -> bool:
    with opened(path, schema.encoding) as file:
        return bool(_START.match(file.read(4096)))


def read_json(path: Path, schema: Schema) -> Grid:
    """The records are gone through twice, since any of them may bring a new field."""
    first = list(islice(values := _values(path, schema.encoding), 2))
    records: Iterable[Any] = chain(first, values)
    again: Iterable[Any] = _values(path, schema.encoding)
    if len(first) == 1:
        records = again = first = _records_in(first[0], schema)
    if not first:
        raise ValueError(f"{path} has no rows.")
    if all(isinstance(record, list) for record in first):
        rows = (list(map(_cell, row if isinstance(row, list) else [row])) for row in records)
        return grid_of(str(path), filled_rows(rows), schema, "record")
    bare = (schema.text or ("text",))[0]  # the column of records that are just a string
    shared = shared_names(tuple(_fields(record, bare)) for record in records)
    names = list(dict.fromkeys(shared.values()))

    def cells(record: Any) -> list[str]:
        fields = {shared[name]: value for name, value in _fields(record, bare).items()}
        return [_cell(fields.get(name)) for name in names]

    return Grid(str(path), names, filled_rows(map(cells, again)), "record", has_nulls=True)


def _values(path: Path, encoding: str | None) -> Iterator[Any]:
    """Yield a value a line while that works, and then those of the rest of the file."""
    lines = lines_of(path, encoding, longest=MAX_TEXT_BYTES)
    for n_above, line in enumerate(lines):
        if len(line) > _LONG_LINE:
            require_memory(_GROWTH * len(line), f"Reading {path}")
        try:
            if line.strip():
                yield _DECODER.decode(line)
        except json.JSONDecodeError:
            require_memory(_GROWTH * path.stat().st_size, f"Reading {path}")
            yield from _decoded("".join([line, *lines]), path, n_above)
        except RecursionError as error:
            raise ValueError(f"{path}, line {n_above + 1} is nested too deeply.") from error


def _decoded(text: str, path: Path, n_above: int) -> Iterator[Any]:
    end = 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = _DECODER.raw_decode(text, start.start())
            yield value
    except json.JSONDecodeError as error:
        place = f"{path}, line {n_above + error.lineno}, column {error.colno}"
        raise ValueError(f"{place} is not JSON: {error.msg}.") from error


def _records_in(document: Any, schema: Schema) -> list[Any]:
    """A file's one value is a list of records, wraps one, is a data frame, or is a record."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else [document]
    members = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    if all(isinstance(member, dict) for member in members):
        if not all(key.isdecimal() for member in members for key in member):
            return members
        keys = dict.fromkeys(chain.from_iterable(members))
        return [{name: column.get(key) for name, column in document.items()} for key in keys]
    lists = [member for member in members if isinstance(member, list)]
    known = map(folded, (*LABEL_NAMES, "text", *(schema.text or ()), *(schema.features or ())))
    is_named = not set(known).isdisjoint(map(folded, document))
    tables = [rows for rows in lists if rows and isinstance(rows[0], dict)]
    if len(tables) == 1 and not is_named:
        return tables[0]
    if len(lists) == len(members) and len(set(map(len, lists))) == 1 and not tables:
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    return [document]


def _fields(record: Any, name: str, prefix: str = "") -> dict[str, Any]:
    """A nested object's fields get names such as `ticket.subject`."""
    if not isinstance(record, dict):
        return {} if record is None and not prefix else {name: record}
    if not prefix and dict not in map(type, record.values()):
        return record
    nested = (_fields(value, prefix + key, f"{prefix}{key}.") for key, value in record.items())
    return {name: value for fields in nested for name, value in fields.items()}


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
