"""A safetensors file, read and written here because the library can neither align nor stream."""

import json
import math
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..runtime.rows import Array, frozen
from .errors import ForeignFileError, TruncatedFileError

ALIGNMENT = 64  # a cache line, and the kernels' widest load
DTYPES = {
    name: np.dtype(code)
    for name, code in {
        **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
        **{f"I{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
        **{f"U{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
        "BOOL": "?",
    }.items()
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
# Either marks a file as ours, so that damage to one does not pass it off as a checkpoint.
_MARKS = (b'"manyclass":', b'"manyclass.crc32":')


def write(file: BinaryIO, metadata: dict[str, str], tensors: dict[str, Array]) -> None:
    """Start every tensor at a multiple of 64. No gap is allowed, so tensors of zeros fill them."""
    laid_out, header, end = [], dict[str, Any](__metadata__=metadata), 0

    def place(name: str, tensor: Array) -> None:
        nonlocal end
        start, end = end, end + tensor.nbytes
        header[name] = {**describe(tensor), "data_offsets": [start, end]}
        laid_out.append(tensor)

    for name, tensor in tensors.items():
        if gap := -end % ALIGNMENT:
            place(f"padding.{end}", np.zeros(gap, np.uint8))
        place(name, tensor)
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % ALIGNMENT)
    if len(text) > _MAX_HEADER_BYTES:
        raise ValueError("The model's description passes 100 MB, which is safetensors' limit.")
    file.write(len(text).to_bytes(8, "little") + text)
    for tensor in laid_out:
        file.write(as_bytes(tensor))


def describe(tensor: Array) -> dict[str, Any]:
    return {"dtype": DTYPE_NAMES[tensor.dtype], "shape": list(tensor.shape)}


def as_bytes(tensor: Array) -> memoryview:
    return tensor.reshape(-1).view(np.uint8).data


@dataclass(frozen=True)
class Header:
    """A file's metadata, and each tensor's type, shape and place."""

    metadata: dict[str, str]
    entries: dict[str, Any]

    @property
    def n_bytes(self) -> int:
        return max((entry["data_offsets"][1] for entry in self.entries.values()), default=0)


def read_header(file: BinaryIO, path: Path) -> Header:
    start = file.read(9)
    if len(start) < 9:
        raise TruncatedFileError(f"{path} is empty or truncated.")
    length = int.from_bytes(start[:8], "little")
    if not 1 < length <= _MAX_HEADER_BYTES or start[8:] != b"{":
        raise ForeignFileError(path)
    if len(text := start[8:] + file.read(length - 1)) < length:
        raise TruncatedFileError(f"{path} is truncated: it ends inside its header.")
    entries = json.loads(text)
    if not any(mark in text for mark in _MARKS):
        raise ForeignFileError(path, is_safetensors=True)
    return Header(entries.pop("__metadata__"), entries)


def read_tensors(file: BinaryIO, path: Path, header: Header, mmap: bool) -> dict[str, Array]:
    """Return the tensors that follow the header, read-only. A pipe cannot be mapped."""
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        data = np.frombuffer(file.read(), np.uint8)
    elif mmap:
        start = file.tell()
        data = np.asarray(np.memmap(file, mode="r"))[start:]
    else:
        data = _aligned_bytes(status.st_size - file.tell())
        data = data[: file.readinto(data.data)]  # type: ignore[attr-defined]
        frozen(data)
    if (missing := header.n_bytes - len(data)) > 0:
        raise TruncatedFileError(f"{path} is truncated: its last {missing:,} bytes are missing.")

    tensors, end = {}, 0
    for name, entry in sorted(header.entries.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, shape = DTYPES[entry["dtype"]], entry["shape"]
        start, end = end, end + math.prod(shape) * dtype.itemsize
        if entry["data_offsets"] != [start, end]:
            raise ValueError(f"{name} is out of place")
        tensors[name] = np.require(data[start:end].view(dtype).reshape(shape), requirements="A")
    return tensors


def _aligned_bytes(size: int) -> Array:
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size]
