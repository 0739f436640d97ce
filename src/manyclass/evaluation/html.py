"""Pages that are one file, work offline and on a phone, and keep all text as text."""

import io
from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from html import escape
from itertools import starmap
from typing import Any

_STYLE = """
:root { color-scheme: light dark; --ink: #1a1a1a; --faint: #555; --paper: white; --rule: #ddd }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e8e8e8; --faint: #b0b0b0; --paper: #1a1a1a; --rule: #444 }
  img { filter: invert(.9) hue-rotate(180deg) }
}
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem;
  color: var(--ink); background: var(--paper); overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin: 2rem 0 .4rem } h3 { font-size: 1rem }
p, li, figcaption { color: var(--faint) } p { margin: .4rem 0 }
img { width: 100% } figure { margin: 0 }
.plots { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(17rem,1fr)) }
.plots figure { max-width: 32rem }
.table { overflow-x: auto; margin-bottom: 1rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem .3rem 0; text-align: left; vertical-align: top;
  white-space: pre-line }
th { white-space: nowrap } tr { border-bottom: 1px solid var(--rule) }
th button { all: unset; cursor: pointer } th button:focus-visible { outline: auto }
th[aria-sort=ascending]::after { content: " ↑" } th[aria-sort=descending]::after { content: " ↓" }
input { font: inherit; width: 100%; max-width: 24rem; padding: .3rem; box-sizing: border-box }
.figures td:first-child { font-weight: 600; width: 9rem }
.sides { max-width: 40rem } .sides th { white-space: normal !important }
.numbers tr > :not(:first-child), .wide tr > :not(:first-child),
.classes tr > :nth-child(n+3) { text-align: right }
.numbers tr > :not(:first-child), .wide td, .classes td:nth-child(n+3) { white-space: nowrap }
.classes td:first-child { min-width: 4.5rem }
.cards td { min-width: 9rem } .cards td[data-name=Rows] { min-width: 0; white-space: nowrap }
.wide tr > :first-child { position: sticky; left: 0; background: var(--paper) }
@media (max-width: 40rem) {
  .cards thead { display: none } .cards tr { display: block; padding: .4rem 0 }
  .cards td { display: grid; grid-template-columns: 6.5rem 1fr; padding: 0 }
  .cards td::before { content: attr(data-name); font-weight: 600 }
  .classes { font-size: 13px } .classes th, .classes td { padding-right: .3rem }
}
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Strong(str):
    """A cell that stands out."""


def document(title: str, parts: Iterable[str], script: str = "") -> str:
    """The page's policy lets this one script run, and no other."""
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = _POLICY + f"; script-src 'sha256-{digest}'" * bool(script)
    head = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
    ]
    return "\n".join([*head, *parts, script and f"<script>{script}</script>", "</html>"])


def picture(figure: Any, name: str, **saving: Any) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None}, **saving)
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return f'<img alt="{escape(name)}" src="{source}">'


def panels(figure: Any) -> str:
    """Each of a figure's plots as a picture of its own, so that a narrow page can stack them."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    pictures = []
    for shown in figure.axes:
        for axes in figure.axes:
            axes.set_visible(axes is shown)
        name = shown.get_title() or shown.get_xlabel()
        pictures.append(f"<figure>{picture(figure, name, bbox_inches='tight')}</figure>")
    for axes in figure.axes:
        axes.set_visible(True)
    return f'<div class="plots">{"".join(pictures)}</div>'


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], style: str) -> str:
    """A table of no rows is left out."""

    def cell(name: str, value: Any) -> str:
        text = escape(str(value))
        text = f"<strong>{text}</strong>" if isinstance(value, Strong) else text
        return f'<td data-name="{escape(name)}">{text}</td>'

    def line(cells: Sequence[Any]) -> str:
        return "".join(starmap(cell, zip(header or [""] * len(cells), cells, strict=True)))

    names = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr>{line(cells)}</tr>" for cells in rows)
    head = f"<thead><tr>{names}</tr></thead>" if header else ""
    return body and f'<div class="table {style}"><table>{head}<tbody>{body}</tbody></table></div>'
