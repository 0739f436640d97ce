"""Learning a batch at a time, for the losses that need only sums over their rows."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from ..confidence.calibrator import MIN_HELD_OUT
from ..heads.base import calibration_of, link_of
from ..index.links import Link
from ..runtime.labels import as_labels, indices_among, joined, present
from ..runtime.rows import Array, Rows
from ..solvers.data import MAX_GRAM_FEATURES, Examples, Statistics
from .linear import LinearClassifier
from .snapshots import changes


class WithClosedForm(LinearClassifier):
    """An estimator with one loss that is solved from sums, and so has `partial_fit`."""

    loss: str
    class_weight: Any
    statistics_: Statistics
    _closed_form: str  # the loss that has one

    @available_if(lambda self: self.loss == self._closed_form)
    @changes
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, with the result of one fit on all batches so far.

        A batch may lack classes or bring new ones, so `classes` is never needed.
        """
        self._check_parameters()
        if self.class_weight == "balanced":
            raise ValueError("partial_fit cannot know the balanced weights: give them as a dict.")
        first = not hasattr(self, "classes_")
        labels, examples = self._labelled(X, y, sample_weight, reset=first)
        if self.n_features_in_ > MAX_GRAM_FEATURES:
            raise ValueError(f"partial_fit takes at most {MAX_GRAM_FEATURES:,} features: use fit.")
        counts = getattr(getattr(self, "statistics_", None), "counts", ())
        if not first and (hasattr(self, "edited_") or len(counts) != len(self.classes_)):
            raise ValueError(
                "partial_fit cannot follow add_classes, remove_classes or a fit with another loss."
            )
        known = labels[:0] if first else self.classes_
        if (known.dtype.kind in "iufb") != (labels.dtype.kind in "iufb"):
            raise ValueError("This batch's labels are of another type than the earlier ones.")
        named = labels[:0] if classes is None else as_labels(present(classes, "classes"))
        everything = np.unique(joined(joined(known, labels), named))

        positions = indices_among(everything, labels)[examples.y]
        examples = Examples(examples.X, positions, examples.weight, len(everything))
        before = None
        if not first:
            before = self.statistics_.placed(indices_among(everything, known), len(everything))
        self.classes_ = everything
        self._learn(examples, before)
        return self

    def _learn(self, examples: Examples, before: Statistics | None = None) -> None:
        """Add the examples to the statistics, and solve once there are two classes."""
        raise NotImplementedError

    def _check_parameters(self) -> Any:
        raise NotImplementedError

    def _or_earlier(self, link: Link, held_out: Array) -> Link:
        """A batch that is too small to calibrate on leaves the link as it was."""
        head = getattr(self, "head_", None)
        return (
            link_of(head)
            if head and len(held_out) < MIN_HELD_OUT and calibration_of(head)
            else link
        )

    def _keep(self, statistics: Statistics, *more: Statistics | None) -> Statistics:
        for other in filter(None, more):
            statistics = statistics.merge(other)
        self.statistics_ = statistics
        return statistics

    def _is_closed_form(self, X: Rows) -> bool:
        return self.loss == self._closed_form and X.shape[1] <= MAX_GRAM_FEATURES
