"""A head that finds its best classes without scoring them all."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..blocks import blocks
from ..cluster import over_partitions
from ..head import LinearHead
from ..ranking import Best, Ranker, require_link
from ..rows import Array, Rows, check_rows, to_dense
from .probabilities import top_probabilities
from .report import Report
from .search import Search


class CompressedHead(Ranker):
    """What :func:`manyclass.compress` returns; it is not built directly.

    `predict` and `top_k` are fast, and `top_k`'s scores are the head's exact ones (with
    ``shortlist=0``, estimates). `decision_function` and `predict_proba` cover all classes, so
    they are exact and run at the head's speed. Any number of threads may share one.

    Attributes
    ----------
    head : the exact :class:`LinearHead`
    report : the plan, its agreement and its speed; it prints well
    """

    head: LinearHead
    report: Report

    def __init__(self, search: Search, report: Report) -> None:
        self._search, self.report, self.head = search, report, search.head
        self.classes, self.link = self.head.classes, self.head.link
        self.temperature = self.head.temperature
        self.n_classes, self.n_features = self.head.weights.shape

    def __repr__(self) -> str:
        return f"<CompressedHead: {self.n_classes:,} classes, {self.report.plan}>"

    def decision_function(self, X: Any) -> Array:
        """Return every class's exact score: (n, n_classes)."""
        return self.head.decision_function(X)

    @over_partitions
    def estimate_scores(self, X: Any) -> Array:
        """Return the screen's estimate of every class's score: (n, n_classes).

        A plan with no screen returns the exact scores.
        """
        X = check_rows(X, self.n_features)
        if self._search.screen is None:
            return self.decision_function(X)
        estimates = np.empty((X.shape[0], self.n_classes), np.float32)
        for rows in blocks(X.shape[0], max(self.n_classes, self.n_features)):
            block = X[rows] if self._search.screens(X) else to_dense(X[rows])
            self._search.estimate(block, estimates[rows])
        return estimates

    def dot_products(self, X: Any) -> float:
        """Return the paper's count a row: pseudo-classifiers plus the mean number verified."""
        return self._search.dot_products(check_rows(X, self.n_features), 1)

    def add_classes(
        self, weights: Any, bias: Any = None, classes: Any = None, *, calibration: Any = None
    ) -> "CompressedHead":
        """Return a compressed head with more classes, given their (n_new, n_features) weights.

        With `calibration` rows, of old and new classes alike, it is compressed and certified
        afresh. Without, the screen is kept, the new classes are scored exactly on every row, and
        the report marks the promise as void, unless the plan is exact.
        """
        head, report, plan = (
            self.head._extended(weights, bias, classes),
            self.report,
            self.report.plan,
        )
        if calibration is not None:
            from .compress import compress

            fixed = report.promise is None and plan.shortlist is not None
            request: dict[str, Any] = (
                {"rank": plan.rank, "shortlist": plan.shortlist}
                if fixed
                else {"agreement": report.promise}
            )
            return compress(head, calibration, agreement_at=report.agreement_at, **request)
        report = replace(report, head_bytes=head.weights.nbytes, speedup=None, row_speedup=None)
        if plan.mode == "screen":
            note = "The promise is void: classes were added. Compress again to renew it."
            report = Report(
                plan, None, report.agreement_at, report.head_bytes, report.screen_bytes, note=note
            )
        return CompressedHead(replace(self._search, head=head), report)

    def _best(self, X: Rows, k: int, n_jobs: int | None) -> Best:
        return self._search.best(X, k, n_jobs)

    def _top_probabilities(self, X: Rows, best: Best, n_jobs: int | None) -> Array:
        require_link(self.link)
        if not self._search.screens(X):
            return self.head._top_probabilities(X, best, n_jobs)
        return top_probabilities(self._search, X, best, n_jobs)
