import csv
import math
import re
import sys
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import options
from .printing import tell

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset

_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]?\d*\.?\d+\Z)[=+\-@]")


def predict(
    model: options.Model,
    data: options.Data,
    top: Annotated[
        int | None,
        Option(min=1, help="Labels a row: 1, or from a multi-label model all that are likely."),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Print probabilities for scores.")
    ] = False,
    min_score: Annotated[
        float | None,
        Option(help="Leave out labels that score less. A row with none gets an empty one."),
    ] = None,
    id_column: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="A table's column to print beside row.")
    ] = None,
    text: options.Text = None,
    encoding: options.Encoding = None,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Print each row's best labels as CSV: row,rank,label,score. An image's row is its path."""
    from ..format.file import read
    from ..runtime.rows import require_finite
    from .models import Predictor
    from .scheduler import on_cluster

    predictor = Predictor.of(read(model), bare_encoder=True)
    dataset = predictor.read(data, encoding, id_column=id_column, text=text)
    dataset = predictor.encoded(dataset, jobs, only_to_search=scheduler is None)
    require_finite(dataset.X)  # before any output, so that a failure leaves no partial table
    keys = _keys(dataset, id_column)
    if top is None and predictor.is_multi_label:
        min_score = 0.5 * probabilities if min_score is None else min_score
        least = _score_for(min_score, predictor.model.temperature) if probabilities else min_score
        top = predictor.depth_for(dataset.X, least, jobs)
    # Only where lines end in both does csv quote a cell that holds either.
    lines = SimpleNamespace(write=lambda line: sys.stdout.write(line[:-2] + "\n"))
    writer = csv.writer(lines, lineterminator="\r\n")
    header = ["row", *filter(None, [as_cell(id_column)]), "rank", "label", "score"]
    with on_cluster(scheduler, dataset.X) as rows:
        answers = predictor.top_k_by_block(rows, top or 1, probabilities, jobs)
        for first, (labels, scores) in answers:
            if not first:
                writer.writerow(header)
            for row, best in enumerate(map(zip, labels.tolist(), scores.tolist()), first):
                cells = [
                    (as_cell(label), f"{score:.7g}")
                    for label, score in best
                    if min_score is None or score >= min_score
                ]
                key = [as_cell(column[row]) for column in keys]
                writer.writerows((*key, n, *pair) for n, pair in enumerate(cells or [("", "")], 1))


def _score_for(probability: float, temperature: float) -> float:
    inside = min(max(probability, 1e-30), 1 - 1e-7)
    return temperature * math.log(inside / (1 - inside))


def _keys(dataset: "Dataset", id_column: str | None) -> list[Any]:
    """Return the columns that lead from an answer back to its row."""
    rows: Any = range(len(dataset)) if dataset.places is None else dataset.places
    if n_empty := rows[-1] + 1 - len(dataset):
        tell(f"Warning: empty rows get no answer, but keep their numbers: {n_empty:,}.")
    return [rows if dataset.paths is None else dataset.paths, *[dataset.ids] * bool(id_column)]


def as_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    value = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
