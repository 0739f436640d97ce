import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import options
from .printing import tell

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset


def predict(
    model: options.Model,
    data: options.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .jsonl or .xlsx."),
    ] = None,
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
    ids: Annotated[
        list[str] | None,
        Option("--id", metavar="COLUMNS", help="A table's columns to carry along."),
    ] = None,
    lines: Annotated[
        bool, Option("--lines", help="Answer each line, a text or numbers, as soon as it arrives.")
    ] = False,
    text: options.Text = None,
    encoding: options.Encoding = None,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Print each row's best labels as CSV: row,rank,label,score. An image's row is its path.

    A model with a code list adds name. One with a promise on precision adds accepted.
    """
    from ..model.files import encoded_for, read_for
    from ..model.model import Model
    from ..model.question import Encoded
    from ..runtime.cluster import on_cluster
    from ..runtime.rows import require_finite
    from .streaming import answer_lines
    from .worksheet import Worksheet, csv_lines
    from .worksheet_files import writer_for

    if lines and (ids or text or scheduler):
        raise ValueError("--lines reads no table, so it takes no --id, --text or --scheduler.")
    if lines and output:
        raise ValueError("--lines prints each answer at once, so it takes no --output.")
    write = writer_for(output) if output else None
    if output:
        options.check_output(output, model, data)
    whole = Model.load(model)
    if probabilities and not whole.has_probabilities:
        raise ValueError(f"{model} has no probabilities.")
    least: Any = {"min_probability" if probabilities else "min_score": min_score}
    ask: Any = partial(whole.answer, top=top, probabilities=probabilities, n_jobs=jobs, **least)
    if lines:
        return answer_lines(whole, ask, data, encoding)
    given = read_for(whole, data, encoding, ids=ids, text=text, uses_labels=False)
    dataset = encoded_for(whole, given, jobs, only_to_search=scheduler is None)
    require_finite(dataset.X)  # before any output, so that a failure leaves no partial table
    if ids and dataset.ids is not None and dataset.ids.shape[1] > len(ids):
        ids = ",".join(ids).split(",")
    sheet, keys = Worksheet(whole, ids or ()), _keys(dataset, bool(ids))
    with on_cluster(scheduler, dataset.X) as rows:
        answers = ask(Encoded(dataset.X, dataset.n_known_tokens, given.X, rows))
    if write:
        write(sheet.header, sheet.lines(keys, answers))
        return tell(f"Wrote the answers to {len(answers):,} rows to {output}.")
    csv_lines(sys.stdout, sheet.header)(sheet.lines(keys, answers))
    return None


def _keys(dataset: "Dataset", has_ids: bool) -> Any:
    """Return the cells that lead from each answer back to its row."""
    rows: Any = range(len(dataset)) if dataset.places is None else dataset.places.tolist()
    if n_empty := rows[-1] + 1 - len(dataset):
        tell(f"Warning: empty rows get no answer, but keep their numbers: {n_empty:,}.")
    ids = dataset.ids.T if has_ids and dataset.ids is not None else ()
    return zip(rows if dataset.paths is None else dataset.paths, *ids, strict=True)
