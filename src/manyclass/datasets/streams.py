"""Standard input and pipes, which can be read only once."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from .text import MAX_TEXT_BYTES

_SUFFIXES = {
    rb"(?s)PK\x03\x04.{26,300}\.npy": ".npz",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": ".xlsx",
    rb"\x93NUM": ".npy",
    rb"PAR1": ".parquet",
    rb"\x1f\x8b": ".gz",
}


def is_stream(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdin") or path.is_fifo() or path.is_char_device()


@contextmanager
def as_file(stream: Path) -> Iterator[Path]:
    """Yield a copy, with the suffix that its first bytes call for. Messages name the stream."""
    is_standard = str(stream) in ("-", "/dev/stdin")
    name = "The input" if is_standard else str(stream)
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        nullcontext(sys.stdin.buffer) if is_standard else stream.open("rb") as source,
    ):
        block = source.read(2**20)
        suffix = next((kind for magic, kind in _SUFFIXES.items() if re.match(magic, block)), "")
        with (path := Path(folder, f"input{suffix}")).open("wb") as copy:
            while block:
                copy.write(block)
                if copy.tell() > MAX_TEXT_BYTES:
                    raise ValueError(f"{name} is past the limit of {MAX_TEXT_BYTES / 1e9:g} GB.")
                block = source.read(2**20)
        try:
            with warnings.catch_warnings(record=True) as said:
                yield path
            for warning in said:
                warnings.warn(str(warning.message).replace(str(path), name), stacklevel=2)
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), name)) from error
