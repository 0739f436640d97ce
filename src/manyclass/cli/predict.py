import csv
import re
import sys
from typing import Annotated, Any

from typer import Option

from . import options

_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]?\d*\.?\d+\Z)[=+\-@]")


def predict(
    model: options.Model,
    data: options.Data,
    top: Annotated[int, Option(min=1, help="The number of labels a row.")] = 1,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Print probabilities for scores.")
    ] = False,
    min_score: Annotated[
        float | None,
        Option(help="Leave out labels that score less. A row with none gets an empty one."),
    ] = None,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Print each row's best labels as CSV: row,rank,label,score. An image's row is its path."""
    from ..format.file import read
    from ..runtime.rows import require_finite
    from .models import Predictor
    from .scheduler import on_cluster

    predictor = Predictor.of(read(model), bare_encoder=True)
    dataset = predictor.encoded(predictor.read(data), jobs)
    X, paths = dataset.X, dataset.paths
    require_finite(X)  # before any output, so that a failure leaves no partial table
    writer = csv.writer(sys.stdout, lineterminator="\n")
    with on_cluster(scheduler, X) as rows:
        answers = predictor.top_k_by_block(rows, top, probabilities, jobs)
        for first, (labels, scores) in answers:
            if not first:
                writer.writerow(["row", "rank", "label", "score"])
            for row, best in enumerate(map(zip, labels.tolist(), scores.tolist()), first):
                cells = [
                    (as_cell(label), f"{score:.7g}")
                    for label, score in best
                    if min_score is None or score >= min_score
                ]
                name = row if paths is None else as_cell(paths[row])
                writer.writerows(
                    (name, rank, *own) for rank, own in enumerate(cells or [("", "")], 1)
                )


def as_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
