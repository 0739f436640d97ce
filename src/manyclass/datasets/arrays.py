"""NumPy's files, read without pickle."""

import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..runtime.labels import decoded
from ..runtime.memory import require_memory
from ..runtime.rows import Array, Rows, check_rows
from .dataset import Dataset


def read_dataset(path: Path) -> Dataset:
    """X may be a sparse matrix as `scipy.sparse.save_npz` stores it, with y added or not."""
    arrays = read_arrays(path)
    if "x" not in arrays and "format" not in arrays:
        raise ValueError(f"{path} has no array named X; it has: {', '.join(arrays) or 'none'}.")
    X = check_rows(arrays["x"] if "x" in arrays else _sparse(path))

    def column(name: str) -> Array | None:
        if name not in arrays:
            return None
        if (shape := arrays[name].shape) not in (X.shape[:1], (X.shape[0], 1)):
            raise ValueError(f"In {path}, {name} has shape {shape}, but X has {X.shape[0]} rows.")
        return decoded(arrays[name].ravel())

    return Dataset(X, column("y"), column("groups"))


def read_arrays(path: Path) -> dict[str, Array]:
    """Return the arrays of an .npz file by lower-case name, or a mapped .npy file's as "x"."""
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            return {"x": content}
        with content:
            n_bytes = sum(member.file_size for member in content.zip.infolist())
            require_memory(n_bytes, f"Reading {path}", "An .npy file is memory-mapped instead.")
            return {name.lower(): np.asarray(content[name]) for name in content}
    except (ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is not a whole NumPy file of numbers or text. Arrays of Python objects are "
            "never unpickled: save labels with .astype(str)."
        ) from error


def _sparse(path: Path) -> Rows:
    import scipy.sparse

    try:
        matrix = scipy.sparse.load_npz(path)
        if hasattr(matrix, "check_format"):  # the other formats check themselves
            matrix.check_format()
    except (KeyError, NotImplementedError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a whole sparse matrix: {error}.") from error
    return matrix
