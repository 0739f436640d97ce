"""What a `Guard` has seen, and the plan and the share of audits that follow from it."""

import random
from collections import deque
from dataclasses import dataclass
from math import log, log1p
from typing import Self

import numpy as np

from ...index.index import Index
from ...index.profile import RowProfile
from ...runtime import services
from ...runtime.rows import Array, Rows
from .evidence import Evidence, miss_rate_bound

_WORSE = (1.5, 3, 10)  # rates of misses to bet on, over the limit
_BETTER = (0.1, 0.5)
# Drift or a run of misses decides nothing, but brings some audits at a greater share of rows.
# Drift is common and often harmless, so it brings few, and not again for a while.
_EAGER_SHARE = 0.25
_AFTER_MISSES = 2000  # audits
_AFTER_DRIFT = 300
_BETWEEN_DRIFTS = 2000
_SUSPECT_STAKE = 4.0
_DRIFT_STARTS = 0.4
_DRIFT_ENDS = 0.3
_RECENT_ROWS = 64


def safer_indexes(index: Index, agreement: float, k: int) -> list[Index]:
    """Return the search, then a proved one if it is only measured, and last an exact one."""
    if index.plan.mode != "screen":
        return [index]
    proved = None if index.is_proved else services.proved_index(index, agreement, k)
    return [index, proved, index.exact] if proved else [index, index.exact]


@dataclass(frozen=True, eq=False)
class Findings:
    """For some rows, the misses of each search up to the one in use."""

    misses: list[Array]
    distances: Array | None

    @classmethod
    def of(cls, X: Rows, indexes: list[Index], step: int, k: int) -> Self:
        exact, profile = indexes[-1], indexes[0].profile
        k = min(k, exact.n_competing)
        truth = np.sort(exact.best(X, k)[0])
        found = (truth if s is exact else np.sort(s.best(X, k)[0]) for s in indexes[: step + 1])
        misses = [(best != truth).any(axis=1) for best in found]
        return cls(misses, profile.distances(X) if profile else None)


class Audit:
    """`step` counts from the fastest search to the exact one. The caller holds a lock."""

    def __init__(
        self, n_steps: int, target: float, share: float, profile: RowProfile | None
    ) -> None:
        self.target, self.calm_share, self._profile, self._last = (
            target,
            share,
            profile,
            n_steps - 1,
        )
        self._limit = min(max(1 - target, 1e-6), 0.99)
        self.n_rows = self.n_alarms = self._n_misses = self._eager_until = self._calm_until = 0
        self._distances = deque[float](maxlen=_RECENT_ROWS)
        self._random, self._is_drifted = random.Random(0), False
        self._start(0)
        self._n_to_skip = self._skip()

    def draw(self, first: int, n_rows: int, most: int) -> tuple[list[int], int]:
        """Return some of the rows from `first` on to audit, and the first that was not passed."""
        drawn: list[int] = []
        while len(drawn) < most and first + self._n_to_skip < n_rows:
            drawn.append(first + self._n_to_skip)
            first, self._n_to_skip = drawn[-1] + 1, self._skip()
        if len(drawn) < most:
            first, self._n_to_skip = n_rows, self._n_to_skip - (n_rows - first)
        return drawn, first

    def record(self, findings: Findings) -> bool:
        """Return whether these rows raise an alarm."""
        served = findings.misses[-1]
        self.n_rows, self._n_misses = self.n_rows + len(served), self._n_misses + int(served.sum())
        self._watch_drift(findings)
        if len(findings.misses) != self.step + 1:  # another thread has changed the plan since
            return False
        self._failing.add(served.tolist())
        for evidence, misses in zip(self._safe, findings.misses, strict=False):
            evidence.add(misses.tolist())
        safe = [step for step, evidence in enumerate(self._safe) if evidence.is_conclusive]
        if is_alarm := self._failing.is_conclusive:
            self.n_alarms += 1
        if is_alarm or safe or self._failing.peak > _SUSPECT_STAKE:
            self._hurry(_AFTER_MISSES)
        if is_alarm or safe:
            self._start(min(self.step + 1, self._last) if is_alarm else safe[0])
        return is_alarm

    def agreement_and_bound(self) -> tuple[float | None, float | None]:
        if not self.n_rows:
            return None, None
        bound = miss_rate_bound(self._n_misses, self.n_rows, self._limit) if self._last else 0
        return 1 - self._n_misses / self.n_rows, 1 - bound

    def _start(self, step: int) -> None:
        limit, self.step = self._limit, step
        self._failing = Evidence(limit, (min(limit * by, (1 + limit) / 2) for by in _WORSE))
        self._safe = [Evidence(limit, (limit * by for by in _BETTER)) for _ in range(step)]

    def _watch_drift(self, findings: Findings) -> None:
        if self._profile is None or findings.distances is None:
            return
        self._distances.extend(findings.distances.tolist())
        drift, was_drifted = self._profile.drift(np.array(self._distances)) or 0, self._is_drifted
        self._is_drifted = drift > (_DRIFT_ENDS if was_drifted else _DRIFT_STARTS)
        if self._is_drifted and self.n_rows >= self._calm_until:
            self._calm_until = self.n_rows + _BETWEEN_DRIFTS
            self._hurry(_AFTER_DRIFT)
        elif was_drifted and not self._is_drifted and self.step:  # a faster plan may be safe again
            self._hurry(_AFTER_MISSES)

    def _hurry(self, n_audits: int) -> None:
        self._eager_until = max(self._eager_until, self.n_rows + n_audits)

    def _skip(self) -> int:
        is_eager = self._last and self.n_rows < self._eager_until
        share = max(self.calm_share, _EAGER_SHARE if is_eager else 0)
        return 0 if share == 1 else int(log(1 - self._random.random()) / log1p(-share))
