"""Rows and labels from a file or folder of any kind that the command line takes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..runtime.rows import check_rows
from . import images
from .arrays import read_dataset
from .dataset import Dataset, Schema
from .delimited import read_delimited
from .folders import read_folder
from .json_records import is_json, read_json
from .libsvm import is_libsvm, read_libsvm
from .lines import is_fasttext, is_lines, read_fasttext, read_lines
from .streams import as_file, is_stream
from .tables import read_table
from .text import suffix_of

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "CSV"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".npz", ".npy"), "NumPy"),
    **dict.fromkeys((".svm", ".libsvm", ".svmlight"), "LIBSVM"),
}
_TABLES = ("CSV", "JSON", "workbook", "Parquet")
_ADVICE = {
    ".numbers": "export the sheet as xlsx or CSV",
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz"), "unpack it first"),
    **dict.fromkeys((".pkl", ".pickle", ".joblib", ".pt"), "files are never unpickled"),
}


def is_data(path: Path) -> bool:
    """Whether the name alone says so."""
    return path.is_dir() or is_stream(path) or suffix_of(file_and_sheet(path)[0]) in _FORMATS


def file_and_sheet(path: Path) -> tuple[Path, str | None]:
    """`book.xlsx#May` names a workbook's sheet."""
    found = re.fullmatch(r"(.+?\.(?:xls[xmb]?|ods))#(.+)", path.name, re.IGNORECASE)
    return (path.with_name(found[1]), found[2]) if found and not path.exists() else (path, None)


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
    path, sheet = file_and_sheet(path)
    kind = _format_of(path, schema, labelled)
    chosen = (schema.features and not schema.n_features) or (
        schema.text_is_chosen and kind != "fastText"
    )
    if kind not in _TABLES and (schema.ids or schema.ignored or chosen):
        raise ValueError(f"{path} is not a table ({kind}), so it has no columns to name.")
    dataset = _read(kind, path, sheet, schema, labelled)
    if dataset.needs_encoding:
        return dataset
    return replace(dataset, X=check_rows(dataset.X, schema.n_features, str(path)))


def _format_of(path: Path, schema: Schema, labelled: bool) -> str:
    """The name decides where it can, and otherwise the first lines."""
    if path.is_dir():
        return "Parquet" if _parquet_files(path) else "image folder"
    if (suffix := suffix_of(path)) in _ADVICE:
        raise ValueError(f"{path} cannot be read: {_ADVICE[suffix]}.")
    if suffix in _FORMATS:
        return _FORMATS[suffix]
    if suffix in images.SUFFIXES or (not schema.takes_text and images.is_image(path)):
        return "image"
    if is_json(path, schema):
        return "JSON"
    if (not schema.text_is_chosen or schema.text == ("text",)) and is_fasttext(path, schema):
        return "fastText"
    if schema.takes_text or schema.text:
        has_columns = labelled or schema.ids or schema.text_is_chosen or not schema.takes_text
        return "lines" if not has_columns and is_lines(path, schema) else "CSV"
    return "LIBSVM" if is_libsvm(path, schema) else "CSV"


def _read(kind: str, path: Path, sheet: str | None, schema: Schema, labelled: bool) -> Dataset:
    """Readers with a library of their own are imported only when they are needed."""
    match kind:
        case "CSV":
            return read_table(read_delimited(path, schema), schema, labelled)
        case "JSON":
            return read_table(read_json(path, schema), schema, labelled)
        case "workbook":
            from .workbooks import read_workbook

            return read_workbook(path, sheet, schema, labelled)
        case "Parquet":
            from .parquet import read_parquet

            return read_parquet(path, _parquet_files(path), schema, labelled)
        case "fastText":
            return read_fasttext(path, schema)
        case "lines":
            return read_lines(path, schema)
        case "LIBSVM":
            return read_libsvm(path, schema)
        case "NumPy":
            return read_dataset(path)
        case "image folder":
            return read_folder(path)
    path.stat()
    return Dataset(paths := np.array([str(path)], object), paths=paths)


def _parquet_files(path: Path) -> list[Path]:
    """A folder's are its own, or in subfolders such as `year=2024`. Images beside them win."""
    if not path.is_dir():
        return [path] * (_FORMATS.get(suffix_of(path)) == "Parquet")
    children = sorted(child for child in path.iterdir() if child.name[0] not in "._")
    has_other_folders = any(child.is_dir() and "=" not in child.name for child in children)
    if has_other_folders or any(suffix_of(child) in images.SUFFIXES for child in children):
        return []
    in_order = sorted(children, key=lambda c: re.sub(r"\d+", lambda n: n[0].zfill(20), c.name))
    return [file for child in in_order for file in _parquet_files(child)]
