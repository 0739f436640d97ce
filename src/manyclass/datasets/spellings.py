"""The one rule for a code's spellings, such as 0110, 110 and 110.0.

A label that was surely typed as it stands is a code. Any other may have been saved as a number,
and is the one code of its value: in the code list or the model, or else in any of the files.
"""

import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain, filterfalse
from typing import Any
from unicodedata import normalize

import numpy as np

from ..runtime.labels import as_text, text_labels
from ..runtime.rows import Array
from .cells import Date, Number
from .dataset import NO_LABEL, Dataset
from .text import quoted

_DECIMAL = re.compile(r"(-?)0*(\d+)(?:\.(?=\d)(\d*?)0*)?", re.ASCII)
_FORMATTED = re.compile(r"-?(0|[1-9]\d*|[1-9]\d{0,2}([,\u00a0\u202f]\d{3})+)(\.0+|,00?)?", re.ASCII)
_SHORTEST = re.compile(r"-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?", re.ASCII)
_DAY, _MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
_NAME = r"(?i:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sept?|o[ck]t|nov|de[cz])"
# How spreadsheets write what they took for a date, or for a number too long to show.
_CONVERTED = re.compile(
    rf"{_DAY}(-|\. ){_NAME}(-\d\d(\d\d)?)?|{_NAME}[- ]\d\d|\d(\.\d+)?E\+\d\d"
    rf"|(\d{{4}}-{_MONTH}-{_DAY}|{_DAY}[/.]{_DAY}[/.]\d{{4}}|{_DAY}/{_DAY}/\d\d)([ T][0:.]+Z?)?"
)
_OPTION = "--labels-as-typed"


def in_one_spelling(
    files: Sequence[tuple[object, Dataset]], codes: Iterable[Any] = (), as_typed: bool = False
) -> list[Dataset]:
    """Takes each file's name and rows, and the codes of a list or the classes of a model."""
    if as_typed:
        return [data for _, data in files]
    listed = _Codes(map(as_text, codes))
    labels = [_distinct(data.y) for _, data in files]
    typed = [_typed(own, data) for own, (_, data) in zip(labels, files, strict=True)]
    in_files, anywhere = _Codes(chain(*typed)), _Codes(chain(*labels))
    respelt = []
    for (source, data), own, sure in zip(files, labels, typed, strict=True):
        _refuse_converted(source, data, own, listed)
        # A file that has lost one listed code's zeros may have lost any.
        is_mixed = any(listed.of(label) and label not in listed.all for label in own)
        meant = {}
        for label in own:
            if not listed.of(label):
                found = [label] if label in sure else in_files.of(label)
                found = found or [min(anywhere.of(label), key=len)]
            elif label in sure and not (is_mixed and _could_be_saved(label)):
                found = [listed.spelling_of_typed(label, sure)]
            else:
                found = listed.of(label)
            if len(found) > 1:
                raise ValueError(
                    f"{source}: the label {quoted(label)} may have been saved as a number, so it "
                    f"could be the code {' or '.join(map(quoted, found))}. Write the codes in "
                    f"full, as text. If they are, give {_OPTION}."
                )
            if found != [label]:
                meant[label] = found[0]
        respelt.append(_with_labels(source, data, meant))
    return respelt


def respelling(classes: Iterable[Any], codes: Iterable[Any]) -> dict[str, str]:
    """Return one model's classes as another spells them, where that is beyond doubt."""
    ours, theirs = _Codes(map(as_text, classes)), _Codes(map(as_text, codes))
    pairs = ((label, theirs.of(label)) for label in ours.all if len(ours.of(label)) == 1)
    return {label: found[0] for label, found in pairs if len(found) == 1 and found != [label]}


def _value_of(label: str) -> str:
    """Return what all the spellings of a label share."""
    label = label.strip()
    if _FORMATTED.fullmatch(label):
        return re.sub(r"(\.0+|,00?)$|[^\d-]", "", label)
    if number := _DECIMAL.fullmatch(label):
        return f"{number[1]}{number[2]}.{number[3] or ''}".rstrip(".")
    return label.lower() if label.lower() in ("true", "false") else normalize("NFC", label)


