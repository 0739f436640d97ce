"""How right a model is on labelled rows, and how far its confidence can be trusted."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, betaincinv

from ..heads.certificate import plain
from ..model.answers import Answers
from ..model.model import Model
from ..runtime.caches import WithCaches
from ..runtime.rows import Array
from .evaluation_page import write_page

N_BINS = 10
_N_EXAMPLES = 3
_CURVE_POINTS = 200


class ClassFigures(NamedTuple):
    """Of the `rows` that have a label and the `predicted` that were given it, `right` are both."""

    rows: int
    predicted: int
    right: int
    precision: float
    recall: float
    f1: float


class Confusion(NamedTuple):
    """Rows of one label that were given another, with a few of their numbers."""

    true: Any
    predicted: Any
    count: int  # type: ignore[assignment]
    examples: list[int]


class Bin(NamedTuple):
    """Rows whose best label had about the same probability."""

    probability: float
    accuracy: float
    rows: int


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(WithCaches):
    """What :func:`evaluate` returns. It prints well.

    With several labels a row, the best label is right if it is any of them. The figures of each
    class then count all the labels that `predict` gives.

    Attributes
    ----------
    accuracy, accuracy_interval : of the best label, and its exact 95% interval
    top5_accuracy : how often one of the best five is right
    macro_precision, macro_recall, macro_f1 : means over the labels that are true or predicted
    calibration_error : the mean distance from probability to accuracy, in ten bins of the first;
        None for a model without probabilities
    coverage, precision : for a model that promises one, the share of rows whose label is accepted,
        and the share of those that are right
    min_precision, precision_interval, promise_is_broken : what was promised, the exact 95% interval
        of `precision`, and whether all of that lies below the promise
    by_class : for each label, its `rows`, `predicted`, `right`, `precision`, `recall` and `f1`
    confusions : each `true` and `predicted` label, with its `count` and `examples`, commonest first
    """

    truths: list[tuple[Any, ...]]
    best: Array  # (n, up to TOP)
    confidence: Array  # the best label's probability, or else its lead
    has_probabilities: bool
    accepted: Array | None = None
    examples: Any = None  # each row's text or path, for the page
    names: dict[Any, str] = field(default_factory=dict)
    min_precision: float | None = None
    predicted: list[Any] | None = None  # each row's labels, from a model that gives several
    known: frozenset[Any] | None = None  # the model's labels
    places: Any = None  # each row's number in its file

    @cached_property
    def is_right(self) -> Array:
        return np.array(list(map(tuple.__contains__, self.truths, self.best[:, 0].tolist())))

    @property
    def n_rows(self) -> int:
        return len(self.truths)

    @property
    def accuracy(self) -> float:
        return float(self.is_right.mean())

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        return _interval(self.is_right)

    @property
    def top5_accuracy(self) -> float:
        rows = zip(self.truths, self.best.tolist(), strict=True)
        return float(np.mean([not set(true).isdisjoint(best) for true, best in rows]))

    @cached_property
    def by_class(self) -> dict[Any, ClassFigures]:
        rows = Counter(label for true in self.truths for label in true)
        given = self.best[:, :1].tolist() if self.predicted is None else self.predicted
        predicted = Counter(label for labels in given for label in labels)
        pairs = zip(self.truths, given, strict=True)
        right = Counter(label for true, labels in pairs for label in labels if label in true)

        def figures(n_rows: int, n_predicted: int, n_right: int) -> ClassFigures:
            shares = n_right / max(n_predicted, 1), n_right / max(n_rows, 1)
            return ClassFigures(
                n_rows, n_predicted, n_right, *shares, 2 * n_right / (n_rows + n_predicted)
            )

        return {
            label: figures(rows[label], predicted[label], right[label])
            for label in rows | predicted
        }

    @property
    def macro_precision(self) -> float:
        return float(np.mean([figures.precision for figures in self.by_class.values()]))

    @property
    def macro_recall(self) -> float:
        return float(np.mean([figures.recall for figures in self.by_class.values()]))

    @property
    def macro_f1(self) -> float:
        return float(np.mean([figures.f1 for figures in self.by_class.values()]))

    @cached_property
    def confusions(self) -> list[Confusion]:
        found, predicted = defaultdict(list), self.best[:, 0].tolist()
        for row in np.flatnonzero(~self.is_right).tolist():
            for true in self.truths[row]:
                found[true, predicted[row]].append(row)
        pairs = sorted(found.items(), key=lambda pair: -len(pair[1]))
        return [Confusion(*pair, len(rows), rows[:_N_EXAMPLES]) for pair, rows in pairs]

    @cached_property
    def reliability(self) -> list[Bin]:
        if not self.has_probabilities:
            return []
        bins = np.minimum(self.confidence * N_BINS, N_BINS - 1).astype(int)
        sums = (np.bincount(bins, part).tolist() for part in (self.confidence, self.is_right, None))
        return [Bin(p / n, right / n, n) for p, right, n in zip(*sums, strict=True) if n]

    @property
    def calibration_error(self) -> float | None:
        errors = [
            abs(found.probability - found.accuracy) * found.rows for found in self.reliability
        ]
        return sum(errors) / self.n_rows if errors else None

    @property
    def coverage(self) -> float | None:
        return None if self.accepted is None else float(self.accepted.mean())

    @property
    def precision(self) -> float | None:
        return float(self.is_right[self.accepted].mean()) if self.coverage else None

    @property
    def precision_interval(self) -> tuple[float, float] | None:
        return _interval(self.is_right[self.accepted]) if self.coverage else None

    @property
    def promise_is_broken(self) -> bool | None:
        if self.min_precision is None:
            return None
        interval = self.precision_interval
        return interval is not None and interval[1] < self.min_precision

    def knows(self, label: Any) -> bool:
        return self.known is None or label in self.known

    @property
    def verdict(self) -> str:
        """On the promise, in words."""
        asked = f"{(self.min_precision or 0) * 100:g}% of accepted answers are right"
        if (interval := self.precision_interval) is None:
            return f"{asked}. Not tested, since no row was accepted"
        if self.promise_is_broken:
            verdict = "Broken"
        elif (self.precision or 0) >= (self.min_precision or 0):
            verdict = "Kept"
        else:
            verdict = "Below it, but within chance"
        return f"{asked}. {verdict}: {self.precision:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"

    @cached_property
    def curve(self) -> list[tuple[float, float]]:
        """Coverage and precision, as ever less sure rows are accepted. Ties go together."""
        order = np.argsort(-self.confidence, kind="stable")
        ends = np.flatnonzero(np.diff(self.confidence[order], append=-np.inf))
        wanted = np.linspace(0, self.n_rows - 1, _CURVE_POINTS + 1)[1:]
        sizes = np.unique(ends[np.searchsorted(ends, wanted)]) + 1
        precisions = self.is_right[order].cumsum()[sizes - 1] / sizes
        return list(zip((sizes / self.n_rows).tolist(), precisions.tolist(), strict=True))

    def summary(self) -> dict[str, Any]:
        names = """accuracy accuracy_interval top5_accuracy macro_precision macro_recall macro_f1
            calibration_error coverage precision precision_interval min_precision
            promise_is_broken"""
        return {"rows": self.n_rows} | {name: getattr(self, name) for name in names.split()}

    def classes_as_dict(self) -> dict[Any, dict[str, Any]]:
        return {
            plain(label): own._asdict() | {"name": self.name_of(label), "known": self.knows(label)}
            for label, own in self.by_class.items()
        }

    def name_of(self, label: Any) -> str | None:
        return self.names.get(label)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values, ready for JSON."""
        confusions = (
            c._replace(true=plain(c.true), predicted=plain(c.predicted)) for c in self.confusions
        )
        return self.summary() | {
            "by_class": self.classes_as_dict(),
            "confusions": [confusion._asdict() for confusion in confusions],
            "reliability": [found._asdict() for found in self.reliability],
            "curve": self.curve,
        }

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one page that needs no other file. It quotes a few of the rows' texts."""
        write_page(Path(path), self, "Evaluation")

    def __repr__(self) -> str:
        return "\n".join(f"{name:<19}{text}" for name, text in self.lines())

    def lines(self) -> list[tuple[str, str]]:
        low, high = self.accuracy_interval
        macro = self.macro_precision, self.macro_recall, self.macro_f1
        lines = [
            ("Accuracy", f"{self.accuracy:.1%} of {self.n_rows:,} rows ({low:.1%} to {high:.1%})"),
            ("In the best five", f"{self.top5_accuracy:.1%}"),
            ("Mean over classes", "precision {:.1%}, recall {:.1%}, F1 {:.1%}".format(*macro)),
        ]
        if self.calibration_error is not None:
            lines.append(("Calibration error", f"{self.calibration_error:.3f}"))
        if self.coverage is not None:
            right = f", and {self.precision:.1%} of those are right" if self.coverage else ""
            lines.append(("Accepted", f"{self.coverage:.1%} of rows{right}"))
        if self.min_precision is not None:
            lines.append(("Promise", self.verdict))
        if n_unknown := sum(not all(map(self.knows, true)) for true in self.truths):
            lines.append(
                ("Unknown labels", f"{n_unknown:,} rows have a label that the model lacks")
            )
        return lines


