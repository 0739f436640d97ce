"""Rows and labels from a file or folder of any kind that the command line takes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..runtime.rows import check_rows
from . import images
from .arrays import read_dataset
from .dataset import Dataset, Schema
from .folders import read_folder
from .libsvm import is_libsvm, read_libsvm
from .tables import read_table

_ARRAYS, _PARQUET = (".npz", ".npy"), (".parquet", ".pq")
_TABLES, _LIBSVM = (".csv", ".tsv", ".tab"), (".svm", ".libsvm", ".svmlight")
_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "save the sheet as CSV"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz"), "unpack it first"),
    **dict.fromkeys((".pkl", ".pickle", ".joblib", ".pt"), "files are never unpickled"),
}


def is_data(path: Path) -> bool:
    """Whether the name alone says so."""
    return path.is_dir() or _suffix(path) in (*_ARRAYS, *_PARQUET, *_TABLES, *_LIBSVM)


def read_data(
    path: Path, label: str | None = None, schema: Schema | None = None, labelled: bool = False
) -> Dataset:
    """Read for a model with this schema, if any. `labelled` says that labels must exist."""
    schema, suffix = schema or Schema(), _suffix(path)
    if label is not None:
        schema, labelled = replace(schema, label=label), True
    if path.is_dir():
        return read_folder(path)
    if suffix in _ADVICE:
        raise ValueError(f"{path} cannot be read: {_ADVICE[suffix]}.")
    if suffix in _ARRAYS:
        dataset = read_dataset(path)
    elif suffix in _PARQUET:
        from .parquet import read_parquet

        dataset = read_parquet(path, schema, labelled)
    elif suffix in images.SUFFIXES or (not is_data(path) and images.is_image(path)):
        path.stat()
        return Dataset(paths := np.array([str(path)], object), paths=paths)
    elif suffix in _LIBSVM or (suffix not in _TABLES and is_libsvm(path)):
        dataset = read_libsvm(path, schema, labelled)
    else:
        dataset = read_table(path, schema, labelled)
    return replace(dataset, X=check_rows(dataset.X, schema.n_features, str(path)))


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