class _Codes:
    """Codes, to be looked up by value."""

    def __init__(self, codes: Iterable[str]) -> None:
        self.all, self._by_value = dict.fromkeys(codes), dict[str, list[str]]()
        for code in self.all:
            self._by_value.setdefault(_value_of(code), []).append(code)
        self.keep_zeros = any(map(_has_zeros, self.all))

    def of(self, label: str) -> list[str]:
        return self._by_value.get(_value_of(label), [])

    def spelling_of_typed(self, label: str, others: Collection[str]) -> str:
        """The codes may be the ones that were saved as numbers."""
        code, *more = self.of(label)
        return label if more or self.keep_zeros or code in others else code


def _has_zeros(label: str) -> bool:
    """Whether it has zeros that a number would lose, as 0110 and 1.10 do."""
    return bool(_DECIMAL.fullmatch(label)) and not _could_be_saved(label)


def _could_be_saved(label: str) -> bool:
    return bool(_SHORTEST.fullmatch(label) or _FORMATTED.fullmatch(label))


def _typed(labels: list[str], data: Dataset) -> dict[str, None]:
    """Return the labels that their own file shows to be as they were typed."""
    texts = _Codes(label for label in labels if data.stored_as.get(label) is not Number)
    has_fractions = any(_DECIMAL.fullmatch(text) and "." in _value_of(text) for text in texts.all)

    def is_typed(label: str) -> bool:
        if _FORMATTED.fullmatch(label) and label != _value_of(label) and not has_fractions:
            return False  # among whole numbers, 2221.0 is a program's doing
        if _DECIMAL.fullmatch(label) and texts.keep_zeros:
            return True
        return len(texts.of(label)) > 1 and (has_fractions or not _could_be_saved(label))

    return dict.fromkeys(filter(is_typed, texts.all))


def _refuse_converted(source: object, data: Dataset, labels: list[str], listed: _Codes) -> None:
    """Text that reads like a date is suspect among codes, unless some of those have its form."""
    dates = {label for label in labels if data.stored_as.get(label) is Date}
    if suspects := list(filter(_CONVERTED.fullmatch, labels)):
        codes = filterfalse(_CONVERTED.fullmatch, chain(labels, listed.all))
        forms = {_form(code) for code in codes if re.search(r"\d", code)}
        dates.update(label for label in suspects if forms and _form(label) not in forms)
    for label in labels:
        if label in dates and label not in listed.all:
            raise ValueError(
                f"{source}: the label {quoted(label)} is a date or a rounded number, which a "
                "spreadsheet makes of codes such as 11-2021. Format the column as text, and type "
                f"those codes again. If it is a class, give {_OPTION}."
            )


def _form(label: str) -> str:
    return "".join("0" if c.isdigit() else "aA"[c.isupper()] if c.isalpha() else c for c in label)


def _distinct(y: Array | None) -> list[str]:
    rows = dict.fromkeys(() if y is None else y.tolist())
    each = (sorted(row, key=as_text) if isinstance(row, frozenset) else [row] for row in rows)
    texts = (as_text(label) for label in chain.from_iterable(each) if label == label)
    return [text for text in dict.fromkeys(texts) if text != NO_LABEL]


def _with_labels(source: object, data: Dataset, meant: dict[str, str]) -> Dataset:
    if not meant:
        return data
    example = "{} as {}".format(*next(iter(meant.items())))
    message = f"{source}: labels are read as the codes of equal value, such as {example}"
    warnings.warn(f"{message}: {len(meant):,}.", stacklevel=3)

    def spelt(label: Any) -> Any:
        if isinstance(label, frozenset):
            return frozenset(map(spelt, label))
        return meant.get(text := as_text(label), text) if label == label else NO_LABEL

    rows = list(map(spelt, data.require_labels().tolist()))
    are_sets = any(isinstance(row, frozenset) for row in rows)
    return replace(data, y=np.fromiter(rows, object) if are_sets else text_labels(rows))
