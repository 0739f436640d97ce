"""Rows with whatever else their file says of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..runtime.labels import as_labels, places_in_class
from ..runtime.rows import Array, Rows

PARTS = ("train", "val", "test")
NO_LABEL = ""
_SAVED = ("features", "label", "first_index", "text", "label_separator")


@dataclass(frozen=True)
class Schema:
    """How a model's training file was laid out. It is saved, so that later files are read alike."""

    n_features: int | None = None
    features: tuple[str, ...] | None = None  # the columns' names
    label: str | None = None
    first_index: int | None = None  # of LIBSVM text
    text: tuple[str, ...] | None = None  # the columns that are read as text, in place of features
    label_separator: str | None = None
    # What a command asks of one file, which is not saved.
    ignored: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()  # columns to carry along as text
    optional_ids: tuple[str, ...] = ()  # the same, but empty where the table lacks them
    # Given a table's source, names, first cells and this schema, returns the one to read it by.
    picks: Callable[..., "Schema"] | None = None
    takes_text: bool = False
    text_is_chosen: bool = False  # by --text, and not by the model
    encoding: str | None = None
    labels_as_typed: bool = False
    skips_labels: bool = False  # so that no fault in them keeps a row from its answer
    classes: Collection[Any] = field(default=(), compare=False)  # the model's, or the code list's

    def to_json(self) -> dict[str, Any]:
        saved = {name: getattr(self, name) for name in _SAVED}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in saved.items()}

    @classmethod
    def from_json(cls, stored: Any, source: object) -> Self:
        match dict.fromkeys(_SAVED) | stored:
            case {
                "features": None | list() as names,
                "label": None | str() as label,
                "first_index": None | 0 | 1 as first,
                "text": None | list() as texts,
                "label_separator": None | str() as separator,
            }:
                features, text = (
                    tuple(map(str, listed)) if listed else None for listed in (names, texts)
                )
                return cls(None, features, label, first, text, separator)
        raise ValueError(f"{source} is damaged: its description of the inputs makes no sense.")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows, with the labels, groups and other columns that their file gives them."""

    X: Rows  # or image paths or texts, until they are encoded
    y: Array | None = None  # a label a row, a set of them, or NO_LABEL
    groups: Array | None = None
    parts: Array | None = None  # one of PARTS a row
    paths: Array | None = None
    places: Array | None = None  # of the rows in their file, where that may have empty ones
    ids: Array | None = None  # (n, columns)
    n_known_tokens: Array | None = (
        None  # of each text, once it is encoded: 0 if it gives nothing to go by
    )
    schema: Schema = field(default_factory=Schema)
    stored_as: Mapping[str, type] = field(default_factory=dict)  # labels in cells that are no text

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def needs_encoding(self) -> bool:
        return self.kind != "features"

    @property
    def kind(self) -> str:
        if self.X is self.paths:
            return "images"
        return "text" if self.schema.text is not None and self.X.ndim == 1 else "features"

    def require_labels(self) -> Array:
        if self.y is None:
            raise ValueError(
                "The data has no labels. Images need a folder for each class, a table a column "
                "that --label names, and an .npz file an array named y."
            )
        return self.y

    def take(self, rows: Array) -> Self:
        names = ("y", "groups", "parts", "paths", "places", "ids", "n_known_tokens")
        columns = {name: getattr(self, name) for name in names}
        taken = {name: column[rows] for name, column in columns.items() if column is not None}
        return replace(self, X=taken["paths"] if self.X is self.paths else self.X[rows], **taken)

    def labelled(self) -> Self:
        """Return the rows that have labels. NaN is none."""
        y = self.require_labels()
        has_label = (y == y) & (y != NO_LABEL)
        if has_label.all():
            return self
        if not has_label.any():
            raise ValueError("No row has a label.")
        rows = self.take(np.flatnonzero(has_label))
        # Whole numbers were objects only to make room for the gaps.
        is_whole = y.dtype == object and isinstance(y[has_label.argmax()], int)
        return replace(rows, y=as_labels(y[has_label].tolist())) if is_whole else rows

    def part(self, name: str) -> Self | None:
        present = self.parts is not None and name in self.parts
        return self.take(np.asarray(self.parts == name)) if present else None

    def first_part(self, *names: str) -> Self:
        """Return the first of these parts that there is, or else everything."""
        return next(filter(None, map(self.part, names)), self)

    def divide(self, shares: Sequence[float], rng: np.random.Generator) -> list[Self]:
        """Deal each class's rows out in these shares. The first part has every class."""
        y = np.unique(self.require_labels(), return_inverse=True)[1]
        part = np.searchsorted(np.cumsum(shares)[:-1], places_in_class(y, rng), side="right")
        return [self.take(np.flatnonzero(part == at)) for at in range(len(shares))]
