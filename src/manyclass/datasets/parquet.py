"""Parquet tables. A column may hold a list of numbers, as embeddings are usually stored."""

import glob
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from ..runtime.memory import require_memory
from ..runtime.rows import Array
from .columns import Columns
from .dataset import Dataset, Schema
from .text import check_label, quoted

_NUMBERS = ("boolean", "float", "double", "decimal", "list", "array")


def read_parquet(path: Path, schema: Schema, labelled: bool) -> Dataset:
    path.stat()
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            table = database.read_parquet(glob.escape(str(path.resolve())), hive_partitioning=False)
            return _read(path, table, schema, labelled)
    except duckdb.Error as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from error


def _read(path: Path, table: Any, schema: Schema, labelled: bool) -> Dataset:
    names, kinds = table.columns, [kind.id for kind in table.types]
    numeric = [kind in _NUMBERS or kind.endswith(("int", "integer")) for kind in kinds]
    features, label, schema = Columns(str(path), names, numeric, True).choose(schema, labelled)
    if not len(table):
        raise ValueError(f"{path} has no rows.")
    require_memory(12 * len(table) * len(features), f"Reading {path}")

    def place(rows: Array, at: int) -> str:
        return f"{path}, row {int(np.argmax(rows)) + 1}, column {quoted(names[at])}"

    def fetch(kinds: dict[int, str]) -> list[Array]:
        casts = ", ".join(f"try_cast(#{at + 1} AS {kind}) AS c{at}" for at, kind in kinds.items())
        return list(table.project(casts).fetchnumpy().values())

    lists = {at for at in features if kinds[at] in ("list", "array")}
    wanted = {at: "FLOAT[]" if at in lists else "FLOAT" for at in features}
    columns = []
    for at, column in zip(features, fetch(wanted), strict=True):
        if (missing := np.ma.getmaskarray(column)).any():
            raise ValueError(f"{place(missing, at)}: the cell is empty, or not a number.")
        if at in lists:
            if (uneven := np.array(list(map(len, column))) != len(column[0])).any():
                raise ValueError(f"{place(uneven, at)}: the list's length is not the first's.")
            column = np.stack([np.ma.filled(cell, np.nan) for cell in column])
        columns.append(np.asarray(column).reshape(len(column), -1))
        if (bad := ~np.isfinite(columns[-1]).all(axis=1)).any():
            raise ValueError(f"{place(bad, at)}: the value is not a finite number.")
    if label is None:
        return Dataset(np.hstack(columns), schema=schema)

    whole = kinds[label].endswith(("int", "integer"))
    (y,) = fetch({label: "BIGINT" if whole else "VARCHAR"})
    if (missing := np.ma.getmaskarray(y)).all() and not labelled:
        return Dataset(np.hstack(columns), schema=schema)
    if missing.any():
        raise ValueError(f"{place(missing, label)}: the label is missing.")
    if not whole:
        y = np.array([check_label(text, str(path)) for text in y])
    return Dataset(np.hstack(columns), np.asarray(y), schema=schema)
