"""Ask a model for its answers on labelled rows."""

import os
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..classifiers.multi_label import LabelSets
from ..classifiers.selective import SelectiveClassifier, accepted
from ..classifiers.views import view_of
from ..datasets.spellings import respelling
from ..heads.label_sets import AS_LISTS
from ..model.model import Model
from ..runtime.labels import COLLECTIONS, as_text, cells, present
from ..runtime.rows import Array
from .evaluation import Evaluation, confidence_of, likely_labels, verdicts_of
from .metrics import TOP


def evaluate(model: Any, X: Any, y: Any) -> Evaluation:
    """Measure a model on labelled rows that it was not trained on.

    Parameters
    ----------
    model : a `Model`, a head, one of our classifiers, or a `Pipeline` that ends in one
    X : its rows or texts, or for a `Model` whatever its `answer` takes
    y : a label for each, or a list of labels, or a row of an indicator matrix

    Examples
    --------
    >>> from manyclass import LinearHead
    >>> head = LinearHead([[1, 0], [0, 1]], classes=["east", "north"])
    >>> result = evaluate(head, [[2, 0], [0, 2], [1, 2]], ["east", "north", "east"])
    >>> round(result.accuracy, 2), result.confusions
    (0.67, [Confusion(true='east', predicted='north', count=1, examples=[2])])
    """
    if isinstance(model, Model):
        classes, answers = model.classes, model.answer(X, TOP)
        best, verdicts, acceptance = answers.labels, verdicts_of(answers), model.acceptance
        truths = _as_classes(_truths(y, classes), classes)
        names = {c: model.names[as_text(c)] for c in classes.tolist() if as_text(c) in model.names}
        predicted = likely_labels(model, X, None)
    else:
        classes, names, acceptance = (view := view_of(model)).classes, {}, None
        if found := _selective_step(model, X):
            (best, scores), acceptance = found[0].top_k(found[1], TOP, True), found[0].acceptance_
            verdicts, predicted = (confidence_of(scores, True), True, accepted(*found)), None
        else:
            best, scores, _ = view.top_k(read := view.read(X), TOP, view.has_probabilities)
            verdicts = confidence_of(scores, view.has_probabilities), view.has_probabilities, None
            predicted = view.likely_labels(read)
        truths = _truths(y, classes)
    if len(truths) != len(best):
        raise ValueError(f"X has {len(best):,} rows, but y has {len(truths):,}.")
    known = set(classes.tolist())
    if (true := next(filter(None, truths), None)) and all(map(known.isdisjoint, truths)):
        raise ValueError(
            f"y has labels such as {true[0]!r}, but the model has others, such as "
            f"{best[0].tolist()[0]!r}."
        )
    is_text = getattr(X, "ndim", 1) == 1 and isinstance(next(iter(X), None), str | os.PathLike)
    return Evaluation(
        truths,
        best[:, :TOP],
        *verdicts,
        list(X) if is_text else None,
        names,
        acceptance.report.min_precision if acceptance else None,
        predicted,
        frozenset(known),
    )


def _selective_step(model: Any, X: Any) -> tuple[SelectiveClassifier, Any] | None:
    """Return any promise on precision that the model ends in, and the rows as that gets them."""
    if isinstance(model, FrozenEstimator):
        return _selective_step(model.estimator, X)
    if isinstance(model, Pipeline) and _selective_step(model[-1], None):
        is_last = X is None or len(model) == 1
        return _selective_step(model[-1], X if is_last else model[:-1].transform(X))
    return (model, X) if isinstance(model, SelectiveClassifier) else None


def _as_classes(truths: list[tuple[Any, ...]], classes: Array) -> list[tuple[Any, ...]]:
    """As the commands do, take 110 for the code "0110" where that is beyond doubt."""
    labels = {label for row in truths for label in row}
    by_text = {as_text(label): label for label in classes.tolist()}
    codes = respelling(labels, by_text)
    own = {label: by_text.get(codes.get(as_text(label), as_text(label)), label) for label in labels}
    return [tuple(own[label] for label in row) for row in truths]


def _truths(y: Any, classes: Array) -> list[tuple[Any, ...]]:
    if sets := LabelSets.of(y):
        labels = (sets.classes if sets.form == AS_LISTS else classes)[sets.members.indices]
        return [tuple(row.tolist()) for row in np.split(labels, sets.members.indptr[1:-1])]
    rows = cells(present(y, "y")) or np.ravel(y).tolist()
    return [tuple(row) if isinstance(row, COLLECTIONS) else (row,) for row in rows]
