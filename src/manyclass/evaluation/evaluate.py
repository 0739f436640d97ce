"""Ask a model for its answers on labelled rows."""

import os
from typing import Any

import numpy as np

from ..classifiers.asking import (
    ask,
    ask_to_accept,
    classes_of,
    gives_several,
    has_probabilities,
    last_step,
)
from ..classifiers.multi_label import LabelSets
from ..datasets.spellings import respelling
from ..heads.base import is_head
from ..heads.label_sets import AS_LISTS, in_form, passing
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
        classes, (best, verdicts), names = classes_of(model), _asked(model, X), {}
        acceptance = getattr(last_step(model)[0], "acceptance_", None)
        truths, predicted = _truths(y, classes), _likely_labels(model, X)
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


def _asked(model: Any, X: Any) -> tuple[Array, tuple[Array, bool, Array | None]]:
    (last, rows), is_probable = last_step(model, X), has_probabilities(model)
    if acceptance := getattr(last, "acceptance_", None):
        found = ask_to_accept(last.estimator_, acceptance, rows)
        best, scores = found[0], acceptance.probabilities(*found)
        accepted = acceptance.answers(*found)[0] == 0
    else:
        (best, scores, _), accepted = ask(last, rows, TOP, is_probable), None
    return best, (confidence_of(scores, is_probable), is_probable, accepted)


def _likely_labels(model: Any, X: Any) -> list[Any] | None:
    """Each row's labels, if the model gives several."""
    if not gives_several(model):
        return None
    last, rows = last_step(model, X)
    if is_head(last):
        labels, passes = passing(last, rows, None)
        return in_form(AS_LISTS, labels, passes, last.classes)
    found = last.predict(rows)
    return found if last.label_form_ == AS_LISTS else _truths(found, last.classes_)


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
