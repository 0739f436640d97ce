"""From a column's cells to labels: one a row, a set of them, or none yet."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Sequence
from itertools import filterfalse
from typing import Any
from unicodedata import is_normalized, normalize

import numpy as np

from ..runtime.labels import text_labels
from ..runtime.rows import Array
from .cells import is_error
from .dataset import NO_LABEL, Schema
from .text import listing, quoted

MAX_LABEL_LENGTH = 256
# What programs write for a missing value. NA and None are too often real classes.
NULL_WORDS = frozenset({"nan", "NaN", "NAN", "null", "NULL", "<NA>", "#N/A", "\\N"})
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # so that a spreadsheet leaves a CSV's code alone
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = re.compile(rf"(?:np\.\w+\()?({_QUOTED}|[\d.+-]++|None|null|nan|NaN)(?:\)(?!\Z))?")
# Lists as Python, JSON and NumPy write them. The last has no commas.
_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_ITEM.pattern})[\s,]*+)*+[\])}}]|set\(\)")


def labels_of(
    cells: Sequence[Any],
    schema: Schema,
    place: Callable[[int], str],
    null_words: frozenset[str] = frozenset(),
) -> Array | None:
    """A cell is text, or a tuple of labels. `place` says where a row is, for messages."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell != NO_LABEL]
    nulls: dict[str, None] = {}

    def is_null(label: Any) -> bool:
        is_word = isinstance(label, str) and (label in null_words or is_error(label))
        if is_word and label not in schema.classes:
            nulls[label] = None
        return label in nulls

    distinct = [cell for cell in distinct if not is_null(cell)]
    is_multi_label = bool(distinct) and (schema.label_separator or _are_lists(distinct, schema))
    meant: dict[Any, Any] = {}
    for cell in distinct:
        try:
            if not is_multi_label:
                meant[cell] = checked(kept[1] if (kept := _KEPT_AS_TEXT.fullmatch(cell)) else cell)
                continue
            written = label_set(cell, schema.label_separator)
            if (real := frozenset(filterfalse(is_null, written))) or not written:
                meant[cell] = real
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"{place(cells.index(cell))}: {error}.") from None
    if nulls:
        message = f"A label cell that reads {listing(list(map(quoted, nulls)))} counts as empty."
        warnings.warn(message, stacklevel=2)
    if not meant:
        return None
    for cell in () if is_multi_label else distinct:
        # An accent is typed as part of its letter, or on a Mac perhaps after it.
        if is_normalized("NFD", cell) and cell != (joined := normalize("NFC", cell)):
            meant[cell] = joined if joined in meant and cell not in schema.classes else cell
    labels = [meant.get(cell, NO_LABEL) for cell in cells]
    return np.fromiter(labels, object) if is_multi_label else text_labels(labels)


def warn_of_lookalikes(y: Array | None) -> None:
    """They may be meant, as `Polish` and `polish` are, so they are not merged."""
    words = dict.fromkeys(() if y is None or y.dtype.kind not in "UO" else y.tolist())
    first: dict[str, str] = {}
    for label in (word for word in words if isinstance(word, str) and len(word) > 2):
        other = first.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
        if other != label:
            message = f"Labels such as {quoted(other)} and {quoted(label)} are different classes."
            warnings.warn(message, stacklevel=2)
            return


def checked(label: Any) -> Any:
    if isinstance(label, str) and len(label) > MAX_LABEL_LENGTH:
        raise ValueError(f"the label is past the limit of {MAX_LABEL_LENGTH} characters")
    return label


def label_set(cell: str | tuple[Any, ...], separator: str | None) -> frozenset[Any]:
    labels: Any = cell
    if isinstance(cell, str) and _LIST.fullmatch(cell):
        labels = [_item(item) for item in _ITEM.findall(cell) if item[0] not in "nN"]
    elif isinstance(cell, str):
        is_bracketed = separator and re.fullmatch(r"\[[^\[\]]*\]|\{[^{}]*\}", cell)
        parts = (cell[1:-1] if is_bracketed else cell).split(separator) if separator else [cell]
        labels = [part.strip().strip('"' if is_bracketed else "") for part in parts]
    return frozenset(checked(label) for label in labels if label not in (None, NO_LABEL))


def _are_lists(cells: list[Any], schema: Schema) -> bool:
    """One list of quoted words shows it. Numbers in brackets may be a class's name."""
    if isinstance(cells[0], tuple):
        return True
    lists = list(filter(_LIST.fullmatch, cells))
    if not lists or any(cell in schema.classes for cell in lists[:20]):
        return False
    are_all = len(lists) == len(cells) and all(cell[0] == "[" for cell in lists)
    return are_all or any("'" in cell or '"' in cell for cell in lists)


def _item(item: str) -> str:
    if item[0] == "'":
        return ast.literal_eval(item).strip()
    return json.loads(item, strict=False).strip() if item[0] == '"' else item
