"""What a compressed head promises, and what was measured when it was built."""

from dataclasses import asdict, dataclass, fields
from html import escape
from typing import Any, Self

from ..index.index import Index
from ..index.plan import Plan
from ..index.screen.screen import nbytes
from ..runtime.services import Stored
from .certificate import Certificate, ClassMisses


@dataclass(frozen=True, repr=False)
class Report(Certificate, Stored):
    """A view of an index and its certificate. A figure is None where no rows could measure it.

    Attributes
    ----------
    plan : how the best classes are found
    proved : whether the promise rests on no sample of rows, and so holds for any
    promise : the agreement that was asked for and certified, if any
    max_accuracy_loss : the loss of accuracy that was asked for and certified instead, if any
    accuracy_loss, accuracy_loss_bound : the head's accuracy less ours on the same `n_rows` rows,
        and its 95% upper bound. They need labels.
    agreement_at : answers agree when their sets of this many labels are equal
    agreement, agreement_bound : as measured on `n_rows` unused rows, and its 95% lower bound,
        which for a proved plan is the promise
    worst_classes : the labels that were missed most, as a share of their rows
    probability_error : mean absolute error of the best class's probability in `top_k`
    score_error : where only int8 weights were kept, the root mean square error of their scores
    speedup, row_speedup : against float32 NumPy or SciPy on one thread, for a batch and one row
    probability_speedup, list_speedup : the same in a batch, for the best label with its
        probability, and for the best ten
    dot_products : the paper's count a row: pseudo-classifiers plus classes checked
    multiply_adds : all that a row takes, with decoding, routing and the mean class
    head_bytes, screen_bytes : memory of the exact weights, and of what was added to them
    n_repeats : calibration rows that repeated others, and were left out
    n_groups : the runs of neighbours and sets of near copies that the others were counted in
    promise_before_edits : the promise that changing the classes has voided, if any
    note : why the plan or its promise is not what was asked for, if it is not
    """

    plan: Plan
    head_bytes: int
    screen_bytes: int
    proved: bool = False

    @classmethod
    def of(cls, index: Index, certificate: Certificate) -> Self:
        shown = {field.name: getattr(certificate, field.name) for field in fields(Certificate)}
        is_proved = index.is_proved and certificate.score_error is None
        return cls(index.plan, index.weights.nbytes, nbytes(index.screen), is_proved, **shown)

    def __post_init__(self) -> None:
        if self.plan.mode != "screen" and self.score_error is None:  # older files do not say so
            object.__setattr__(self, "proved", True)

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
        if self.n_groups and self.n_rows:
            groups = (
                f"neighbours or near copies are alike, so they count as {self.n_groups:,} groups"
            )
            lines.append(("Related rows", groups))
        lines.append(("Worst classes", ", ".join(map(_in_words, self.worst_classes))))
        if self.probability_error is not None:
            lines.append(
                ("Probabilities", f"the best is off by {self.probability_error:.4f} on average")
            )
        if self.score_error is not None:
            lines.append(("Weights", f"int8: a score is off by about {self.score_error:.2g}"))
        if self.speedup is not None:
            speed = f"{self.speedup:.1f}x for a batch, {self.row_speedup:.1f}x for one row"
            lines.append(("Speed-up", f"{speed} (one thread, against float32)"))
        others = {
            "with its probability": self.probability_speedup,
            "for the best ten": self.list_speedup,
        }
        timed = (f"{ratio:.1f}x {asked}" for asked, ratio in others.items() if ratio is not None)
        lines.append(("Asking more", ", ".join(timed)))
        if self.dot_products is not None:
            lines.append(("Dot products", f"{self.dot_products:,.0f} a row"))
        if self.multiply_adds is not None:
            lines.append(("Multiply-adds", f"{self.multiply_adds:,.0f} a row"))
        if self.plan.ranking and self.plan.shortlist == 0:
            lines.append(("Scores", "rank the classes, but are not estimates of the head's"))
        head = f"{self.head_bytes / 1e6:,.1f} MB head" if self.head_bytes else "no head"
        memory = f"{head}, {self.screen_bytes / 1e6:,.1f} MB screen"
        return [(name, text) for name, text in [*lines, ("Memory", memory)] if text]

    def _agreement_lines(self) -> list[tuple[str, str]]:
        if self.plan.mode != "screen" and self.score_error is None:
            return [("Agreement", "100% on any input, up to float32 ties")]
        measured = "not measured"
        if self.agreement is not None:
            measured = (
                f"{self.agreement:.2%} of top-{self.agreement_at} answers on {self.n_rows:,} "
                "unused rows"
            )
            if not self.proved:
                measured += f"; at least {self.agreement_bound:.2%} with 95% confidence"
        loss = ""
        if self.accuracy_loss is not None:
            loss = f"{self.accuracy_loss:.2%}; at most {self.accuracy_loss_bound:.2%}"
            loss += " with 95% confidence"
        return [("Agreement", measured), ("Accuracy loss", loss), ("Promise", self._promise())]

    def _promise(self) -> str:
        if self.promise is not None:
            asked = f"{self.promise * 100:g}% agreement"
        elif self.max_accuracy_loss is not None:
            asked = f"accuracy at most {self.max_accuracy_loss * 100:g}% below the head's"
        else:
            return "none"
        if self.proved:
            return (
                f"{asked}, proved with 95% confidence for any rows that were not chosen with "
                "knowledge of this model's random rotation"
            )
        if self.promise is None:
            return (
                f"{asked}, measured for rows like the calibration rows; agreement is not promised"
            )
        if self.plan.sieved:
            return (
                f"{asked}, measured on rows like the calibration rows for the rounding to int8. "
                "The search of those weights is proved for any rows"
            )
        return f"{asked}, measured and not proved: it holds only for rows like the calibration rows"


def _in_words(misses: ClassMisses) -> str:
    return f"{misses.label!r} missed {misses.missed} of {misses.rows}"
