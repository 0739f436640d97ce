"""Ask a model for its answers on labelled rows."""

import os
from typing import Any

import numpy as np

from ..classifiers.asking import ask, ask_to_accept, classes_of, has_probabilities, last_step
from ..classifiers.multi_label import LabelSets
from ..heads.label_sets import AS_LISTS
from ..runtime.labels import COLLECTIONS, cells, present
from ..runtime.rows import Array
from .evaluation import Evaluation, confidence_of
from .metrics import TOP


def evaluate(model: Any, X: Any, y: Any) -> Evaluation:
    """Measure a model on labelled rows that it was not trained on.

    Parameters
    ----------
    model : a head, one of our classifiers, or a `Pipeline` that ends in one
    X : its rows or texts
    y : a label for each, or a list of labels, or a row of an indicator matrix

    Examples
    --------
    >>> from manyclass import LinearHead
    >>> head = LinearHead([[1, 0], [0, 1]], classes=["east", "north"])
    >>> result = evaluate(head, [[2, 0], [0, 2], [1, 2]], ["east", "north", "east"])
    >>> round(result.accuracy, 2), result.confusions
    (0.67, [Confusion(true='east', predicted='north', count=1, examples=[2])])
    """
    (last, rows), is_probable = last_step(model, X), has_probabilities(model)
    if acceptance := getattr(last, "acceptance_", None):
        found = ask_to_accept(last.estimator_, acceptance, rows)
        best, scores = found[0], acceptance.probabilities(*found)
        accepted = acceptance.answers(*found)[0] == 0
    else:
        (best, scores, _), accepted = ask(last, rows, TOP, is_probable), None
    if len(truths := _truths(y, classes_of(model))) != len(best):
        raise ValueError(f"X has {len(best):,} rows, but y has {len(truths):,}.")
    known = set(classes_of(model).tolist())
    if (true := next(filter(None, truths), None)) and all(map(known.isdisjoint, truths)):
        raise ValueError(
            f"y has labels such as {true[0]!r}, but the model has others, such as "
            f"{best[0].tolist()[0]!r}."
        )
    is_text = getattr(X, "ndim", 1) == 1 and isinstance(next(iter(X), None), str | os.PathLike)
    confidence, examples = confidence_of(scores, is_probable), list(X) if is_text else None
    return Evaluation(truths, best[:, :TOP], confidence, is_probable, accepted, examples)


def _truths(y: Any, classes: Array) -> list[tuple[Any, ...]]:
    if sets := LabelSets.of(y):
        labels = (sets.classes if sets.form == AS_LISTS else classes)[sets.members.indices]
        return [tuple(row.tolist()) for row in np.split(labels, sets.members.indptr[1:-1])]
    rows = cells(present(y, "y")) or np.ravel(y).tolist()
    return [tuple(row) if isinstance(row, COLLECTIONS) else (row,) for row in rows]
