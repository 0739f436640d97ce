"""Pages that are one file, work offline and on a phone, and keep all text as text."""

import io
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem;
  color: #1a1a1a; background: white; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin: 2rem 0 .4rem } h3 { font-size: 1rem }
p, li, figcaption { color: #555 } p { margin: .4rem 0 } img { width: 100% } figure { margin: 0 }
.plots { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(17rem,1fr)) }
.plots figure { max-width: 32rem }
.table { overflow-x: auto; margin-bottom: 1rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem .3rem 0; text-align: left; vertical-align: top;
  white-space: pre-line }
th { white-space: nowrap } tr { border-bottom: 1px solid #ddd }
.figures td:first-child { font-weight: 600; width: 10rem }
.numbers tr > :not(:first-child), .wide tr > :not(:nth-child(2)) { text-align: right }
.numbers tr > :not(:first-child), .wide td { white-space: nowrap }
@media (max-width: 40rem) {
  .cards thead { display: none } .cards tr { display: block; padding: .4rem 0 }
  .cards td { display: grid; grid-template-columns: 6.5rem 1fr; padding: 0 }
  .cards td::before { content: attr(data-name); font-weight: 600 }
}
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def document(title: str, parts: Iterable[str]) -> str:
    head = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
    ]
    return "\n".join([*head, *parts, "</html>"])


def picture(figure: Any, name: str) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return f'<img alt="{escape(name)}" src="{source}">'


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], style: str) -> str:
    """A table of no rows is left out."""

    def line(cells: Sequence[Any]) -> str:
        pairs = zip(map(escape, header or [""] * len(cells)), map(str, cells), strict=True)
        return "".join(f'<td dir="auto" data-name="{n}">{escape(cell)}</td>' for n, cell in pairs)

    names = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr>{line(cells)}</tr>" for cells in rows)
    head = f"<thead><tr>{names}</tr></thead>" if header else ""
    return body and f'<div class="table {style}"><table>{head}<tbody>{body}</tbody></table></div>'
