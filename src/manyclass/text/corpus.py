"""Labelled texts, with a code list's descriptions as more of them."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..classifiers.base import check_sample_weight, encode_labels
from ..classifiers.multi_label import LabelSets
from ..runtime.labels import as_labels, joined, present, single_labels
from ..runtime.rows import Array, Rows
from .strings import as_texts


@dataclass(frozen=True, eq=False)
class Corpus:
    """Texts and their classes. The descriptions come last."""

    texts: Array
    members: Rows  # sparse, (n_texts, n_classes)
    weight: Array
    is_example: Array
    classes: Array
    label_form: str | None  # if a text may have several labels

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, descriptions: Any) -> Self:
        codes, described = _described(descriptions)
        is_empty = described and (X is None or (hasattr(X, "__len__") and not len(X)))
        texts = [] if is_empty else as_texts(X)
        if sets := None if y is None else LabelSets.of(y):
            labels, starts = sets.classes[sets.members.indices], sets.members.indptr
        else:
            labels = as_labels([] if y is None else single_labels(y)).ravel()
            starts = np.arange(len(labels) + 1)
        if len(starts) - 1 != len(texts):
            raise ValueError(f"There are {len(texts):,} texts, but y has {len(starts) - 1:,} rows.")
        weight = check_sample_weight(sample_weight, len(texts)) if texts else np.ones(0)

        if len(labels) and described and isinstance(labels[0], str) != isinstance(codes[0], str):
            some = codes[:1].tolist() + labels[:1].tolist()
            raise ValueError("descriptions has keys like {!r}, but y has {!r}.".format(*some))
        columns = sets.classes if sets else labels[:0]  # which may have no text
        given = joined(joined(labels, codes), columns) if len(labels) else codes
        classes, numbers = encode_labels(given)
        if len(classes) < 2:
            raise ValueError("Training needs at least two classes, but there is only one.")
        if described:
            _report_unlisted(labels, codes)
        starts = np.append(starts, len(labels) + 1 + np.arange(len(codes)))
        entries = np.ones(starts[-1]), numbers[: starts[-1]], starts
        members = scipy.sparse.csr_array(entries, (len(starts) - 1, len(classes)))
        weight = np.append(
            weight, np.full(len(codes), np.median(weight[weight > 0]) if texts else 1)
        )
        is_example = np.arange(len(weight)) < len(texts)
        form = sets.form if sets else None
        return cls(np.array(texts + described, object), members, weight, is_example, classes, form)

    def take(self, rows: Array) -> Self:
        names = "texts", "members", "weight", "is_example"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def sizes(self, among: Array | bool = True) -> Array:
        """Each class's texts, among some of them."""
        return ((self.weight > 0) & among) @ self.members

    @property
    def y(self) -> Any:
        """As an estimator takes it."""
        return self.members if self.label_form else self.members.indices


def _described(descriptions: Any) -> tuple[Array, list[str]]:
    """Return each description, and its code. A code may have a list of them."""
    if descriptions is None:
        return np.empty(0), []
    if not hasattr(descriptions, "items"):
        raise TypeError(f"descriptions must be a dict of label to text, not {descriptions!r:.40}.")
    codes, texts = list[Any](), list[str]()
    for code, given in descriptions.items():
        own = list(given) if isinstance(given, list | tuple | np.ndarray) else [given]
        if not own or not all(isinstance(text, str) and text.strip() for text in own):
            raise ValueError(f"The description of {code!r} is {given!r:.40}, which is no text.")
        codes += [code] * len(own)
        texts += own
    return as_labels(present(codes, "descriptions")), texts


def _report_unlisted(labels: Array, codes: Array) -> None:
    listed = set(codes.tolist())
    if unlisted := [label for label in dict.fromkeys(labels.tolist()) if label not in listed]:
        some = ", ".join(map(repr, unlisted[:5]))
        message = f"Labels that are not in the code list are learned too, such as {some}"
        warnings.warn(f"{message}: {len(unlisted):,}.", stacklevel=4)
