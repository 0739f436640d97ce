"""Rows and labels from a data file."""

from dataclasses import dataclass
from pathlib import Path

from ..rows import Array, Rows, check_rows
from .arrays import read_arrays


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Rows
    y: Array | None = None
    groups: Array | None = None

    def require_labels(self) -> Array:
        if self.y is None:
            raise ValueError("The data has no labels: an .npz file needs an array named y.")
        return self.y


def is_data(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".npy")


def read_data(path: Path) -> Dataset:
    arrays = read_arrays(path)
    if "x" not in arrays:
        raise ValueError(f"{path} has no array named X; it has: {', '.join(arrays) or 'none'}.")
    X = check_rows(arrays["x"])

    def column(name: str) -> Array | None:
        if name not in arrays:
            return None
        if (shape := arrays[name].shape) not in ((len(X),), (len(X), 1)):
            raise ValueError(f"In {path}, {name} has shape {shape}, but X has {len(X)} rows.")
        return arrays[name].ravel()

    return Dataset(X, column("y"), column("groups"))
