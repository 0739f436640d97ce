"""Find the most lenient threshold that keeps a precision, by tests in a fixed order.

That is Learn then Test (Angelopoulos and others, 2021), with the certifier of agreement.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..runtime.rows import Array
from ..tuning.certifier import RISK, Certifier, rows_to_certify

NEVER = 2.0  # a threshold that no confidence reaches
FIT_SHARE = 0.2  # of the rows fit the confidences, which have few numbers. The others certify
_N_THRESHOLDS = 400


def rows_to_accept(min_precision: float, risk: float = RISK) -> int:
    """The fewest that could certify it: all must be accepted, and all right."""
    return int(np.ceil(rows_to_certify(min_precision, risk) / (1 - FIT_SHARE))) + 1


class Outcome(NamedTuple):
    """What the rows that certify showed, as shares of their weight."""

    by_level: Array  # accepted
    right: float  # accepted and right
    bound: float  # on the precision; 1 if none is accepted
    n_rows: int


@dataclass(frozen=True, eq=False)
class CertificationSet:
    """Rows of one kind, split by purpose."""

    fit: Array
    test: Array
    is_in_part: Array  # (n,): a part of the rows, on which the promise must hold too
    weight: Array
    groups: Array | None
    risk: float

    def outcome(self, confidences: Array, is_right: Array, levels: Array) -> Outcome:
        """`levels` has each row's, or −1. The others are (levels, n)."""
        answered, own = self.test[levels[self.test] >= 0], (levels, np.arange(len(levels)))
        if not len(answered):
            return Outcome(np.zeros(len(confidences)), 0.0, 1.0, len(self.test))
        shares = self.weight[answered] / self.weight[self.test].sum()
        by_level = np.bincount(levels[answered], shares, len(confidences))
        bound = 1 - self._bound(confidences[own], ~is_right[own], answered)
        return Outcome(by_level, float(shares @ is_right[own][answered]), bound, len(self.test))

    def threshold(self, confidence: Array, wrong: Array, is_left: Array, limit: float) -> float:
        """Thresholds are tested from strict to lenient, until one fails. A very strict one accepts
        too few rows to prove anything, so testing starts at the one most likely to pass."""
        fit, test = self.fit[is_left[self.fit]], self.test[is_left[self.test]]
        if not (len(test) and len(fit)):
            return NEVER
        ladder = np.unique(np.quantile(confidence[test], np.linspace(0, 1, _N_THRESHOLDS)))[::-1]
        seen = (confidence[fit] >= ladder[:, None]) * (self.weight[fit] / self.weight[fit].mean())
        losses = (seen @ (wrong[fit] + 1 - confidence[fit]) / 2 + limit / 2) / (
            seen.sum(axis=1) + 1
        )
        part = np.sort(confidence[test[self.is_in_part[test]]])
        sizes = len(part) - np.searchsorted(part, ladder)
        is_too_few = sizes * limit < -np.log(self.risk)
        clearance = (limit - losses) * np.sqrt(sizes) - np.sqrt(limit) * is_too_few
        threshold = NEVER
        for step in ladder[np.argmax(clearance) :]:
            if self._bound(confidence, wrong, test[confidence[test] >= step]) > limit:
                break
            threshold = float(step)
        # Any threshold in the gap below accepts the same rows. One at its edge would hang on noise.
        below = confidence[test].max(
            where=confidence[test] < threshold, initial=min(threshold, 1 - limit)
        )
        return threshold if threshold == NEVER else float(threshold + below) / 2

    def _bound(self, confidence: Array, wrong: Array, rows: Array) -> float:
        """On the share of wrong ones. To ask it of both the rows and their part adds no risk."""
        if not len(part := rows[self.is_in_part[rows]]):
            return 1.0
        bounds = []
        for some in [rows] if len(part) == len(rows) else [rows, part]:
            groups = None if self.groups is None else self.groups[some]
            certifier = Certifier(confidence[some], groups, self.weight[some], self.risk)
            bounds.append(certifier.bound(wrong[some]))
        return max(bounds)
