"""Texts as users give them, and in blocks for threads."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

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


def in_blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = length = 0
    for end, text in enumerate(texts, 1):
        if (length := length + len(text) + 1) >= _BLOCK_LENGTH or end == len(texts):
            yield texts[start:end]
            start, length = end, 0
