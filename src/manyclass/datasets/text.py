"""Lines of a text file, within the limits that every text format shares."""

import gzip
import sys
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

MAX_TEXT_BYTES = 8 * 10**9
MAX_LINE_LENGTH = 2**25
MAX_LABEL_LENGTH = 256
SAMPLE_LINES, _SAMPLE_LENGTH = 200, 2**17


def lines_of(path: Path) -> Iterator[str]:
    """Yield the lines of UTF-8 text, with their endings. A .gz file is unpacked on the way."""
    too_large = ValueError(
        f"{path} is past the limit of {MAX_TEXT_BYTES / 1e9:g} GB of text: use .npy or Parquet."
    )
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise too_large
    opener, total = gzip.open if path.suffix.lower() == ".gz" else open, 0
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise ValueError(
                        f"{path}, line {number} is past the limit of {len(line):,} characters."
                    )
                if (total := total + len(line)) > MAX_TEXT_BYTES:
                    raise too_large
                yield line
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: save it with that encoding.") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from error


def first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    n_filled = length = 0
    for line in lines_of(path):
        lines.append(line)
        n_filled, length = n_filled + bool(line.strip(",;\t| \r\n")), length + len(line)
        if n_filled >= SAMPLE_LINES or (length > _SAMPLE_LENGTH and n_filled >= 24):
            break
    if not n_filled:
        raise ValueError(f"{path} has no rows.")
    return lines


def listing(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 8 else [*names[:4], "...", *names[-3:]])


def check_label(label: str, place: str) -> str:
    if len(label) > MAX_LABEL_LENGTH:
        raise ValueError(f"{place}: the label is past the limit of {MAX_LABEL_LENGTH} characters.")
    return sys.intern(label)  # so that a class's rows share one


def split_labels(cell: str, separator: str, place: str) -> list[str]:
    return [check_label(own, place) for own in map(str.strip, cell.split(separator)) if own]


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")
