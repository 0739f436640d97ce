"""Which answers can go through unread: all of a promise on precision that a server runs.

It reads only a row's best scores, so it serves any classifier. A level is the classes themselves,
or their parents, or theirs. At each, a row gets a confidence that its best class's node is right,
which must reach a threshold. A row that recurs in training is judged by its copies' labels.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..index.links import sigmoid
from ..runtime.caches import WithCaches
from ..runtime.rows import Array
from ..runtime.services import Stored
from .known_rows import KnownRows

DEPTH = 16  # classes a row whose scores are read
_CHANGED = "The classes have changed since the precision was certified: fit again."


@dataclass(frozen=True, repr=False)
class PrecisionReport(Stored):
    """What a `SelectiveClassifier` promises, and what held-out rows showed.

    Attributes
    ----------
    min_precision : the share of accepted answers that must be right
    precision, precision_bound : as measured, and its 95% lower bound; None if none is accepted
    coverage : the share of `n_rows` held-out rows that were answered
    coverage_by_level : that share for classes, and then for each level of parents
    note : why no answer is accepted; or how many rows recur, and how rows were held out
    """

    min_precision: float
    precision: float | None
    precision_bound: float | None
    coverage: float
    n_rows: int
    coverage_by_level: tuple[float, ...] = ()
    note: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        accepted = f"{self.coverage:.1%} of {self.n_rows:,} held-out rows"
        if any(self.coverage_by_level[1:]):
            accepted += (
                f"; {self.coverage_by_level[0]:.1%} with a class, and the rest with a parent"
            )
        lines = {"Promise": f"{self.min_precision * 100:g}% of accepted answers are right"}
        lines["Accepted"] = accepted if self.n_rows else "none"
        if self.precision is not None:
            bound = f"at least {self.precision_bound:.2%} with 95% confidence"
            lines["Precision"] = f"{self.precision:.2%}; {bound}"
        lines["Note"] = self.note
        return "\n".join(f"{name:<15}{text}" for name, text in lines.items() if text)


def evidence(nodes: Array, scores: Array, n_known_tokens: Array, temperature: float) -> Array:
    """Return what speaks for the first of each row's nodes: (n, 5).

    That is its score, its lead over any other node and that lead's root, its share of the odds,
    and how much the classifier could read of the row, such as a text's known n-grams.
    """
    scores = np.maximum(scores, scores.min(1, where=scores > -np.inf, initial=1e30, keepdims=True))
    scores, is_same = scores.astype(float), nodes == nodes[:, :1]
    gap = scores[:, 0] - np.where(is_same, scores[:, -1:], scores).max(axis=1)
    odds = np.exp((scores - scores[:, :1]) / temperature)
    share = np.log(np.vecdot(odds, is_same) / (np.vecdot(odds, ~is_same) + odds[:, -1] + 1e-9))
    return np.array([scores[:, 0], gap, np.sqrt(gap), share, np.log1p(n_known_tokens)]).T


@dataclass(frozen=True, eq=False)
class Acceptance(Stored, WithCaches):
    """Each level's confidence and threshold."""

    labels: Array  # of the classes, and then of the other nodes
    lineage: Array  # (levels, n_classes): each class's node, or −1
    numbers: Array  # (levels, 6): of each logistic function, from its intercept
    thresholds: Array  # on those confidences; over 1 where a level accepts nothing
    temperature: float
    rival_share: float  # of the wrong rows, those whose class is among the next best
    report: PrecisionReport
    known: KnownRows | None = None
    # For a classifier that has no true ones of its own, and in the files of 4c5e634.
    gives_probabilities: bool = True

    def __post_init__(self) -> None:
        n_levels = len(self.lineage)
        shapes = self.lineage.ndim, self.numbers.shape, self.thresholds.shape
        if shapes != (2, (n_levels, 6), (n_levels,)) or self.lineage.max() >= len(self.labels):
            raise ValueError("The levels do not fit together.")
        if (known := self.known) and (
            len(known.thresholds) != n_levels
            or not -1 <= known.classes.min() <= known.classes.max() < self.lineage.shape[1]
        ):
            raise ValueError("The known rows do not fit the levels.")

    def for_classes(self, classes: Array) -> Self:
        """Return this, unless it was certified for other classes than these."""
        if self.labels[: self.lineage.shape[1]].tolist() != classes.tolist():
            raise ValueError(_CHANGED)
        return self

    def forgetting_all_but(self, classes: Array) -> Self:
        """Return this without the known rows of any other class."""
        if self.known is None:
            return self
        kept = set(classes.tolist())
        gone = np.array([at for label, at in self._numbers.items() if label not in kept])
        return replace(self, known=self.known.without_classes(gone)) if len(gone) else self

    def nodes_of(self, best: Array) -> Array:
        """Return the nodes of each row's best labels: (levels, n, DEPTH)."""
        return self.lineage[:, self._numbered(best[:, :DEPTH])]

    def confidences(self, best: Array, scores: Array, n_known_tokens: Array) -> tuple[Array, Array]:
        """Return the best class's node at each level, and its confidence: (levels, n) each."""
        nodes = self.nodes_of(best)
        logits = [
            numbers[0]
            + evidence(theirs, scores[:, :DEPTH], n_known_tokens, self.temperature) @ numbers[1:]
            for theirs, numbers in zip(nodes, self.numbers, strict=True)
        ]
        return nodes[..., 0], np.where(nodes[..., 0] < 0, 0, sigmoid(np.array(logits)))

    def answers(
        self, best: Array, scores: Array, n_known_tokens: Array, hashes: Array | None
    ) -> tuple[Array, Array]:
        """Return each row's deepest sure level or −1, and the label there.

        The rows' `hashes` are needed if any rows are known.
        """
        nodes, confidences = self.confidences(best, scores, n_known_tokens)
        is_sure = confidences >= self.thresholds[:, None]
        if self.known and len((found := self._find(hashes))[0]):
            rows, places = found
            for level, least in enumerate(self.known.thresholds):
                theirs = nodes[level, rows, None]
                confidence, is_backed = self.known.confidences(places, theirs, level, self.lineage)
                is_sure[level, rows] = (is_backed & (confidence >= least))[:, 0]
        is_sure &= (nodes >= 0) & (n_known_tokens > 0)
        levels = is_sure.argmax(axis=0)
        labels = self.labels[nodes[levels, np.arange(len(levels))]]
        return np.where(is_sure.any(axis=0), levels, -1), labels

    def probabilities(
        self, best: Array, scores: Array, n_known_tokens: Array, hashes: Array | None
    ) -> Array:
        """Of each row's best classes. None passes the first."""
        confidence = self.confidences(best, scores, n_known_tokens)[1][0, :, None]
        confidence[n_known_tokens == 0] = 1 / self.lineage.shape[1]
        odds = np.exp((scores[:, 1:] - scores[:, 1:2].clip(-1e30)) / self.temperature)
        shares = self.rival_share * odds / odds.sum(axis=1, keepdims=True).clip(1e-30)
        confidences = np.hstack([confidence, (1 - confidence) * shares])
        if self.known and len((found := self._find(hashes))[0]):
            rows, places = found
            classes = self._numbered(best[rows])
            confidences[rows] = self.known.confidences(places, classes, 0, self.lineage)[0]
        return np.minimum(confidences, confidences[:, :1])

    def _find(self, hashes: Array | None) -> tuple[Array, Array]:
        assert self.known is not None and hashes is not None
        return self.known.find(hashes)

    def _numbered(self, labels: Array) -> Array:
        numbers = [self._numbers.get(label) for label in labels.ravel().tolist()]
        if None in numbers:
            raise ValueError(_CHANGED)
        return np.array(numbers).reshape(len(labels), -1)

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        return {label: at for at, label in enumerate(self.labels[: self.lineage.shape[1]].tolist())}
