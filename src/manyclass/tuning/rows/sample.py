"""The rows that come with a request."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...runtime.labels import as_labels, indices_among, single_labels
from ...runtime.rows import Array, Rows, stack_rows


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows, with their labels and groups where those are known."""

    X: Rows
    y: Array | None = None  # class indices, and −1 for a label that the head lacks
    groups: Array | None = None
    classes: Array | None = None  # the head's labels, where there is a y
    is_seen: bool = False  # by the head in training, so that they can certify nothing

    @classmethod
    def of(cls, X: Rows, y: Any, groups: Any, classes: Array) -> Self:
        y = None if y is None else as_labels(single_labels(y))
        groups = None if groups is None else np.asarray(groups)
        for name, column in (("y", y), ("groups", groups)):
            if column is not None and column.shape != X.shape[:1]:
                raise ValueError(
                    f"{name} needs one value for each row of X, not shape {column.shape}."
                )
        if y is None:
            return cls(X, None, groups)
        indices = indices_among(classes, y)
        if n_unknown := np.count_nonzero(indices < 0):
            example = f"such as {y[indices < 0][:1].tolist()[0]!r}"
            if n_unknown == len(y):
                known = classes[:1].tolist()[0]
                raise ValueError(
                    f"y has labels {example}, but the head has others, such as {known!r}."
                )
            message = (
                f"{n_unknown:,} labels in y, {example}, are not the head's: they count as wrong."
            )
            warnings.warn(message, stacklevel=3)
        return cls(X, indices, groups, classes)

    def __len__(self) -> int:
        return self.X.shape[0]

    def __getitem__(self, rows: Array) -> Self:
        columns = (None if column is None else column[rows] for column in (self.y, self.groups))
        return replace(self, X=self.X[rows], y=next(columns), groups=next(columns))

    def __add__(self, other: Self) -> Self:
        """For fitting, which has no use for groups."""
        y = None if self.y is None else np.concatenate([self.y, other.y])
        return replace(self, X=stack_rows([self.X, other.X]), y=y, groups=None)

    def is_right(self, found: Array) -> Array:
        assert self.classes is not None
        first = indices_among(self.classes, self.classes)  # two classes may have one label
        return first[found] == self.y


@dataclass(frozen=True, eq=False)
class Subset:
    """Some of a sample's rows, which are not copied or fetched until they are drawn."""

    whole: Sample
    rows: Array

    def draw(self, n_rows: int, rng: np.random.Generator) -> Sample:
        return self.whole[np.sort(rng.permutation(self.rows)[:n_rows])]
