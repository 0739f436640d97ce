"""Rows and labels from a file or folder of any kind that the command line takes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..runtime.rows import check_rows
from . import images
from .arrays import read_dataset
from .dataset import Dataset, Schema
from .folders import read_folder
from .libsvm import is_libsvm, read_libsvm
from .lines import is_lines, read_lines
from .streams import as_file, is_stream

_ARRAYS, _PARQUET = (".npz", ".npy"), (".parquet", ".pq")
_TABLES, _LIBSVM = (".csv", ".tsv", ".tab"), (".svm", ".libsvm", ".svmlight")
_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "save the sheet as CSV"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz"), "unpack it first"),
    **dict.fromkeys((".pkl", ".pickle", ".joblib", ".pt"), "files are never unpickled"),
}


def is_data(path: Path) -> bool:
    """Whether the name alone says so."""
    kinds = (*_ARRAYS, *_PARQUET, *_TABLES, *_LIBSVM)
    return path.is_dir() or is_stream(path) or _suffix(path) in kinds


def read_data(
    path: Path, label: str | None = None, schema: Schema | None = None, labelled: bool = False
) -> Dataset:
    """Read for a model with this schema, if any. `labelled` says that labels must exist."""
    schema = schema or Schema()
    if label is not None:
        schema, labelled = replace(schema, label=label), True
    if is_stream(path):
        with as_file(path) as copy:
            if not schema.takes_text and images.is_image(copy):  # which is slow to ask
                raise ValueError("An image must be a file, and not on a pipe.")
            return read_data(copy, None, schema, labelled)
    if (suffix := _suffix(path)) in _ADVICE and not path.is_dir():
        raise ValueError(f"{path} cannot be read: {_ADVICE[suffix]}.")
    is_unnamed = schema.takes_text and not (labelled or is_data(path) or suffix in images.SUFFIXES)
    if is_unnamed and is_lines(path, schema):
        return read_lines(path)
    dataset = _read_table(path, schema, labelled)
    if dataset is None:
        names_columns = (schema.features or schema.text) and not schema.n_features
        if schema.id or schema.ignored or names_columns:
            raise ValueError(f"{path} is not a table, so it has no columns to name.")
        dataset = _read_other(path, schema, labelled)
    if dataset.needs_encoding:
        return dataset
    return replace(dataset, X=check_rows(dataset.X, schema.n_features, str(path)))


def _read_table(path: Path, schema: Schema, labelled: bool) -> Dataset | None:
    """These readers are imported only when they are needed."""
    if files := _parquet_files(path):
        from .parquet import read_parquet

        return read_parquet(path, files, schema, labelled)
    is_other = not is_data(path) and (_is_image(path) or (not schema.text and is_libsvm(path)))
    if _suffix(path) in _TABLES if is_data(path) else not is_other:
        from .tables import read_table

        return None if path.is_dir() else read_table(path, schema, labelled)
    return None


def _read_other(path: Path, schema: Schema, labelled: bool) -> Dataset:
    if path.is_dir():
        return read_folder(path)
    if _suffix(path) in _ARRAYS:
        return read_dataset(path)
    if _is_image(path):
        path.stat()
        return Dataset(paths := np.array([str(path)], object), paths=paths)
    return read_libsvm(path, schema, labelled)


def _parquet_files(path: Path) -> list[Path]:
    """A folder's are its own, or in subfolders such as `year=2024`. Images beside them win."""
    if not path.is_dir():
        return [path] * (_suffix(path) in _PARQUET)
    children = sorted(child for child in path.iterdir() if child.name[0] not in "._")
    folders = [child for child in children if child.is_dir()]
    if any("=" not in f.name for f in folders) or any(
        _suffix(c) in images.SUFFIXES for c in children
    ):
        return []
    in_order = sorted(children, key=lambda c: re.sub(r"\d+", lambda n: n[0].zfill(20), c.name))
    return [file for child in in_order for file in _parquet_files(child)]


def _is_image(path: Path) -> bool:
    return _suffix(path) in images.SUFFIXES or (not is_data(path) and images.is_image(path))


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
