"""Lines of a text file, within the limits that every text format shares."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from pathlib import Path

MAX_TEXT_BYTES = 8 * 10**9
MAX_LINE_LENGTH = 2**25
SAMPLE_LINES = 200
_SAMPLE_LENGTH = 2**17


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[TextIOWrapper]:
    """A byte-order mark outranks `encoding`. A .gz file is unpacked on the way."""
    _check_size(path, path.stat().st_size)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            marked = json.detect_encoding(file.peek(4)[:4])
            encoding = encoding if encoding and marked == "utf-8" else marked
            with TextIOWrapper(file, encoding, newline="") as text:
                yield text
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {str(encoding).upper()} text: name its encoding with --encoding, "
            "such as cp1252."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from error


def lines_of(
    path: Path, encoding: str | None = None, longest: int = MAX_LINE_LENGTH
) -> Iterator[str]:
    """Yield the lines, with their endings."""
    with opened(path, encoding) as file:
        total = 0
        for number, line in enumerate(iter(partial(file.readline, longest), ""), 1):
            if len(line) == longest:
                raise ValueError(
                    f"{path}, line {number} is past the limit of {len(line):,} characters."
                )
            _check_size(path, total := total + len(line))
            yield line


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise ValueError(
            f"{path} is past the limit of {MAX_TEXT_BYTES / 1e9:g} GB of text: use .npy or Parquet."
        )


def first_lines(path: Path, encoding: str | None) -> list[str]:
    lines: list[str] = []
    n_filled = length = 0
    for line in lines_of(path, encoding):
        lines.append(line)
        n_filled, length = n_filled + bool(line.strip(",;\t| \r\n")), length + len(line)
        if n_filled >= SAMPLE_LINES or (length > _SAMPLE_LENGTH and n_filled >= 24):
            break
    if not n_filled:
        raise ValueError(f"{path} has no rows.")
    return lines


def listing(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 8 else [*names[:4], "...", *names[-3:]])


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")
