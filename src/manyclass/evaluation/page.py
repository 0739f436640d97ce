"""A comparison as one HTML page that needs no other file."""

from collections.abc import Sequence
from html import escape

from matplotlib.figure import Figure

from .comparison import Result, as_table, best_in_table, notes
from .html import Strong, document, panels, table

_LEGEND = (
    "The best of each column is in bold. "
    "Per class is the mean of the classes' accuracies. S_te is the number of classes over the "
    "dot products a row, as the paper counts them; multiply-adds count decoding and routing too. "
    "Times are for a batch on one thread, and the speed-up is over scoring "
    "every class in float32 with NumPy or SciPy."
)


def page(title: str, summary: str, figure: Figure, tables: dict[str, list[Result]]) -> str:
    parts = [f"<p>{escape(summary)}</p>", panels(figure)]
    parts += (f"<h2>{escape(name)}</h2>{_table(results)}" for name, results in tables.items())
    return document(title, [*parts, f"<p>{_LEGEND}</p>"])


def _table(results: Sequence[Result]) -> str:
    header, *rows = as_table(results)
    numbered = (
        [
            f"{number}. {method}",
            *(Strong(c) if is_best else c for c, is_best in zip(cells, marks, strict=True)),
        ]
        for number, ((method, *cells), marks) in enumerate(
            zip(rows, best_in_table(results), strict=True), 1
        )
    )
    remarks = "".join(f"<li>{escape(note)}</li>" for note in notes(results))
    return f"{table(header, numbered, 'wide')}<ul>{remarks}</ul>"
