from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from . import options
from .printing import beside, print_figures, tell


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
    from ..evaluation.of_files import accuracies_of, evaluation_of, rows_to_test
    from ..model.files import encoded_for, read_for, read_verified
    from ..model.model import Model
    from ..runtime.rows import require_finite

    if output:
        options.check_output(output, model, data, against)
    whole = Model.in_file(read_verified(model), bare_encoder=True)
    old = against and Model.in_file(read_verified(against), bare_encoder=True)
    given = rows_to_test(
        read_for(whole, data, encoding, label, None, text, multi_label, labels_as_typed)
    )
    if output or against:
        given.require_labels()
    dataset = encoded_for(whole, given, jobs)
    X, y = dataset.X, dataset.y
    require_finite(X)
    verdict = ""
    figures: dict[str, Any] = {"rows": X.shape[0], "accuracy": None, "mean_class_accuracy": None}
    figures |= {"precision_at": None} if y is None else accuracies_of(whole, dataset, jobs)
    if y is not None:
        from ..evaluation.evaluation import Change
        from ..evaluation.evaluation_page import write_page

        result, change = evaluation_of(whole, whole, given, dataset, jobs), None
        figures |= {name: value for name, value in result.summary().items() if name not in figures}
        if old:
            if len({(p.schema.features, p.takes) for p in (old, whole)}) > 1:
                label = label or whole.schema.label
                again = read_for(
                    old, data, encoding, label, None, None, multi_label, labels_as_typed
                )
                given = rows_to_test(again)
            before = evaluation_of(old, whole, given, encoded_for(old, given, jobs), jobs)
            change = Change(before, result, str(against), str(model))
            figures |= change.summary()
        figures |= {"by_class": result.classes_as_dict()} if as_json else {}
        verdict = result.verdict
        if output:
            write_page(output, result, f"{model.name} on {data.name}", change)
    fast, X = whole.searched(X)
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
    failures = list(_failures(figures, fail_under, min_accuracy, max_drift))
    if figures.get("promise_is_broken"):
        failures.append(f"The promise was that {verdict}. Train again on recent rows.")
    if failures:
        tell("\n".join(failures))
        raise Exit(3)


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
