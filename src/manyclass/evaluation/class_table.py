"""Every class in one table, which a reader can search and sort."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

_N_SHOWN = 50  # at a time, so that a browser lays out no more than these

SCRIPT = """
const table = document.getElementById("classes"), body = table.tBodies[0];
const search = document.getElementById("search"), shown = document.getElementById("shown");
const rows = Array.from(body.rows, row => ({
  row, text: Array.from(row.cells, cell => cell.textContent),
  words: (row.cells[0].textContent + " " + row.cells[1].textContent).toLowerCase()
}));
const most = Number(table.dataset.most), order = new Intl.Collator("en", {numeric: true}).compare;
function show() {
  const words = search.value.toLowerCase().split(/\\s+/);
  const found = rows.filter(one => words.every(word => one.words.includes(word)));
  // A code that was typed in full comes first.
  const isTyped = one => one.text[0].toLowerCase() === search.value.trim().toLowerCase();
  const first = [...found.filter(isTyped), ...found.filter(one => !isTyped(one))].slice(0, most);
  first.forEach(one => one.row.hidden = false);
  body.replaceChildren(...first.map(one => one.row));
  shown.textContent = `${first.length} of ${found.length.toLocaleString("en")} classes.`;
}
table.querySelectorAll("th").forEach((heading, column) => heading.onclick = () => {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach(other => other.ariaSort = null);
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const isBlank = one => one.text[column] === "\\u2013";
  rows.sort((a, b) => isBlank(a) - isBlank(b) || sign * order(a.text[column], b.text[column]));
  show();
});
search.oninput = show;
show();
"""


def class_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """The first two cells are a code and a name, which are searched. `SCRIPT` makes it work."""
    names = "".join(f"<th><button>{escape(name)}</button></th>" for name in header)
    lines = [
        f"<tr{' hidden' * (at >= _N_SHOWN)}>"
        + "".join(f"<td><bdi>{escape(cell)}</bdi>" for cell in cells[:2])
        + "".join(f"<td>{escape(str(cell))}" for cell in cells[2:])
        for at, cells in enumerate(rows)
    ]
    return (
        '<input id="search" type="search" dir="auto" aria-label="Find a class" '
        'placeholder="Find a class by its code or name">'
        f'<p id="shown">{min(len(lines), _N_SHOWN)} of {len(lines):,} classes.</p>'
        f'<div class="table classes"><table id="classes" data-most="{_N_SHOWN}"><thead><tr>{names}'
        f"</tr></thead><tbody>{''.join(lines)}</tbody></table></div>"
    )
