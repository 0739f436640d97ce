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
from .evaluation import Evaluation, likely_labels, verdicts_of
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
    written: dict[str, str] = {}  # for each label that is compared, how it was first written

    def spelt(labels: Any) -> Any:
        same = np.frompyfunc(lambda label: codes.get(as_text(label), label), 1, 1)
        keys = comparable_for(spelling, labels := same(np.array(labels, object)), rows)
        first = np.frompyfunc(lambda key, label: written.setdefault(key, as_text(label)), 2, 1)
        return first(keys, labels)

    def each(sets: Any) -> list[tuple[Any, ...]]:
        return [tuple(sorted(spelt([*row]))) if row else () for row in sets]

    spelt(spelling.classes)
    y, data = rows.require_labels(), Encoded(rows.X, rows.n_known_tokens, given.X)
    answers, likely = model.answer(data, TOP, n_jobs=jobs), likely_labels(model, data, jobs)
    return Evaluation(
        each(y) if are_sets(y) else list(zip(spelt(y))),
        spelt(answers.labels),
        *verdicts_of(answers),
        given.X if given.kind == "text" else rows.paths,
        dict(zip(spelt([*model.names]), model.names.values(), strict=True)) if model.names else {},
        model.acceptance.report.min_precision if model.acceptance else None,
        likely and each(likely),
        frozenset(spelt(model.classes)),
        rows.places,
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
