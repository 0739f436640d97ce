"""A comparison as one HTML page that needs no other file."""

import io
from base64 import b64encode
from collections.abc import Sequence
from html import escape

from matplotlib.figure import Figure

from .comparison import Result, as_table, notes

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem }
img { width: 100% } div { overflow-x: auto } p, li { color: #444 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; white-space: nowrap }
tr { border-bottom: 1px solid #ddd } tr > :nth-child(2) { text-align: left }
"""
_LEGEND = (
    "Per class is the mean of the classes' accuracies. S_te is the number of classes over the "
    "dot products a row, as the paper counts them; multiply-adds count decoding and routing too. "
    "Times are for a batch on one thread, and the speed-up is over scoring "
    "every class in float32 with NumPy or SciPy."
)


def page(title: str, summary: str, figure: Figure, tables: dict[str, list[Result]]) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style>",
        f"<h1>{escape(title)}</h1><p>{escape(summary)}</p>",
        f'<img alt="Plots of the results" src="data:image/svg+xml;base64,'
        f'{b64encode(svg.getvalue()).decode()}">',
        *(f"<h2>{escape(name)}</h2>{_table(results)}" for name, results in tables.items()),
        f"<p>{_LEGEND}</p></html>",
    ]
    return "\n".join(parts)


def _table(results: Sequence[Result]) -> str:
    header, *rows = as_table(results)
    lines = [_row("th", ["#", *header])]
    lines += [_row("td", [str(number), *row]) for number, row in enumerate(rows, 1)]
    remarks = "".join(f"<li>{escape(note)}</li>" for note in notes(results))
    return f"<div><table>{''.join(lines)}</table></div><ul>{remarks}</ul>"


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
