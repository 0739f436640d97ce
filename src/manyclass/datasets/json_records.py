"""JSON and JSON Lines. Numbers are kept as typed, so that the code 1.10 is not 1.1."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..runtime.memory import require_memory
from .columns import shared_names
from .dataset import Schema
from .grid import Grid, filled_rows, grid_of
from .json_layouts import fields_of, records_in
from .text import MAX_TEXT_BYTES, lines_of, opened, suffix_of

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
_START = re.compile(r'\s*(?:(?:\[\s*)?\{\s*"[^"]*"\s*:|\[\s*(?:\[\s*)?"[^"]*"\s*[,\]])')
_NOT_SPACE = re.compile(r"\S")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # as is left of an emoji that was cut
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
        may_be_a_line = suffix_of(path) in (".jsonl", ".ndjson")
        records = again = first = records_in(first[0], schema, str(path), may_be_a_line)
    if not first:
        raise ValueError(f"{path} has no rows.")
    if all(isinstance(record, list) for record in first):
        rows = (list(map(_cell, row if isinstance(row, list) else [row])) for row in records)
        return grid_of(str(path), filled_rows(rows), schema, "record")
    bare = (schema.text or ("text",))[0]  # the column of records that are just a string
    shared = shared_names(tuple(fields_of(record, bare)) for record in records)
    names = list(dict.fromkeys(shared.values()))

    def cells(record: Any) -> list[str]:
        fields = {shared[name]: value for name, value in fields_of(record, bare).items()}
        return [_cell(fields.get(name)) for name in names]

    header = list(map(_cell, names))
    return Grid(str(path), header, filled_rows(map(cells, again)), "record", has_nulls=True)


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


def _cell(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else _HALF_CHARACTER.sub("\ufffd", text)
