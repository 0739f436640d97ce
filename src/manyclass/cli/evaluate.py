from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from . import options
from .printing import print_figures, tell

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset


def evaluate(
    model: options.Model,
    data: options.Data,
    label: options.Label = None,
    fail_under: Annotated[
        float | None,
        Option(min=0, max=1, help="Exit with 3 if agreement with the exact head is below this."),
    ] = None,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Measure agreement with the exact head and, given labels, accuracy."""
    import numpy as np

    from ..evaluation import metrics
    from .models import Predictor, read_verified

    predictor = Predictor.of(read_verified(model), bare_encoder=True)
    dataset = predictor.encoded(_test_rows(predictor.read(data, label)), jobs)
    X, y, fast = dataset.X, dataset.y, predictor.compressed
    figures: dict[str, Any] = {"rows": X.shape[0], "accuracy": None, "mean_class_accuracy": None}
    first, _ = predictor.top_k(X, 1, False, jobs)
    if y is not None:
        y = metrics.typed_like(y, predictor.classes)
        # A deeper search can find a better first label than the one that predict gives.
        several, _ = predictor.top_k(X, metrics.TOP, False, jobs)
        figures |= metrics.accuracies(first[:, 0], several, y)
        known = np.isin(metrics.as_text(y), metrics.as_text(predictor.classes))
        if not known.all():
            tell(f"Warning: {np.sum(~known):,} rows have labels that the model does not know.")
    if fast and not fast.report.head_bytes:
        if fail_under is not None:
            raise ValueError(
                f"{model} was saved without its head, so agreement cannot be measured."
            )
        figures["agreement"] = None
    else:
        figures["agreement"] = metrics.agreement(fast, X, jobs) if fast else 1.0
    print_figures(figures, as_json)
    if fail_under is not None and figures["agreement"] < fail_under:
        tell(f"Agreement is {figures['agreement']:.2%}, below {fail_under:.2%}: compress again.")
        raise Exit(3)


def _test_rows(dataset: "Dataset") -> "Dataset":
    """Of a split folder, the test part, or val where only that has labels."""
    labelled = dataset if dataset.y is None else dataset.labelled()
    rows = labelled.first_part("test", "val")
    if rows.parts is not None:
        tell(f"Evaluating the {rows.parts[0]} part.")
    return rows
