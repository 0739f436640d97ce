"""A linear classifier's weights and labels, scored exactly."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..index.index import Index
from ..index.links import Link
from ..index.weights.base import Weights
from ..index.weights.edited import edited
from ..index.weights.validation import weights_for
from ..runtime.inputs import inputs_of, set_inputs, with_labels
from ..runtime.labels import as_labels
from ..runtime.names import by_name, column_names
from ..runtime.rows import Array, Rows, read_only, to_dense
from .base import Head
from .edits import Edit, renamed


class LinearHead(Head):
    """One row of weights a class: the scores of X are ``X @ weights.T + bias``.

    A head never changes: its arrays are read-only, and every edit returns a new one.

    Parameters
    ----------
    weights : array or sparse matrix of shape (n_classes, n_features)
        A sparse matrix stays sparse. Half precision stays as it is, and so does float64 up to
        65,536 weights, or where float32 would lose the scores' differences. All else is kept as
        float32. The head keeps a copy, unless the array is read-only already, as a mapped file
        is. A data frame names the features.
    bias : array of shape (n_classes,), default zeros
        Minus infinity bars a class: it is never an answer.
    classes : labels of shape (n_classes,), default 0, 1, 2, ...
    link : "softmax", "ovr", "sigmoid" or None
        "ovr" is sigmoids that are scaled to sum to one, "sigmoid" suits several labels a row, and
        None gives no probabilities.
    temperature : float
        Scores are divided by it before the link.

    Examples
    --------
    >>> head = LinearHead([[1, 0], [0, 1], [-1, -1]], classes=["east", "north", "back"])
    >>> head.predict([[0.2, 0.9]]).tolist()
    ['north']
    """

    _index: Index

    def __init__(
        self,
        weights: Any,
        bias: Any = None,
        classes: Any = None,
        link: str | None = "softmax",
        *,
        temperature: float = 1.0,
    ) -> None:
        stored = weights if isinstance(weights, Weights) else weights_for(weights, bias)
        labels = np.arange(stored.n_classes) if classes is None else as_labels(classes)
        if stored.n_classes < 2 and stored is not weights:
            raise ValueError("A head needs at least two classes, with one row of weights each.")
        if not stored.n_competing:
            raise ValueError("Every class is barred by a bias of minus infinity.")
        super().__init__(Index(stored), labels, link, temperature)
        self._names = column_names(weights)

    def add_classes(
        self, weights: Any, bias: Any = None, classes: Any = None, *, replace: bool = False
    ) -> "LinearHead":
        """Return a head with more classes, given their (n_new, n_features) weights.

        With `replace`, a class that has one of their labels keeps its place and takes the new row.
        """
        weights = by_name(weights, self._names, "weights")
        edit = Edit.adding(self.classes, self.n_features, weights, bias, classes, replace)
        return _with_edit(self, edit)

    def remove_classes(self, labels: Any) -> "LinearHead":
        """Return a head without these classes."""
        return _with_edit(self, Edit.removing(self.classes, labels))

    def rename_classes(self, names: Mapping[Any, Any]) -> "LinearHead":
        """Return a head with other labels, given as {old: new}."""
        head = like(self, self._index.weights, renamed(self.classes, names))
        set_inputs(head, with_labels(inputs_of(self), names))
        return head

    @property
    def weights(self) -> Rows:
        """Shape (n_classes, n_features)."""
        return self._index.weights.as_given()

    @property
    def bias(self) -> Array:
        """Shape (n_classes,)."""
        return read_only(self._index.weights.bias)

    def __repr__(self) -> str:
        return f"<LinearHead: {self.n_classes:,} classes, {self.n_features:,} features>"


def like(head: Head, weights: Weights, classes: Array | None = None) -> LinearHead:
    """Return a head with the same link and features, and by default the same labels."""
    classes = head.classes if classes is None else classes
    alike = LinearHead(weights, None, classes, head.link, temperature=head.temperature)
    alike._names, alike._calibration = head._names, head._calibration
    set_inputs(alike, inputs_of(head))
    return alike


def with_link(head: LinearHead, link: Link) -> LinearHead:
    weights = head._index.weights
    other = LinearHead(weights, None, head.classes, link.name, temperature=link.temperature)
    other._names, other._calibration = head._names, link.calibration
    set_inputs(other, inputs_of(head))
    return other


def _with_edit(head: LinearHead, edit: Edit) -> LinearHead:
    return like(head, edited(head._index.weights, edit.source, edit.new), edit.classes)


def head_of_layer(
    weights: Any, bias: Any, classes: Any = None, link: str | None = "softmax"
) -> LinearHead:
    """A single row is a binary model's, positive for the second class."""
    if weights.shape[0] == 1:  # normalised sigmoids of −s and s are the binary probabilities
        weights = to_dense(weights, weights.dtype)
        bias = None if bias is None else np.outer([-1, 1], bias).ravel()
        weights, link = np.vstack([-weights, weights]), link and "ovr"
    return LinearHead(weights, bias, classes, link)
