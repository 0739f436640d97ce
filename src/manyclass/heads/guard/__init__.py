"""Keep a compressed head's promise on live rows, by auditing some against the exact answer."""

import warnings
from collections import deque
from dataclasses import asdict, dataclass
from numbers import Real
from threading import Lock
from typing import Any

from ...index.index import Index
from ...index.plan import Plan
from ...runtime.rows import Array, Rows, stack_rows
from ...runtime.services import Stored
from ..base import Head
from ..compressed import CompressedHead, index_of
from .audit import Audit, Findings, safer_indexes

_AUDIT_ROWS = 24  # wait for each other, to share one pass over the head
_DRIFT_ROWS = 256


@dataclass(frozen=True, repr=False)
class GuardReport(Stored):
    """A figure is None until a row has been audited.

    Attributes
    ----------
    plan : the one now in use
    target : the agreement that is being kept
    agreement, agreement_bound : over `n_audited` rows, each with the plan then in use. The lower
        bound holds with 95% confidence however often it is read.
    drift : of the latest audited rows. 0 is like the calibration rows.
    n_alarms : how often a plan was found to be failing
    """

    plan: Plan
    target: float
    agreement: float | None
    agreement_bound: float | None
    n_audited: int
    drift: float | None
    n_alarms: int

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        agreement = "no row has been audited"
        if self.agreement is not None:
            agreement = (
                f"{self.agreement:.2%} on {self.n_audited:,} audited rows; "
                f"at least {self.agreement_bound:.2%} with 95% confidence"
            )
        lines = {
            "Plan": self.plan,
            "Agreement": agreement,
            "Alarms": f"{self.n_alarms}, for agreement under {self.target * 100:g}%",
            "Drift": "not measured" if self.drift is None else f"{self.drift:.2f}",
        }
        return "\n".join(f"{name:<15}{text}" for name, text in lines.items())


class Guard:
    """A compressed head that checks itself, and turns to a safer plan when its promise fails.

    When audited rows show that agreement is too low, it warns once and turns to a plan that is
    proved for any rows, which it builds when it is made. It steps back to its own plan when they
    show that to be safe again. While the promise holds, the chance of ever raising an alarm is at
    most 5%. Threads may share one.

    Parameters
    ----------
    fast : CompressedHead
        If it promises no agreement, the guard keeps what was measured, or else 99%.
    audit : float in (0, 1]
        The share of rows that are checked. For a while after rows drift, or the plan changes,
        a quarter are.

    Examples
    --------
    >>> import manyclass as mc
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> head = mc.LinearHead(rng.normal(size=(2000, 12)) @ rng.normal(size=(12, 256)))
    >>> guard = Guard(mc.compress(head, rng.normal(size=(3000, 256))))
    >>> labels = guard.predict(rng.normal(size=(5000, 256)))
    >>> guard.report.n_alarms
    0
    """

    _fast: CompressedHead
    _indexes: list[Index]
    _heads: list[Head]
    _audit: Audit
    _waiting: list[Rows]
    _latest: deque[Rows]
    _lock: Any

    def __init__(self, fast: CompressedHead, audit: float = 0.02) -> None:
        if not isinstance(fast, CompressedHead):
            raise TypeError(
                "A Guard takes a compressed head, such as an estimator's compressed_, "
                f"not {type(fast).__name__}."
            )
        check_audit(audit)
        if not fast.report.head_bytes:
            raise ValueError("This model was saved without its head, so it cannot be audited.")
        self._fast, self._indexes = (
            fast,
            safer_indexes(index_of(fast), _target(fast), fast.report.agreement_at),
        )
        self._heads = [Head(s, fast.classes, fast.link, fast.temperature) for s in self._indexes]
        for head in self._heads:
            head._calibration = fast._calibration
        self._audit = Audit(len(self._indexes), _target(fast), float(audit), index_of(fast).profile)
        self._lock, self._waiting, self._latest = Lock(), [], deque(maxlen=_DRIFT_ROWS)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh."""
        return Guard, (self._fast, self._audit.calm_share)

    def predict(self, X: Any, n_jobs: int | None = None, **limits: Any) -> Array:
        """As the head's `predict`."""
        return self._answer(Head.predict, X, n_jobs=n_jobs, **limits)

    def top_k(
        self,
        X: Any,
        k: int = 5,
        probabilities: bool = False,
        n_jobs: int | None = None,
        **limits: Any,
    ) -> tuple[Array, Array]:
        """As the head's `top_k`. What is audited is still the best `agreement_at` classes."""
        return self._answer(
            Head.top_k, X, k=k, probabilities=probabilities, n_jobs=n_jobs, **limits
        )

    @property
    def report(self) -> GuardReport:
        self._examine(fewest=1)
        with self._lock:
            audit, latest = self._audit, list(self._latest)
            plan, figures = self._indexes[audit.step].plan, audit.agreement_and_bound()
            n_rows, n_alarms = audit.n_rows, audit.n_alarms
        drift = self._indexes[0].drift(stack_rows(latest)) if latest else None
        return GuardReport(plan, audit.target, *figures, n_rows, drift, n_alarms)

    def _answer(self, method: Any, X: Any, **arguments: Any) -> Any:
        X, step = self._fast._rows(X), self._audit.step
        answer = method(self._heads[step], X, **arguments)  # first, since it refuses bad rows
        first, safest = 0, step
        while first < X.shape[0]:
            with self._lock:
                drawn, first = self._audit.draw(first, X.shape[0], _AUDIT_ROWS)
                self._waiting += [X[row : row + 1].copy() for row in drawn]
            if drawn:
                self._examine(_AUDIT_ROWS)
                safest = max(safest, self._audit.step)
        # Rows that raised an alarm are themselves answered again.
        return answer if safest == step else method(self._heads[safest], X, **arguments)

    def _examine(self, fewest: int) -> None:
        with self._lock:
            if len(self._waiting) < fewest:
                return
            rows, self._waiting, step = self._waiting, [], self._audit.step
            self._latest += rows
        findings = Findings.of(
            stack_rows(rows), self._indexes, step, self._fast.report.agreement_at
        )
        with self._lock:
            is_first_alarm = self._audit.record(findings) and self._audit.n_alarms == 1
        if is_first_alarm:
            warnings.warn(
                f"Agreement has fallen below {self._audit.target * 100:g}%, so the guard has "
                "turned to a safer, slower plan. Compress again on recent rows.",
                stacklevel=4,
            )


def check_audit(audit: Any) -> None:
    if not isinstance(audit, Real) or not 0 < float(audit) <= 1:
        raise ValueError(f"audit must be in (0, 1], such as 0.02, not {audit!r}.")


def _target(fast: CompressedHead) -> float:
    report = fast.report
    return report.promise or report.promise_before_edits or report.agreement_bound or 0.99
