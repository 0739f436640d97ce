"""Measure a whole model on the rows of a data file."""

from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.spellings import respelling
from ..model.files import comparable_for, labelled_rows
from ..model.model import Model
from ..model.question import Encoded
from ..runtime.labels import are_sets, as_text, label_sets
from ..runtime.notes import logger
from . import metrics
from .evaluation import Evaluation, verdicts_of
from .metrics import TOP


def accuracies_of(model: Model, dataset: Dataset, jobs: int) -> dict[str, Any]:
    """With several labels a row, accuracy is how often the best label is one of them."""

    def best(k: int) -> Any:
        return comparable_for(model, model.search(dataset.X, k, False, jobs)[0], dataset)

    # A deeper search can find a better first label than the one that predict gives.
    y, first, few = dataset.require_labels(), best(1), best(metrics.TOP)
    if are_sets(y):
        sets = label_sets(
            comparable_for(model, np.array([*row], object), dataset) if row else () for row in y
        )
        figures = {"accuracy": metrics.precision_at(1, first, sets)}
    else:
        sets = label_sets((y := comparable_for(model, y, dataset))[:, None])
        figures = metrics.accuracies(first[:, 0], few, y)
    known = set(comparable_for(model, model.classes, dataset))
    if n_unknown := sum(not labels <= known for labels in sets):
        logger.warning(f"{n_unknown:,} rows have labels that the model does not know.")
    precisions = {k: metrics.precision_at(k, few if k > 1 else first, sets) for k in (1, 3, 5)}
    return {**figures, "precision_at": precisions}


def evaluation_of(
    model: Model, spelling: Model, given: Dataset, rows: Dataset, jobs: int
) -> Evaluation:
    """`rows` are those `given`, encoded. Labels are compared as `spelling` writes them."""

    codes = respelling(model.classes.tolist(), spelling.classes.tolist())

    def spelt(labels: Any) -> Any:
        same = np.frompyfunc(lambda label: codes.get(as_text(label), label), 1, 1)
        return comparable_for(spelling, same(np.array(labels, object)), rows)

    y = rows.require_labels()
    answers = model.answer(Encoded(rows.X, rows.n_known_tokens, given.X), TOP, n_jobs=jobs)
    truths = [tuple(sorted(spelt([*row]))) if row else () for row in y] if are_sets(y) else None
    examples = given.X if given.kind == "text" else rows.paths
    if examples is None and rows.places is not None:
        examples = [f"row {place}" for place in rows.places]
    return Evaluation(
        truths or list(zip(spelt(y))),
        spelt(answers.labels),
        *verdicts_of(answers),
        examples,
        dict(zip(spelt([*model.names]), model.names.values(), strict=True)) if model.names else {},
    )


def rows_to_test(dataset: Dataset) -> Dataset:
    """Of a split folder, the test part, or val where only that has labels."""

    if dataset.y is not None:
        # A split folder's test part often has no labels, which is nothing to warn of.
        dataset = labelled_rows(dataset) if dataset.parts is None else dataset.labelled()
    rows = dataset.first_part("test", "val")
    if rows.parts is not None:
        logger.info(f"Evaluating the {rows.parts[0]} part.")
    return rows
