"""A head that finds its best classes without scoring them all."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ..index.index import Index
from ..index.links import Link
from ..index.weights.base import Weights
from ..index.weights.dense import DroppedWeights
from ..index.weights.edited import edited
from ..index.weights.sparse import SparseWeights
from ..runtime import services
from ..runtime.blocks import blocks
from ..runtime.inputs import inputs_of, set_inputs
from ..runtime.names import Names, by_name
from ..runtime.partitions import over_partitions
from ..runtime.rows import Array, PlainCsr, Rows, to_dense
from .base import Head, link_of
from .certificate import Certificate
from .edits import Edit
from .linear import LinearHead, like, with_link
from .promise import Request
from .report import Report


class CompressedHead(Head):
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
    _index: Index

    def __init__(self, head: LinearHead, index: Index, request: Request, report: Report) -> None:
        super().__init__(index, head.classes, head.link, head.temperature)
        vars(self).update(head=head, report=report)
        self._names, self._calibration, self._request = head._names, head._calibration, request
        set_inputs(self, inputs_of(head))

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
        if not self._index.has_estimates:
            return self.decision_function(X)
        estimates = np.empty((X.shape[0], self.n_classes), np.float32)
        for rows in blocks(X.shape[0], max(self.n_classes, self.n_features)):
            block = X[rows] if self._index.screens(X) else to_dense(X[rows])
            self._index.estimate(block, estimates[rows])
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
        compressed and certified afresh. Without, the new classes join the screen under a bound
        that holds whatever they are like, so a tuned agreement stands.
        """
        weights = by_name(weights, self._names, "weights")
        edit = Edit.adding(self.classes, self.n_features, weights, bias, classes, replace)
        if calibration is not None:
            return _compressed_again(self, edit, calibration, groups)
        if groups is not None:
            raise ValueError("groups are those of the calibration rows, but there are none.")
        if self.report.plan.ranking and not self._index.rule.verifies:
            raise ValueError(
                "New classes' scores cannot join an unverified ranking: give calibration."
            )
        return with_edit(self, edit)

    def remove_classes(self, labels: Any) -> "CompressedHead":
        """Return a compressed head without these classes. Its report says what still holds."""
        return with_edit(self, Edit.removing(self.classes, labels))

    def rename_classes(self, names: Mapping[Any, Any]) -> "CompressedHead":
        """Return a compressed head with other labels, given as {old: new}. The promise stands."""
        head = self.head.rename_classes(names)
        return certified(head, self._index, self._request, self.report.renamed(names))


AnyHead = TypeVar("AnyHead", bound=LinearHead | CompressedHead)


def certified(
    head: LinearHead, index: Index, request: Request, certificate: Certificate
) -> CompressedHead:
    """`head` gives the labels and the link. Its weights give way to the index's own."""
    if index.weights is not weights_of(head):
        head = like(head, index.weights)
    return CompressedHead(head, index, request, Report.of(index, certificate))


def named(head: AnyHead, names: Names) -> AnyHead:
    """Return the head with these names for its features, unless it has some."""
    if head._names or names is None or len(names) != head.n_features:
        return head
    linear: Any = like(head, head._index.weights)
    linear._names = names
    if isinstance(head, CompressedHead):
        linear = CompressedHead(linear, head._index, head._request, head.report)
    return linear


def adjustable_link(head: Head) -> Link | None:
    """Return its link, if one calibration would suit both its search's scores and exact ones."""
    fast = compressed_part(head)
    only_estimates = fast and not fast._index.rule.verifies
    return link_of(head) if head.link and linear_part(head) and not only_estimates else None


def relinked(head: Any, link: Link) -> LinearHead | CompressedHead:
    """Return a head of weights with another link, and the same search."""
    if fast := compressed_part(head):
        report = replace(fast.report, probability_error=None)  # which was the old link's
        return CompressedHead(with_link(fast.head, link), fast._index, fast._request, report)
    return with_link(head, link)


def with_edit(fast: CompressedHead, edit: Edit) -> CompressedHead:
    index = fast._index.edited(edit.source, edit.new)
    certificate: Certificate = fast.report.untimed()
    if index.plan.mode == "screen" or certificate.score_error is not None:
        # Margins were set for any class to win, but a shortlist or a loss of accuracy was not.
        stands = index.screen is None or index.rule.bounds_every_class
        is_proved = index.is_proved and certificate.score_error is None
        certificate = certificate.after_edit(is_proved or (stands and bool(certificate.promise)))
    return certified(like(fast, index.weights, edit.classes), index, fast._request, certificate)


def _compressed_again(fast: CompressedHead, edit: Edit, X: Any, groups: Any) -> CompressedHead:
    if fast._request.promise.needs_labels:
        raise ValueError(
            "A promise on accuracy needs labels to renew it: add the classes without "
            "calibration, and compress the result with y=."
        )
    if fast.report.score_error is not None:
        raise ValueError(
            "This head kept only int8 weights, and a promise is measured against the original "
            "ones: add the classes to the original head, and compress that."
        )
    head = like(fast, edited(weights_of(fast), edit.source, edit.new), edit.classes)
    return services.compress_again(head, fast._request, X, groups)


def without_head(fast: Any) -> CompressedHead:
    """Return an unverified head that has forgotten the exact weights, which it never reads."""
    if not isinstance(fast, CompressedHead):
        raise ValueError("drop_head takes a compressed head, such as an estimator's compressed_.")
    index, screen = fast._index, fast._index.screen
    if screen is None or index.rule.verifies or (screen.order >= 0).sum() < fast.n_classes:
        raise ValueError(
            "Only a plan with shortlist=0, and no added or barred classes, can drop its head."
        )
    # The correlation would dwarf the screen.
    profile = index.profile and replace(index.profile, correlation=None, distance=None)
    index = replace(index, weights=DroppedWeights(*index.shape), profile=profile)
    return certified(fast.head, index, fast._request, fast.report)


def for_search(model: Any, X: Rows) -> Rows:
    """Only a search of sparse weights, with no screen, can do without SciPy's own matrix."""
    head = linear_part(model)
    is_native = head and not head._index.screen and isinstance(weights_of(head), SparseWeights)
    return X.to_scipy() if isinstance(X, PlainCsr) and not is_native else X


def linear_part(model: Any) -> LinearHead | CompressedHead | None:
    """Return the model if it is a head of weights, compressed or not."""
    return model if isinstance(model, LinearHead | CompressedHead) else None


def exact_part(model: Any) -> LinearHead | None:
    """Return the exact head of a model that is a head of weights."""
    return model.head if isinstance(model, CompressedHead) else linear_part(model)  # type: ignore[return-value]


def compressed_part(model: Any) -> CompressedHead | None:
    return model if isinstance(model, CompressedHead) else None


def request_of(fast: CompressedHead) -> Request:
    return fast._request


def index_of(head: LinearHead | CompressedHead) -> Index:
    """The head without its labels. These are functions, to stay out of the public classes."""
    return head._index


def weights_of(head: LinearHead | CompressedHead) -> Weights:
    return head._index.weights
