"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

_PLAIN_SIGNS = str.maketrans("−\u00a0\u202f\u2019", "-  '")
_TRUTHS = {"true": 1.0, "false": 0.0}
_STYLES = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def parse(cell: str, mark: str) -> float | None:
    """Return the number, reading `mark` as the decimal mark, or None if the cell is not one."""
    cell = cell.translate(_PLAIN_SIGNS).strip().lower()
    if not _STYLES[mark].fullmatch(cell):
        return _TRUTHS.get(cell)
    return float(re.sub(rf"[^\d{mark}e+-]", "", cell).replace(",", "."))


def is_number(cell: str) -> bool:
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most of the telling cells have, or None if no cell tells."""
    votes = 0
    for cell in cells:
        votes += (parse(cell, ".") is None) - (parse(cell, ",") is None)
    return None if not votes else "," if votes > 0 else "."