@dataclass(frozen=True, eq=False)
class Change:
    """Two models' answers on the same rows."""

    old: Evaluation
    new: Evaluation
    old_name: str = "old"
    new_name: str = "new"

    @property
    def better(self) -> Array:
        return np.flatnonzero(self.new.is_right & ~self.old.is_right)

    @property
    def worse(self) -> Array:
        return np.flatnonzero(self.old.is_right & ~self.new.is_right)

    @property
    def p_value(self) -> float:
        return _p_value(self.old.is_right, self.new.is_right)

    @property
    def coverage_p_value(self) -> float | None:
        old, new = self.old.accepted, self.new.accepted
        return None if old is None or new is None else _p_value(old, new)

    def summary(self) -> dict[str, Any]:
        names = "accuracy", "coverage", "precision", "calibration_error"
        before = {f"old_{name}": getattr(self.old, name) for name in names}
        counts = {"rows_better": len(self.better), "rows_worse": len(self.worse)}
        return {"model": self.new_name, "old_model": self.old_name} | before | counts


def _p_value(old: Array, new: Array) -> float:
    """Of rows changing so unevenly by chance alone: McNemar's exact test."""
    counts = np.count_nonzero(new & ~old), np.count_nonzero(old & ~new)
    return float(min(1, 2 * bdtr(min(counts), sum(counts), 0.5)))


def _interval(is_right: Array) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    wrong = len(is_right) - (right := int(is_right.sum()))
    low = betaincinv(right, wrong + 1, 0.025) if right else 0
    return float(low), float(betaincinv(right + 1, wrong, 0.975) if wrong else 1)


def likely_labels(model: Model, data: Any, n_jobs: int | None) -> list[Any] | None:
    """Each row's labels, if the model gives several."""
    if not model.is_multi_label:
        return None
    return [r["labels"] for r in model.answer(data, probabilities=False, n_jobs=n_jobs).records()]


def verdicts_of(answers: Answers) -> tuple[Array, bool, Array | None]:
    """Return an evaluation's `confidence`, `has_probabilities` and `accepted`."""
    if answers.probabilities is None:
        return confidence_of(answers.scores, False), False, answers.accepted
    return confidence_of(answers.probabilities, True), True, answers.accepted


def confidence_of(scores: Array, are_probabilities: bool) -> Array:
    """Without probabilities, the lead over the second score."""
    lead = 0 if are_probabilities else scores[:, min(1, scores.shape[1] - 1)].clip(-1e30)
    return (scores[:, 0] - lead).astype(float)
