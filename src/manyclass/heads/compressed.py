"""A head that finds its best classes without scoring them all."""

from collections.abc import Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from ..runtime import services
from ..runtime.blocks import blocks
from ..runtime.names import Names, by_name
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, PlainCsr, Rows, read_only, to_dense
from .edited import edited
from .edits import Edit, renamed
from .enrolment import takes_new_classes
from .linear import LinearHead, like
from .ranker import Ranker
from .report import Report, voided, with_names
from .request import Request
from .search import Search
from .sparse import SparseWeights
from .stages import nbytes
from .weights import DroppedWeights, Weights

_SEARCH_PARTS = ("screen", "tail_margin", "tail", "long_lists", "usual")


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

    def __init__(
        self, head: LinearHead, search: Search, report: Report, request: Request | None = None
    ) -> None:
        super().__init__(search, head.classes, head.link, head.temperature)
        vars(self).update(head=head, report=report)
        self._names, self._request = head._names, request or _implied_by(report)

    def __getstate__(self) -> dict[str, Any]:
        """The head holds the weights, so the search goes without."""
        parts = {name: getattr(self._search, name) for name in _SEARCH_PARTS}
        parts["screen"] = self._search.screen and self._search.screen.tidied()
        return vars(self) | {"_search": SimpleNamespace(**parts), "_doorkeeper": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = {
            name: part for name, part in vars(state["_search"]).items() if name in _SEARCH_PARTS
        }
        vars(self).update(state, _search=Search(weights_of(state["head"]), **parts))
        read_only(self.classes)
        self._request = state.get("_request") or _implied_by(self.report)

    def __repr__(self) -> str:
        return f"<CompressedHead: {self.n_classes:,} classes, {self.report.plan}>"

    @over_partitions
    def estimate_scores(self, X: Any) -> Array:
        """Return the screen's estimate of every class's score: (n, n_classes).

        A plan with no screen returns the exact scores, and so does a ranking screen, which has no
        estimates of them. With ``shortlist=0`` that returns what it ranks by: numbers whose
        differences are on the scale of the scores', and whose level means nothing.
        """
        X = self._rows(X)
        if not self._search.has_estimates:
            return self.decision_function(X)
        estimates = np.empty((X.shape[0], self.n_classes), np.float32)
        for rows in blocks(X.shape[0], max(self.n_classes, self.n_features)):
            block = X[rows] if self._search.screens(X) else to_dense(X[rows])
            self._search.estimate(block, estimates[rows])
        return estimates

    def add_classes(
        self,
        weights: Any,
        bias: Any = None,
        classes: Any = None,
        *,
        replace: bool = False,
        calibration: Any = None,
        groups: Any = None,
    ) -> "CompressedHead":
        """Return a compressed head with more classes, given their (n_new, n_features) weights.

        With `replace`, a class that has one of their labels keeps its place and takes the new row.
        With `calibration` rows, of old and new classes alike, and any `groups` of them, it is
        compressed and certified afresh. Without, the new classes join the screen as it is, and
        the report says what is still promised.
        """
        weights = by_name(weights, self._names, "weights")
        edit = Edit.adding(self.classes, self.n_features, weights, bias, classes, replace)
        if calibration is not None:
            return _compressed_again(self, edit, calibration, groups)
        if groups is not None:
            raise ValueError("groups are those of the calibration rows, but there are none.")
        if self.report.plan.ranking and self.report.plan.shortlist == 0:
            raise ValueError(
                "New classes' scores cannot join an unverified ranking: give calibration."
            )
        return with_edit(self, edit)

    def remove_classes(self, labels: Any) -> "CompressedHead":
        """Return a compressed head without these classes. Its report says what still holds."""
        return with_edit(self, Edit.removing(self.classes, labels))

    def rename_classes(self, names: Mapping[Any, Any]) -> "CompressedHead":
        """Return a compressed head with other labels, given as {old: new}. The promise stands."""
        head = like(self, self._search.weights, renamed(self.classes, names))
        return CompressedHead(head, self._search, with_names(self.report, names), self._request)


Head = TypeVar("Head", bound=LinearHead | CompressedHead)


def named(head: Head, names: Names) -> Head:
    """Return the head with these names for its features, unless it has some."""
    if head._names or names is None or len(names) != head.n_features:
        return head
    linear: Any = like(head, head._search.weights)
    linear._names = names
    if isinstance(head, CompressedHead):
        linear = CompressedHead(linear, head._search, head.report, head._request)
    return linear


def with_edit(fast: CompressedHead, edit: Edit) -> CompressedHead:
    search = fast._search.edited(edit.source, edit.new)
    sizes: dict[str, Any] = {
        "head_bytes": search.weights.nbytes,
        "screen_bytes": nbytes(search.screen),
    }
    report = replace(fast.report, **sizes, speedup=None, row_speedup=None)
    if search.plan.mode == "screen" or report.score_error is not None:
        joins = search.screen is None or takes_new_classes(search.screen, search.usual)
        report = voided(report, is_added=edit.new is not None, is_screened=joins)
    return CompressedHead(like(fast, search.weights, edit.classes), search, report, fast._request)


def _compressed_again(fast: CompressedHead, edit: Edit, X: Any, groups: Any) -> CompressedHead:
    report = fast.report
    if report.max_accuracy_loss is not None:
        raise ValueError(
            "A promise on accuracy needs labels to renew it: add the classes without "
            "calibration, and compress the result with y=."
        )
    if report.score_error is not None:
        raise ValueError(
            "This head kept only int8 weights, and a promise is measured against the original "
            "ones: add the classes to the original head, and compress that."
        )
    head = like(fast, edited(weights_of(fast), edit.source, edit.new), edit.classes)
    return services.compress_again(head, fast._request, X, groups)


def _implied_by(report: Report) -> Request:
    plan, agreement = report.plan, report.promise or report.promise_before_edits
    screen = "ranking" if plan.ranking else None
    if agreement is None and plan.shortlist is not None:
        return Request(None, report.agreement_at, plan.rank, plan.shortlist, screen)
    return Request(agreement, report.agreement_at, screen=screen)


def request_of(fast: CompressedHead) -> Request:
    return fast._request


def without_head(fast: CompressedHead) -> CompressedHead:
    """Return an unverified head that has forgotten the exact weights, which it never reads."""
    screen = fast._search.screen
    if screen is None or screen.scan.shortlist != 0 or (screen.order >= 0).sum() < fast.n_classes:
        raise ValueError(
            "Only a plan with shortlist=0, and no added or barred classes, can drop its head."
        )
    weights = DroppedWeights(fast.n_classes, fast.n_features)
    head, usual = like(fast, weights), fast._search.usual
    usual = usual and replace(usual, correlation=None, distance=None)  # it would dwarf the screen
    return CompressedHead(
        head,
        replace(fast._search, weights=weights, usual=usual),
        replace(fast.report, head_bytes=0),
        fast._request,
    )


def for_search(model: Any, X: Rows) -> Rows:
    """Only a search of sparse weights, with no screen, can do without SciPy's own matrix."""
    search = getattr(model, "_search", None)
    is_native = (
        isinstance(search, Search)
        and not search.screen
        and isinstance(search.weights, SparseWeights)
    )
    return X.to_scipy() if isinstance(X, PlainCsr) and not is_native else X


def search_of(head: LinearHead | CompressedHead) -> Search:
    """The head without its labels. This is a function to stay out of the public classes."""
    return head._search


def weights_of(head: LinearHead | CompressedHead) -> Weights:
    return head._search.weights
