"""A head that finds its best classes without scoring them all."""

from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..runtime.blocks import blocks
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, check_rows, to_dense
from .linear import LinearHead, extended
from .ranker import Ranker
from .report import Report
from .search import Search
from .weights import DroppedWeights, Weights

_SEARCH_PARTS = ("screen", "tail_margin", "tail", "long_lists")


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
    _search: Search

    def __init__(self, head: LinearHead, search: Search, report: Report) -> None:
        super().__init__(search, head.classes, head.link, head.temperature)
        self.head, self.report = head, report

    def __getstate__(self) -> dict[str, Any]:
        """The head holds the weights, so the search goes without."""
        parts = {name: getattr(self._search, name) for name in _SEARCH_PARTS}
        return vars(self) | {"_search": SimpleNamespace(**parts)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = {
            name: part for name, part in vars(state["_search"]).items() if name in _SEARCH_PARTS
        }
        vars(self).update(state, _search=Search(weights_of(state["head"]), **parts))

    def __repr__(self) -> str:
        return f"<CompressedHead: {self.n_classes:,} classes, {self.report.plan}>"

    @over_partitions
    def estimate_scores(self, X: Any) -> Array:
        """Return the screen's estimate of every class's score: (n, n_classes).

        A plan with no screen returns the exact scores, and so does a ranking screen, which has no
        estimates of them. With ``shortlist=0`` that returns what it ranks by: numbers whose
        differences are on the scale of the scores', and whose level means nothing.
        """
        X = check_rows(X, self.n_features)
        if not self._search.has_estimates:
            return self.decision_function(X)
        estimates = np.empty((X.shape[0], self.n_classes), np.float32)
        for rows in blocks(X.shape[0], max(self.n_classes, self.n_features)):
            block = X[rows] if self._search.screens(X) else to_dense(X[rows])
            self._search.estimate(block, estimates[rows])
        return estimates

    def add_classes(
        self, weights: Any, bias: Any = None, classes: Any = None, *, calibration: Any = None
    ) -> "CompressedHead":
        """Return a compressed head with more classes, given their (n_new, n_features) weights.

        With `calibration` rows, of old and new classes alike, it is compressed and certified
        afresh. Without, the screen is kept, the new classes are scored exactly on every row, and
        the report marks the promise as void, unless the plan is exact.
        """
        report, plan = self.report, self.report.plan
        if calibration is not None and report.max_accuracy_loss is not None:
            raise ValueError(
                "A promise on accuracy needs labels to renew it: add the classes without "
                "calibration, and compress the result with y=."
            )
        if calibration is not None and report.score_error is not None:
            raise ValueError(
                "This head kept only int8 weights, and a promise is measured against the original "
                "ones: add the classes to the original head, and compress that."
            )
        if calibration is None and plan.ranking and plan.shortlist == 0:
            raise ValueError(
                "New classes' scores cannot join an unverified ranking: give calibration."
            )
        head = extended(self.head, weights, bias, classes)
        if calibration is not None:
            fixed = report.promise is None and plan.shortlist is not None
            request: dict[str, Any] = (
                {"rank": plan.rank, "shortlist": plan.shortlist}
                if fixed
                else {"agreement": report.promise}
            )
            request["screen"] = "ranking" if plan.ranking else None
            compress = import_module("manyclass").compress  # a server never imports the tuner
            return compress(head, calibration, agreement_at=report.agreement_at, **request)
        search = replace(self._search, weights=weights_of(head))
        report = replace(report, head_bytes=search.weights.nbytes, speedup=None, row_speedup=None)
        if plan.mode == "screen" or report.score_error is not None:
            note = "The promise is void: classes were added. Compress again to renew it."
            sizes, error = (report.head_bytes, report.screen_bytes), report.score_error
            report = Report(plan, None, report.agreement_at, *sizes, note=note, score_error=error)
        return CompressedHead(head, search, report)


def without_head(fast: CompressedHead) -> CompressedHead:
    """Return an unverified head that has forgotten the exact weights, which it never reads."""
    screen = fast._search.screen
    if screen is None or screen.scan.shortlist != 0 or len(screen.order) < fast.n_classes:
        raise ValueError("Only a plan with shortlist=0, and no added classes, can drop its head.")
    weights = DroppedWeights(fast.n_classes, fast.n_features)
    head = LinearHead(weights, None, fast.classes, fast.link, temperature=fast.temperature)
    return CompressedHead(
        head, replace(fast._search, weights=weights), replace(fast.report, head_bytes=0)
    )


def search_of(head: LinearHead | CompressedHead) -> Search:
    """The head without its labels. This is a function to stay out of the public classes."""
    return head._search


def weights_of(head: LinearHead | CompressedHead) -> Weights:
    return head._search.weights
