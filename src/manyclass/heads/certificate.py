"""What was shown of a compressed head, and on what."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ..runtime.services import Stored

_VOID = "The promise is void: classes were changed. Compress again to renew it."
_KEPT = "Classes were changed. Added ones are checked under a bound that holds for any row."


@dataclass(frozen=True)
class ClassMisses(Stored):
    """Of `rows` that the head gives this label, the compressed head differed on `missed`."""

    label: str | float
    missed: int
    rows: int


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """A promise that was kept, and the figures behind it. `Report` says what each one is."""

    promise: float | None = None
    max_accuracy_loss: float | None = None
    promise_before_edits: float | None = None
    note: str = ""
    agreement_at: int = 1
    agreement: float | None = None
    agreement_bound: float | None = None
    accuracy_loss: float | None = None
    accuracy_loss_bound: float | None = None
    n_rows: int = 0
    n_repeats: int = 0
    n_groups: int = 0
    worst_classes: tuple[ClassMisses, ...] = ()
    probability_error: float | None = None
    score_error: float | None = None
    speedup: float | None = None
    row_speedup: float | None = None
    probability_speedup: float | None = None
    list_speedup: float | None = None
    dot_products: float | None = None
    multiply_adds: float | None = None

    def untimed(self) -> Self:
        return replace(
            self, speedup=None, row_speedup=None, probability_speedup=None, list_speedup=None
        )

    def after_edit(self, keeps_promise: bool) -> "Certificate":
        """Return what still holds, without the figures that may no longer be true."""
        if keeps_promise and (self.promise or self.max_accuracy_loss is not None):
            return Certificate(
                promise=self.promise,
                max_accuracy_loss=self.max_accuracy_loss,
                note=_KEPT,
                agreement_at=self.agreement_at,
                score_error=self.score_error,
            )
        return Certificate(
            agreement_at=self.agreement_at,
            note=_VOID,
            score_error=self.score_error,
            promise_before_edits=self.promise or self.promise_before_edits,
        )

    def renamed(self, names: Mapping[Any, Any]) -> Self:
        worst = (replace(c, label=plain(names.get(c.label, c.label))) for c in self.worst_classes)
        return replace(self, worst_classes=tuple(worst))


def plain(label: Any) -> str | int | float:
    """As JSON can hold it."""
    return label if isinstance(label, str | int | float) else str(label)
