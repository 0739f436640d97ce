from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from . import options
from .printing import beside, print_figures, tell

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset
    from .models import Predictor


def evaluate(
    model: options.Model,
    data: options.Data,
    label: options.Label = None,
    text: options.Text = None,
    multi_label: options.MultiLabel = None,
    labels_as_typed: options.LabelsAsTyped = False,
    encoding: options.Encoding = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="PAGE", help="Write a report as HTML.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="OLD_MODEL", help="Show what has changed since this model.")
    ] = None,
    fail_under: Annotated[
        float | None,
        Option(min=0, max=1, help="Exit with 3 if agreement with the exact head is below this."),
    ] = None,
    min_accuracy: Annotated[
        float | None, Option(min=0, max=1, help="Exit with 3 if accuracy is below this.")
    ] = None,
    max_drift: Annotated[
        float | None,
        Option(min=0, help="Exit with 3 if the rows have drifted further than this, such as 0.5."),
    ] = None,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Measure agreement with the exact head, drift and, given labels, accuracy and precision."""
    from ..evaluation import metrics
    from ..runtime.rows import require_finite
    from .encoding import kind_for
    from .models import Predictor, read_verified

    if output:
        options.check_output(output, model, data, against)
    predictor = Predictor.of(read_verified(model), bare_encoder=True)
    old = against and Predictor.of(read_verified(against), bare_encoder=True)
    given = _test_rows(
        predictor.read(data, encoding, label, None, text, multi_label, labels_as_typed)
    )
    if output or against:
        given.require_labels()
    dataset = predictor.encoded(given, jobs)
    X, y = dataset.X, dataset.y
    require_finite(X)
    figures: dict[str, Any] = {"rows": X.shape[0], "accuracy": None, "mean_class_accuracy": None}
    figures |= {"precision_at": None} if y is None else _accuracies(predictor, dataset, jobs)
    if y is not None:
        from ..evaluation.evaluation import Change
        from ..evaluation.evaluation_page import write_page

        result, change = _evaluation(predictor, predictor, given, dataset, jobs), None
        figures |= {name: value for name, value in result.summary().items() if name not in figures}
        if old:
            if len({(p.schema.features, kind_for(p.encoder)) for p in (old, predictor)}) > 1:
                label = label or predictor.schema.label
                again = old.read(data, encoding, label, None, None, multi_label, labels_as_typed)
                given = _test_rows(again)
            change = Change(
                _evaluation(old, predictor, given, old.encoded(given, jobs), jobs), result
            )
            figures |= {"old_accuracy": change.old.accuracy, "rows_better": len(change.better)}
            figures |= {"rows_worse": len(change.worse)}
        if output:
            write_page(output, result, f"{model.name} on {data.name}", change)
    fast, X = predictor.searched(X)
    is_headless = fast and not fast.report.head_bytes
    figures["agreement"] = (
        None if is_headless else metrics.agreement(fast, X, jobs) if fast else 1.0
    )
    figures["drift"] = fast and metrics.drift(fast, X)
    for limit, name, why in (
        (fail_under, "agreement", f"{model} was saved without its head"),
        (min_accuracy, "accuracy", f"{data} has no labels"),
        (max_drift, "drift", f"{model} has no record of real calibration rows"),
    ):
        if limit is not None and figures[name] is None:
            raise ValueError(f"{why}, so {name} cannot be measured.")
    with beside(output) if output else nullcontext():
        print_figures(figures, as_json)
    if failures := list(_failures(figures, fail_under, min_accuracy, max_drift)):
        tell("\n".join(failures))
        raise Exit(3)


def _accuracies(predictor: "Predictor", dataset: "Dataset", jobs: int) -> dict[str, Any]:
    """With several labels a row, accuracy is how often the best label is one of them."""
    import numpy as np

    from ..evaluation import metrics
    from ..runtime.labels import are_sets, label_sets

    def best(k: int) -> Any:
        answers = predictor.top_k_by_block(dataset.X, k, False, jobs)
        return np.concatenate([predictor.comparable(top, dataset) for _, (top, _) in answers])

    # A deeper search can find a better first label than the one that predict gives.
    y, first, few = dataset.require_labels(), best(1), best(metrics.TOP)
    if are_sets(y):
        sets = label_sets(
            predictor.comparable(np.array([*row], object), dataset) if row else () for row in y
        )
        figures = {"accuracy": metrics.precision_at(1, first, sets)}
    else:
        sets = label_sets((y := predictor.comparable(y, dataset))[:, None])
        figures = metrics.accuracies(first[:, 0], few, y)
    known = set(predictor.comparable(predictor.classes, dataset))
    if n_unknown := sum(not labels <= known for labels in sets):
        tell(f"Warning: {n_unknown:,} rows have labels that the model does not know.")
    precisions = {k: metrics.precision_at(k, few if k > 1 else first, sets) for k in (1, 3, 5)}
    return {**figures, "precision_at": precisions}


def _evaluation(
    predictor: "Predictor", spelling: "Predictor", given: "Dataset", rows: "Dataset", jobs: int
) -> Any:
    """`rows` are those `given`, encoded. Labels are compared as `spelling` writes them."""
    import numpy as np

    from ..datasets.spellings import respelling
    from ..evaluation.evaluation import Evaluation, confidence_of
    from ..evaluation.metrics import TOP
    from ..runtime.labels import are_sets, as_text
    from .answers import Question

    codes = respelling(predictor.classes.tolist(), spelling.classes.tolist())

    def spelt(labels: Any) -> Any:
        same = np.frompyfunc(lambda label: codes.get(as_text(label), label), 1, 1)
        return spelling.comparable(same(np.array(labels, object)), rows)

    is_probable, y = predictor.has_probabilities, rows.require_labels()
    answers = Question(predictor, TOP, is_probable, None, jobs).answers(
        rows.X, rows.n_read, given.X
    )
    best, scores, accepted, _ = zip(*answers, strict=True)
    truths = [tuple(sorted(spelt([*row]))) if row else () for row in y] if are_sets(y) else None
    examples = given.X if given.kind == "text" else rows.paths
    if examples is None and rows.places is not None:
        examples = [f"row {place}" for place in rows.places]
    return Evaluation(
        truths or list(zip(spelt(y))),
        spelt(best),
        confidence_of(np.array(scores), is_probable),
        is_probable,
        np.array(accepted) if predictor.acceptance else None,
        examples,
        dict(zip(spelt([*predictor.names]), predictor.names.values(), strict=True))
        if predictor.names
        else {},
    )


def _failures(
    figures: dict[str, Any], agreement: float | None, accuracy: float | None, drift: float | None
) -> Iterator[str]:
    if agreement is not None and figures["agreement"] < agreement:
        yield f"Agreement is {figures['agreement']:.2%}, below {agreement:.2%}: compress again."
    if accuracy is not None and figures["accuracy"] < accuracy:
        yield f"Accuracy is {figures['accuracy']:.2%}, below {accuracy:.2%}."
    if drift is not None and figures["drift"] > drift:
        yield (
            f"Drift is {figures['drift']:.2f}, above {drift:g}: these rows are unlike the "
            "calibration rows. Check their columns, and how they were made."
        )


def _test_rows(dataset: "Dataset") -> "Dataset":
    """Of a split folder, the test part, or val where only that has labels."""
    from .models import labelled_rows

    if dataset.y is not None:
        # A split folder's test part often has no labels, which is nothing to warn of.
        dataset = labelled_rows(dataset) if dataset.parts is None else dataset.labelled()
    rows = dataset.first_part("test", "val")
    if rows.parts is not None:
        tell(f"Evaluating the {rows.parts[0]} part.")
    return rows
