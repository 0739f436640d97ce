"""NumPy's files, read without pickle."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..rows import Array


def read_arrays(path: Path) -> dict[str, Array]:
    """Return the arrays of an .npz file by lower-case name, or a mapped .npy file's as "x"."""
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            return {"x": content}
        with content:
            return {name.lower(): content[name] for name in content}
    except (ValueError, EOFError, BadZipFile) as error:
        raise ValueError(
            f"{path} is not a whole NumPy file of numbers or text. Arrays of Python objects are "
            "never unpickled: save labels with .astype(str)."
        ) from error


def pick(arrays: dict[str, Array], names: tuple[str, ...]) -> Array | None:
    return next((arrays[name] for name in names if name in arrays), None)
