"""Standard input and pipes, which can be read only once."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from .text import MAX_TEXT_BYTES

_SUFFIXES = {b"PK\3\4": ".npz", b"\x93NUM": ".npy", b"PAR1": ".parquet", b"\x1f\x8b": ".gz"}


def is_stream(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdin") or path.is_fifo() or path.is_char_device()


@contextmanager
def as_file(stream: Path) -> Iterator[Path]:
    """Yield a copy, with the suffix that its first bytes call for. Errors name the stream."""
    is_standard = str(stream) in ("-", "/dev/stdin")
    name = "The input" if is_standard else str(stream)
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        nullcontext(sys.stdin.buffer) if is_standard else stream.open("rb") as source,
    ):
        block = source.read(2**20)
        suffix = next((own for magic, own in _SUFFIXES.items() if block.startswith(magic)), "")
        with (path := Path(folder, f"input{suffix}")).open("wb") as copy:
            while block:
                copy.write(block)
                if copy.tell() > MAX_TEXT_BYTES:
                    raise ValueError(f"{name} is past the limit of {MAX_TEXT_BYTES / 1e9:g} GB.")
                block = source.read(2**20)
        try:
            yield path
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), name)) from error
