"""Parquet files as one table. DuckDB alone would rename columns, and take some from any folder."""

import glob
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .columns import shared_names
from .dataset import Schema

_FIELDS = "SELECT name, coalesce(num_children, 0) FROM parquet_schema(getvariable('files'))"
_NULLS = ("NULL", "__HIVE_DEFAULT_PARTITION__")
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")


def one_table(
    database: Any, root: Path, files: list[Path], schema: Schema
) -> tuple[Any, list[str]]:
    """Return the table and its columns' names. Paths and values reach the SQL only as variables."""
    paths = [glob.escape(str(file.resolve(strict=True))) for file in files]
    database.execute("SET VARIABLE files = ?", [paths])
    wanted = {*(schema.features or ()), *(schema.text or ())}
    headers = [_distinct(names, wanted) for names in _headers(database.execute(_FIELDS).fetchall())]
    shared = shared_names(headers)
    names = list(dict.fromkeys(shared.values()))
    aliases = {name: f"c{at}" for at, name in enumerate(names)}
    in_folders = []
    for name, values in _folder_columns(root, files, wanted).items():
        if name.lower() not in map(str.lower, shared):  # a file's own column wins
            database.execute(f"SET VARIABLE c{len(names)} = ?", [values])
            in_folders.append(f"c{len(names)}")
            names.append(name)
    queries, start = [], 1
    for header, run in groupby(headers):
        stop, stored = start + len(list(run)), [aliases[shared[name]] for name in header]
        added = (f"getvariable('{c}')[file_index::BIGINT + {start}] AS {c}" for c in in_folders)
        queries.append(
            f"SELECT {', '.join([*stored, *added])} FROM read_parquet("
            f"getvariable('files')[{start}:{stop - 1}], hive_partitioning = false, "
            f"union_by_name = true) AS part({', '.join(stored)})"
        )
        start = stop
    in_order = ", ".join(f"c{at}" for at in range(len(names)))
    table = database.sql(f"SELECT {in_order} FROM ({' UNION ALL BY NAME '.join(queries)})")
    return table, names


def _headers(fields: list[tuple[str, int]]) -> Iterator[list[str]]:
    """Yield each file's columns. Its fields come as a tree: each is followed by its children."""
    remaining = iter(fields)

    def next_name() -> str:
        name, n_children = next(remaining)
        for _ in range(n_children):
            next_name()
        return name

    for _, n_columns in remaining:
        yield [next_name() for _ in range(n_columns)]


def _distinct(names: list[str], wanted: set[str]) -> tuple[str, ...]:
    """DuckDB calls the second of `us` and `US` `US_1`, and a model may know it by that name."""
    seen, exact, result = Counter[str](), set(names), dict[str, None]()
    for name in names:
        numbered = f"{name}_{seen[name.lower()]}"
        is_known_so = seen[name.lower()] and numbered in wanted and numbered not in exact
        result[numbered if is_known_so or name in result else name] = None
        seen[name.lower()] += 1
    return tuple(result)


def _folder_columns(root: Path, files: list[Path], wanted: set[str]) -> dict[str, list[Any]]:
    """A folder `label=cat` gives its rows that column: below the root, or if it is asked for."""

    def pairs(folders: tuple[str, ...]) -> dict[str, str]:
        split = (folder.split("=", 1) for folder in folders if "=" in folder)
        return {unquote(name): unquote(value) for name, value in split}

    above = {name: value for name, value in pairs(root.resolve().parts).items() if name in wanted}
    rows = [above | pairs(file.relative_to(root).parts[:-1]) for file in files]
    columns: dict[str, list[Any]] = {}
    for name in sorted({name for row in rows for name in row}):
        values = [None if row.get(name) in _NULLS else row.get(name) for row in rows]
        is_whole = all(map(_WHOLE.fullmatch, filter(None, values)))
        columns[name] = [(int(value) if is_whole else value) if value else None for value in values]
    return columns
