"""How a reduction's binary errors bound its multi-class error. docs/bounds.md has the proofs."""

import math
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..classifiers.codes.decoding import CodeClassifier
from ..classifiers.codes.matrices import minimum_distance
from ..classifiers.codes.output_code import OutputCodeClassifier
from ..classifiers.one_vs_all import OneVsAllClassifier
from ..classifiers.one_vs_one import OneVsOneClassifier, pairs
from ..classifiers.trees.label_tree import LabelTreeClassifier
from ..classifiers.trees.tree import edge_scores
from ..runtime.blocks import blocks
from ..runtime.labels import single_labels
from ..runtime.rows import Array, Rows
from ..runtime.services import Stored
from ..solvers import losses


@dataclass(frozen=True)
class ErrorBounds(Stored):
    """All are shares of the rows that were given, and a bound may exceed 1.

    Attributes
    ----------
    binary_error : ε, pooled over the decisions that bear on each row's own class
    error : of the method's plain rule: a tree searched greedily, and a code without verification
    lecture_bound : the textbook figure, which holds only under conditions
    provable_bound : holds on any rows
    no_positive, several_positive : the indeterminate regions of one-vs-all
    """

    binary_error: float
    error: float
    lecture_bound: float
    provable_bound: float
    no_positive: float | None = None
    several_positive: float | None = None


def error_bounds(model: Any, X: Any, y: Any) -> ErrorBounds:
    """Measure a one-vs-all, one-vs-one, tree or output code model against its error bounds.

    Examples
    --------
    >>> model = OneVsOneClassifier().fit([[0, 2], [2, 0], [-2, -2]], ["north", "east", "back"])
    >>> error_bounds(model, [[3, 1], [0, 3]], ["east", "east"]).provable_bound >= 0.5
    True
    """
    if _measure.dispatch(type(model)) is _measure.dispatch(object):
        raise TypeError(f"{type(model).__name__} is not a reduction to binary problems.")
    check_is_fitted(model)
    X, y = model._rows(X), np.asarray(single_labels(y))
    if y.shape != X.shape[:1] or not np.isin(y, model.classes_).all():
        raise ValueError("y needs one label for each row of X, each among the model's classes.")
    order = np.argsort(model.classes_)
    return _measure(model, X, order[np.searchsorted(model.classes_[order], y)])


@singledispatch
def _measure(model: Any, X: Rows, y: Array) -> ErrorBounds:
    raise NotImplementedError


@_measure.register
def _one_vs_all(model: OneVsAllClassifier, X: Rows, y: Array) -> ErrorBounds:
    n_classes, counts = len(model.classes_), []
    for rows in blocks(len(y), n_classes):
        scores = model._exact().decision_function(X[rows])
        true_is_positive = scores[np.arange(len(scores)), y[rows]] > 0
        n_positive = np.count_nonzero(scores > 0, axis=1)
        wrong = scores.argmax(axis=1) != y[rows]
        counts.append(
            [n_positive + 1 - 2 * true_is_positive, wrong, n_positive == 0, n_positive > 1]
        )
    mistakes, error, none, several = np.hstack(counts).mean(axis=1).tolist()
    epsilon = mistakes / n_classes
    return ErrorBounds(epsilon, error, (n_classes - 1) * epsilon, mistakes, none, several)


@_measure.register
def _one_vs_one(model: OneVsOneClassifier, X: Rows, y: Array) -> ErrorBounds:
    (first, second), n_lost = pairs(len(model.classes_)), 0
    for rows in blocks(len(y), len(first)):
        losers = np.where(model.scorers_.scores(X[rows]) > 0, first, second)
        n_lost += int(np.sum(losers == y[rows, None]))
    lost, error = n_lost / len(y), float(np.mean(model.predict(X) != model.classes_[y]))
    return ErrorBounds(lost / (len(model.classes_) - 1), error, 2 * lost, lost)


@_measure.register
def _tree(model: LabelTreeClassifier, X: Rows, y: Array) -> ErrorBounds:
    tree, X = model.tree_, model._embedded(X)
    n_decisions = n_wrong = 0
    for node, rows, leads in tree.paths(y):
        if len(rows):
            span, one = tree.node_scorers(node), np.ones((len(rows), 1), int)
            scores = model.scorers_.spans(X[rows], span.start * one, (span.stop - span.start) * one)
            taken = edge_scores(scores[:, 0]).argmax(axis=1)
            n_wrong += int(np.sum(~leads[np.arange(len(rows)), taken]))
            n_decisions += len(rows)
    (found, _), _ = tree.search(model.scorers_, X, beam=1)
    epsilon, depth = n_wrong / n_decisions, math.ceil(math.log2(len(model.classes_)))
    return ErrorBounds(epsilon, float(np.mean(found[:, 0] != y)), depth * epsilon, n_wrong / len(y))


@_measure.register
def _code(model: OutputCodeClassifier, X: Rows, y: Array) -> ErrorBounds:
    words, loss = model.code_[y], model.decoding_loss_
    margins = model.scorers_.scores(X) * words
    epsilon = float(np.mean(margins[words != 0] <= 0))
    if loss == "hamming":
        in_zeros = 1 - np.sign(margins)
    else:
        in_zeros = losses.value(loss, margins) / losses.value(loss, np.zeros(1))
    provable = float(in_zeros.sum(axis=1).mean()) / minimum_distance(model.code_)
    error = float(np.mean(CodeClassifier._best(model, X, 1)[0][:, 0] != y))
    return ErrorBounds(epsilon, error, 2 * epsilon, provable)
