"""What a user asks of `compress`, and the rows that come with it."""

import warnings
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from ..runtime.labels import as_labels, indices_among
from ..runtime.rows import Array, Rows, check_count, stack_rows
from .prices import DEFAULT_BATCH_SIZE, Calls

DEFAULT_AGREEMENT = 0.99
SCREENS = ("scores", "ranking", None)


@dataclass(frozen=True)
class Request:
    agreement: Any = None
    agreement_at: Any = 1
    rank: Any = None
    shortlist: Any = None
    screen: Any = None
    max_accuracy_loss: Any = None
    batch_size: Any = None
    precision: Any = None

    def __post_init__(self) -> None:
        check_count(self.agreement_at, "agreement_at")
        if self.rank is not None:
            check_count(self.rank, "rank")
        if self.batch_size is not None:
            check_count(self.batch_size, "batch_size")
        if self.shortlist is not None:
            check_count(self.shortlist, "shortlist", minimum=0)
        if self.screen not in SCREENS:
            raise ValueError(f"screen must be 'scores', 'ranking' or None, not {self.screen!r}.")
        if self.precision not in ("int8", None):
            raise ValueError(f"precision must be 'int8' or None, not {self.precision!r}.")
        if self.precision and (self.agreement == 1 or self.max_accuracy_loss == 0):
            raise ValueError(
                "Exact answers need the head's own weights, so they take no precision."
            )
        if (share := self.agreement) is not None:
            if not isinstance(share, Real) or not 0 < float(share) <= 1:
                raise ValueError(f"agreement must be in (0, 1], such as 0.99, not {share!r}.")
            if share == 1 and (self.n_fixed or self.screen):
                raise ValueError(
                    "agreement=1.0 scans every feature, so it takes no rank, shortlist or screen."
                )
        if (loss := self.max_accuracy_loss) is not None:
            if not isinstance(loss, Real) or not 0 <= float(loss) < 1:
                raise ValueError(
                    f"max_accuracy_loss must be in [0, 1), such as 0.01, not {loss!r}."
                )
            if self.agreement is not None or self.agreement_at != 1:
                raise ValueError(
                    "max_accuracy_loss is a promise on the best label, in place of agreement: "
                    "give it without agreement and agreement_at."
                )
        if self.names_a_promise and self.n_fixed == 2:
            name = "max_accuracy_loss" if self.on_accuracy else "agreement"
            raise ValueError(
                f"rank and shortlist fix the plan, so {name} cannot be given with both."
            )

    @property
    def n_fixed(self) -> int:
        return (self.rank is not None) + (self.shortlist is not None)

    @property
    def on_accuracy(self) -> bool:
        return self.max_accuracy_loss is not None

    @property
    def names_a_promise(self) -> bool:
        return self.on_accuracy or self.agreement is not None

    @property
    def kept(self) -> float:
        """One less the mean loss that is allowed: the agreement, where that is the promise."""
        if self.on_accuracy:
            return 1 - float(self.max_accuracy_loss)
        return DEFAULT_AGREEMENT if self.agreement is None else float(self.agreement)

    @property
    def promised(self) -> dict[str, Any]:
        """As a report gives it."""
        if self.on_accuracy:
            return {"promise": None, "max_accuracy_loss": float(self.max_accuracy_loss)}
        return {"promise": self.kept}

    @property
    def calls(self) -> Calls:
        return Calls(self.agreement_at, int(self.batch_size or DEFAULT_BATCH_SIZE))

    def clamped(self, n_classes: int) -> Self:
        return replace(
            self,
            agreement_at=min(int(self.agreement_at), n_classes),
            rank=self.rank and int(self.rank),
            shortlist=None if self.shortlist is None else min(int(self.shortlist), n_classes),
        )

    def __str__(self) -> str:
        if self.on_accuracy:
            return f"an accuracy loss of {self.max_accuracy_loss * 100:g}%"
        return f"{self.kept * 100:g}%"


@dataclass(frozen=True, eq=False)
class Sample:
    X: Rows
    y: Array | None = None  # class indices, and −1 for a label that the head lacks
    groups: Array | None = None

    @classmethod
    def of(cls, X: Rows, y: Any, groups: Any, classes: Array) -> Self:
        y = None if y is None else as_labels(y)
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
        return cls(X, indices, groups)

    def __len__(self) -> int:
        return self.X.shape[0]

    def __getitem__(self, rows: Array) -> Self:
        columns = (None if column is None else column[rows] for column in (self.y, self.groups))
        return type(self)(self.X[rows], *columns)

    def __add__(self, other: Self) -> Self:
        """For fitting, which has no use for groups."""
        y = None if self.y is None else np.concatenate([self.y, other.y])
        return type(self)(stack_rows([self.X, other.X]), y)


@dataclass(frozen=True, eq=False)
class Subset:
    """Some of a sample's rows, which are not copied or fetched until they are drawn."""

    whole: Sample
    rows: Array

    def draw(self, n_rows: int, rng: np.random.Generator) -> Sample:
        return self.whole[np.sort(rng.permutation(self.rows)[:n_rows])]
