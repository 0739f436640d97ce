"""What a compressed head promises, and what was measured when it was built."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from html import escape
from typing import Any

from .plan import Plan


@dataclass(frozen=True)
class ClassMisses:
    """Of `rows` that the head gives this label, the compressed head differed on `missed`."""

    label: Any
    missed: int
    rows: int


@dataclass(frozen=True, repr=False)
class Report:
    """A figure is None where there were no rows to measure it on.

    Attributes
    ----------
    plan : how the best classes are found
    promise : the agreement that was asked for and certified, if any
    max_accuracy_loss : the loss of accuracy that was asked for and certified instead, if any
    accuracy_loss, accuracy_loss_bound : the head's accuracy less ours on the same `n_rows` rows,
        and its 95% upper bound. They need labels.
    agreement_at : answers agree when their sets of this many labels are equal
    agreement, agreement_bound : as measured on `n_rows` unused rows, and its 95% lower bound
    worst_classes : the labels that were missed most, as a share of their rows
    probability_error : mean absolute error of the best class's probability in `top_k`
    score_error : where only int8 weights were kept, the root mean square error of their scores
    speedup, row_speedup : against float32 NumPy or SciPy on one thread, for a batch and one row
    dot_products : the paper's count a row: pseudo-classifiers plus classes checked
    multiply_adds : all that a row takes, with decoding, routing and the mean class
    head_bytes, screen_bytes : memory of the exact weights, and of what was added to them
    n_repeats : calibration rows that repeated others, and were left out
    promise_before_edits : the promise that changing the classes has voided, if any
    note : why the plan or its promise is not what was asked for, if it is not
    """

    plan: Plan
    promise: float | None
    agreement_at: int
    head_bytes: int
    screen_bytes: int
    agreement: float | None = None
    agreement_bound: float | None = None
    n_rows: int = 0
    worst_classes: tuple[ClassMisses, ...] = ()
    probability_error: float | None = None
    speedup: float | None = None
    row_speedup: float | None = None
    dot_products: float | None = None
    note: str = ""
    max_accuracy_loss: float | None = None
    accuracy_loss: float | None = None
    accuracy_loss_bound: float | None = None
    multiply_adds: float | None = None
    score_error: float | None = None
    n_repeats: int = 0
    promise_before_edits: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        return "\n".join(f"{name:<15}{text}" for name, text in self._lines())

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = (cell("th", name) + cell("td", escape(text)) for name, text in self._lines())
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"

    def _lines(self) -> list[tuple[str, str]]:
        lines = [("Plan", str(self.plan)), ("Why", self.note), *self._agreement_lines()]
        if self.n_repeats:
            lines.append(("Repeated rows", f"{self.n_repeats:,} were left out, as no new evidence"))
        worst = (f"{c.label!r} missed {c.missed} of {c.rows}" for c in self.worst_classes)
        lines.append(("Worst classes", ", ".join(worst)))
        if self.probability_error is not None:
            lines.append(
                ("Probabilities", f"the best is off by {self.probability_error:.4f} on average")
            )
        if self.score_error is not None:
            lines.append(("Weights", f"int8: a score is off by about {self.score_error:.2g}"))
        if self.speedup is not None:
            speed = f"{self.speedup:.1f}x for a batch, {self.row_speedup:.1f}x for one row"
            lines.append(("Speed-up", f"{speed} (one thread, against float32)"))
        if self.dot_products is not None:
            lines.append(("Dot products", f"{self.dot_products:,.0f} a row"))
        if self.multiply_adds is not None:
            lines.append(("Multiply-adds", f"{self.multiply_adds:,.0f} a row"))
        if self.plan.ranking and self.plan.shortlist == 0:
            lines.append(("Scores", "rank the classes, but are not estimates of the head's"))
        memory = f"{self.head_bytes / 1e6:,.1f} MB head, {self.screen_bytes / 1e6:,.1f} MB screen"
        return [(name, text) for name, text in [*lines, ("Memory", memory)] if text]

    def _agreement_lines(self) -> list[tuple[str, str]]:
        if self.plan.mode != "screen" and self.score_error is None:
            return [("Agreement", "100% on any input, up to float32 ties")]
        measured = "not measured"
        if self.agreement is not None:
            measured = (
                f"{self.agreement:.2%} of top-{self.agreement_at} answers on {self.n_rows:,} "
                f"unused rows; at least {self.agreement_bound:.2%} with 95% confidence"
            )
        promise = "none"
        if self.promise is not None:
            promise = f"{self.promise * 100:g}% agreement, for rows like the calibration rows"
        elif self.max_accuracy_loss is not None:
            promise = (
                f"accuracy at most {self.max_accuracy_loss * 100:g}% below the head's, for rows "
                "like the calibration rows; agreement is not promised"
            )
        loss = ""
        if self.accuracy_loss is not None:
            loss = f"{self.accuracy_loss:.2%}; at most {self.accuracy_loss_bound:.2%}"
            loss += " with 95% confidence"
        return [("Agreement", measured), ("Accuracy loss", loss), ("Promise", promise)]


_VOID = "The promise is void: classes were {}. Compress again to renew it."
_REMOVED = "removed. Rows whose best class remains are still answered as well as before"
_JOINED = "added. They share the screen and its margins, which were certified without them"
_UNSCREENED = "added. They are scored exactly on every row, which is slower"


def voided(report: Report, is_added: bool, is_screened: bool) -> Report:
    """Return the report after an edit, without the figures that may no longer be true."""
    change = (_JOINED if is_screened else _UNSCREENED) if is_added else _REMOVED
    has_grown = report.note in map(_VOID.format, (_JOINED, _UNSCREENED))
    return Report(
        report.plan,
        None,
        report.agreement_at,
        report.head_bytes,
        report.screen_bytes,
        note=report.note if has_grown else _VOID.format(change),
        score_error=report.score_error,
        promise_before_edits=report.promise or report.promise_before_edits,
    )


def with_names(report: Report, names: Mapping[Any, Any]) -> Report:
    worst = (replace(c, label=plain(names.get(c.label, c.label))) for c in report.worst_classes)
    return replace(report, worst_classes=tuple(worst))


def plain(label: Any) -> str | int | float:
    """As JSON can hold it."""
    return label if isinstance(label, str | int | float) else str(label)
