"""Texts as users give them, and as the n-grams read them."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..runtime.rows import Array

_BLOCK_LENGTH = 2**17  # characters


def as_texts(texts: Any) -> list[str]:
    """A table's columns are joined, a line each."""
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise ValueError("Give a list of texts. For one, pass [text].")
    is_table = len(getattr(texts, "shape", ())) == 2
    if is_table and hasattr(texts, "nnz"):
        raise ValueError("Give texts, and not their features.")
    rows = np.asarray(texts, object).tolist() if is_table else list(texts)
    if not rows:
        raise ValueError("There are no texts.")
    for number, row in enumerate(rows):
        for cell in row if is_table else (row,):
            if not isinstance(cell, str):
                raise ValueError(
                    f"Row {number} holds {cell!r:.40}, which is not text. A missing one can be ''."
                )
    return list(map("\n".join, rows)) if is_table else rows


class _Spacing(dict[int, str | None]):
    """What stands for each character, worked out when it is first met."""

    def __missing__(self, point: int) -> str | None:
        category = unicodedata.category(character := chr(point))
        # Chinese, Japanese and Korean characters are words by themselves, as symbols are.
        is_word = category == "Lo" and unicodedata.east_asian_width(character) == "W"
        if is_word or category[0] == "S" or character == "#":
            self[point] = f" {character} "
        elif category == "Cf" and character != "\u200b":  # soft hyphens and marks of direction
            self[point] = None
        else:
            self[point] = character if category[0] in "LMN" or category in ("Co", "Cn") else " "
        return self[point]


_SPACING = _Spacing()


def normalised(text: str) -> str:
    """Return the text in one case and one form, with spaces between its words and nothing else."""
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPACING)


def code_points(texts: Sequence[str]) -> Array:
    return np.frombuffer("\n".join([*map(normalised, texts), ""]).encode("utf-32-le"), "<u4")


def in_blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = length = 0
    for end, text in enumerate(texts, 1):
        if (length := length + len(text) + 1) >= _BLOCK_LENGTH or end == len(texts):
            yield texts[start:end]
            start, length = end, 0
