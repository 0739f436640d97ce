"""One safetensors file a model: written atomically, and memory-mapped when loaded."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from .. import __version__
from ..rows import Array
from .codec import Decoder, Encoder, is_storable
from .lean import decode_image_model

FORMAT_VERSION = 1
_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_DTYPES = {"F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8", "U8": "u1"}


class ForeignFileError(ValueError):
    """The file is not a manyclass model at all."""

    def __init__(self, path: Path, is_safetensors: bool = False) -> None:
        super().__init__(f"{path} is not a manyclass model.")
        self.is_safetensors = is_safetensors


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a head, a compressed head, a fitted estimator, or a Pipeline of manyclass estimators.

    The file appears whole or not at all, and an older file of that name survives a failure.
    """
    save_with_inputs(model, path, {})


def save_with_inputs(model: Any, path: str | os.PathLike[str], inputs: dict[str, Any]) -> None:
    """`inputs` tells the command line how data files for this model are laid out."""
    if not is_storable(model):
        raise ValueError(f"{type(model).__name__} cannot be saved: only manyclass models can.")
    if hasattr(model, "fit"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
    encoder = Encoder()
    tree = encoder.encode(model, "model")
    description = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "model": tree,
        "inputs": inputs,
    }
    with replacing(Path(path)) as draft:
        try:
            save_file(encoder.tensors, draft, {"manyclass": json.dumps(description)})
        except SafetensorError as error:
            raise OSError(f"{path} could not be written: {error}") from error


def load(path: str | os.PathLike[str]) -> Any:
    """Load what :func:`save` wrote. Weights are memory-mapped, and no code in a file is run."""
    return load_with_inputs(path)[0]


def load_with_inputs(
    path: str | os.PathLike[str], lean: bool = False
) -> tuple[Any, dict[str, Any]]:
    """With `lean`, a pipeline for images may come back as an `ImageModel`."""
    header, data = _open(Path(path))
    with _reporting_damage(path):
        description = json.loads(header.pop("__metadata__")["manyclass"])
        newer = description["format"] > FORMAT_VERSION
        n_bytes = max((entry["data_offsets"][1] for entry in header.values()), default=0)
        missing = n_bytes - len(data)
    if newer:
        raise ValueError(
            f"{path} has format {description['format']}, from a newer manyclass; this one reads "
            f"up to {FORMAT_VERSION}. Upgrade manyclass."
        )
    if missing > 0:
        raise ValueError(f"{path} is truncated: its last {missing:,} bytes are missing.")
    with _reporting_damage(path), np.errstate(all="ignore"):
        decoder = Decoder({name: _tensor(entry, data) for name, entry in header.items()})
        tree, inputs = description["model"], dict(description["inputs"])
        if lean and (parts := decode_image_model(decoder, tree)):
            return parts, inputs
        model = decoder.decode(tree, "model")
        if not is_storable(model) or not hasattr(model, "predict") | hasattr(model, "fit"):
            raise ValueError("it holds no model")
        return model, inputs


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path` in one step."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist.")
    draft = path.with_name(f".{path.name}.{token_hex(4)}.draft")
    try:
        draft.touch(exist_ok=False)
        mode = draft.stat().st_mode
        yield draft
        draft.chmod(mode)  # a writer may have swapped in a private file
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _open(path: Path) -> tuple[dict[str, Any], Array]:
    """Return the safetensors header and the bytes after it. The library would copy them."""
    with path.open("rb") as file:
        start = file.read(9)
        if len(start) < 9:
            raise ValueError(f"{path} is empty or truncated.")
        length = int.from_bytes(start[:8], "little")
        if length > _MAX_HEADER_BYTES or start[8:] != b"{":
            raise ForeignFileError(path)
        content = np.asarray(np.memmap(file, mode="r"))
    if 8 + length > len(content):
        raise ValueError(f"{path} is truncated: it ends inside its header.")
    with _reporting_damage(path):
        header = json.loads(content[8 : 8 + length].tobytes())
        ours = "manyclass" in (header.get("__metadata__") or {})
    if not ours:
        raise ForeignFileError(path, is_safetensors=True)
    return header, content[8 + length :]


def _tensor(entry: dict[str, Any], data: Array) -> Array:
    start, stop = entry["data_offsets"]
    return data[start:stop].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])


@contextmanager
def _reporting_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        raise ValueError(f"{path} is damaged ({type(e).__name__}: {e}).") from e
