"""Rows and labels from a data file."""

from dataclasses import dataclass
from pathlib import Path

from ..rows import Array, Rows, check_rows
from .arrays import read_arrays


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Rows
    y: Array | None = None


def read_data(path: Path) -> Dataset:
    arrays = read_arrays(path)
    if "x" not in arrays:
        raise ValueError(f"{path} has no array named X; it has: {', '.join(arrays) or 'none'}.")
    X, y = check_rows(arrays["x"]), arrays.get("y")
    if y is not None and y.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"In {path}, y has shape {y.shape}, but X has {len(X)} rows.")
    return Dataset(X, None if y is None else y.ravel())
