"""Parquet tables. A column may hold a list of numbers, as embeddings are usually stored."""

import json
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from ..runtime.memory import require_memory
from ..runtime.rows import Array
from .cells import Date
from .columns import Columns
from .dataset import NO_LABEL, Dataset, Schema
from .labels import labels_of
from .parquet_parts import one_table
from .text import SAMPLE_LINES, quoted

_FRACTIONS = ("boolean", "float", "double", "decimal")
_LISTS = ("list", "array")
_PANDAS = """
    SELECT decode(value) FROM parquet_kv_metadata(getvariable('files')[1]) WHERE key = 'pandas'
"""


def read_parquet(path: Path, files: list[Path], schema: Schema, labelled: bool) -> Dataset:
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            table, names = one_table(database, path, files, schema)
            notes = database.execute(_PANDAS).fetchall()
            index = json.loads(notes[0][0]).get("index_columns", ()) if notes else ()
            return _Table(path, table, names).read(schema, labelled, index)
    except duckdb.Error as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from error


def _is_whole(kind: Any) -> bool:
    return kind.id.endswith(("int", "integer"))


def _is_numeric(kind: Any) -> bool:
    kind = kind.children[0][1] if kind.id in _LISTS else kind
    return kind.id in _FRACTIONS or _is_whole(kind)


class _Table:
    """A DuckDB relation, whose columns are fetched as features, texts or labels."""

    def __init__(self, path: Path, table: Any, names: list[str]) -> None:
        self.path, self.table, self.names, self.kinds = path, table, names, table.types

    def read(self, schema: Schema, labelled: bool, index: Any) -> Dataset:
        whole = {at: "VARCHAR" for at, kind in enumerate(self.kinds) if _is_whole(kind)}
        first = dict(zip(whole, self._fetch(whole, SAMPLE_LINES), strict=True))
        samples: Any = [list(map(str, first.get(at, ()))) for at in range(len(self.names))]
        numeric = list(map(_is_numeric, self.kinds))
        columns = Columns(str(self.path), self.names, numeric, samples, True, index)
        features, label, ids, found = columns.choose(schema, labelled)
        if not (n_rows := len(self.table)):
            raise ValueError(f"{self.path} has no rows.")
        X = self._texts(features) if found.text else self._features(features, n_rows)
        y = None if label is None else self._labels(label, schema)
        columns.check_labels(X, y if labelled else None, schema)
        carried = np.full((n_rows, len(ids)), "", object)
        for column, at in zip(carried.T, ids, strict=True):
            column[:] = "" if at is None else self._cells([at])[0]
        is_dated = label is not None and self.kinds[label].id.startswith(("date", "time"))
        dates = dict.fromkeys(y.tolist(), Date) if is_dated and y is not None else {}
        return Dataset(X, y, ids=carried, schema=found, stored_as=dates)

    def _features(self, features: list[int], n_rows: int) -> Array:
        lists = {at for at in features if self.kinds[at].id in _LISTS}
        lengths = " + ".join(["count(*)", *(f"coalesce(sum(len(#{at + 1})), 0)" for at in lists)])
        n_listed = int(next(iter(self.table.aggregate(lengths).fetchnumpy().values()))[0])
        require_memory(12 * (n_rows * len(features) + n_listed), f"Reading {self.path}")

        wanted, columns = {at: "FLOAT[]" if at in lists else "FLOAT" for at in features}, []
        for at, column in zip(features, self._fetch(wanted), strict=True):
            self._refuse(np.ma.getmaskarray(column), at, "the cell is empty, or not a number")
            if at in lists:
                is_uneven = np.array(list(map(len, column))) != len(column[0])
                self._refuse(is_uneven, at, "the list's length is not the first's")
                column = np.stack([np.ma.filled(cell, np.nan) for cell in column])
            columns.append(np.asarray(column).reshape(len(column), -1))
            self._refuse(~np.isfinite(columns[-1]).all(1), at, "the value is not a finite number")
        return np.hstack(columns)

    def _texts(self, columns: list[int]) -> Array:
        rows = zip(*self._cells(columns), strict=True)
        return np.array(list(map("\n".join, rows)), object)

    def _cells(self, columns: list[int]) -> list[Array]:
        return [np.ma.filled(texts, "") for texts in self._fetch(dict.fromkeys(columns, "VARCHAR"))]

    def _labels(self, at: int, schema: Schema) -> Array | None:
        kind, column = self.kinds[at], f"#{at + 1}"
        if _is_whole(kind) and not schema.label_separator:
            (y,) = self._fetch({at: "UBIGINT" if kind.id == "ubigint" else "BIGINT"})
            if not (missing := np.ma.getmaskarray(y)).any():
                return np.asarray(y)
            return None if missing.all() else np.ma.filled(y.astype(object), NO_LABEL)
        if kind.id in _LISTS:
            lists = self.table.project(column).fetchall()
            cells: list[Any] = [NO_LABEL if row is None else tuple(row) for (row,) in lists]
        else:
            text = f"decode({column})" if kind.id == "blob" else f"{column}::VARCHAR"
            is_nan = f"isnan({column})" if kind.id in ("float", "double") else "false"
            texts = self.table.project(f"if({is_nan}, NULL, {text})").fetchnumpy().popitem()[1]
            cells = np.ma.filled(texts, NO_LABEL).tolist()
        return labels_of(cells, schema, lambda row: f"{self.path}, row {row + 1}")

    def _fetch(self, kinds: dict[int, str], n_rows: int | None = None) -> list[Array]:
        casts = ", ".join(f"try_cast(#{at + 1} AS {kind}) AS c{at}" for at, kind in kinds.items())
        table = self.table if n_rows is None else self.table.limit(n_rows)
        return list(table.project(casts).fetchnumpy().values()) if kinds else []

    def _refuse(self, is_bad: Array, at: int, fault: str) -> None:
        if is_bad.any():
            row, name = int(np.argmax(is_bad)) + 1, quoted(self.names[at])
            raise ValueError(f"{self.path}, row {row}, column {name}: {fault}.")
