"""What a user asks of `compress`. A compressed head keeps it, to be compressed alike again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from ..runtime.rows import Array, check_count

DEFAULT_AGREEMENT = 0.99
SCREENS = ("scores", "ranking", None)


@dataclass(frozen=True)
class Promise:
    """A loss a row, and a limit on its mean. This one's is a set of k labels that differs."""

    agreement: float  # one less the limit

    needs_labels = False

    @property
    def limit(self) -> float:
        return 1 - self.agreement

    @property
    def terms(self) -> dict[str, Any]:
        """As a certificate states them."""
        return {"promise": self.agreement}

    def losses(self, found: Array, exact: Array, is_right: Callable[[Array], Array]) -> Array:
        """Takes our best classes and the head's, (n, k) each."""
        return np.not_equal(np.sort(found), np.sort(exact)).any(axis=1)

    def __str__(self) -> str:
        return f"{self.agreement * 100:g}%"


class AccuracyPromise(Promise):
    """The loss is 1 where only the head is right, and −1 where only we are."""

    needs_labels = True

    @property
    def terms(self) -> dict[str, Any]:
        return {"promise": None, "max_accuracy_loss": round(self.limit, 15)}

    def losses(self, found: Array, exact: Array, is_right: Callable[[Array], Array]) -> Array:
        return is_right(exact[:, 0]).astype(int) - is_right(found[:, 0])

    def __str__(self) -> str:
        return f"an accuracy loss of {self.limit * 100:g}%"


@dataclass(frozen=True)
class Request:
    """The arguments of `compress` that choose a plan, checked."""

    agreement: Any = None
    agreement_at: Any = 1
    rank: Any = None
    shortlist: Any = None
    screen: Any = None
    max_accuracy_loss: Any = None
    batch_size: Any = None
    precision: Any = None
    proved: Any = None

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
        if not (self.proved is None or isinstance(self.proved, bool | np.bool_)):
            raise ValueError(f"proved must be True, False or None, not {self.proved!r}.")
        if self.proved and self._measured_by:
            raise ValueError(
                f"{self._measured_by[0]} asks for a measured plan, which proved=True forbids."
            )
        if self.names_a_promise and self.n_fixed == 2:
            name = "max_accuracy_loss" if self.agreement is None else "agreement"
            raise ValueError(
                f"rank and shortlist fix the plan, so {name} cannot be given with both."
            )

    @property
    def _measured_by(self) -> list[str]:
        names = "rank", "shortlist", "screen", "max_accuracy_loss"
        return [name for name in names if getattr(self, name) is not None]

    @property
    def wants_proof(self) -> bool:
        """Whether the screen is to hold for any rows, and not only for those like the sample's."""
        return not self._measured_by if self.proved is None else bool(self.proved)

    @property
    def n_fixed(self) -> int:
        return (self.rank is not None) + (self.shortlist is not None)

    @property
    def names_a_promise(self) -> bool:
        return (self.agreement, self.max_accuracy_loss) != (None, None)

    @property
    def promise(self) -> Promise:
        if self.max_accuracy_loss is not None:
            return AccuracyPromise(1 - float(self.max_accuracy_loss))
        return Promise(DEFAULT_AGREEMENT if self.agreement is None else float(self.agreement))

    def clamped(self, n_classes: int) -> Self:
        return replace(
            self,
            agreement_at=min(int(self.agreement_at), n_classes),
            rank=self.rank and int(self.rank),
            shortlist=None if self.shortlist is None else min(int(self.shortlist), n_classes),
        )
