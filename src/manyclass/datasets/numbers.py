"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

import numpy as np

from .cells import UNCOMPUTED, is_error
from .text import quoted

LARGEST = float(np.finfo(np.float32).max)
_PLAIN_SIGNS = str.maketrans("−\u00a0\u202f\u2019", "-  '")
_TRUTHS = {"true": 1.0, "false": 0.0}
_NO_VALUE = ("", "na", "n/a", "nan", "null", "#n/a", "?", "-", UNCOMPUTED)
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


def is_numeric(cells: Iterable[str]) -> bool:
    filled = [cell for cell in cells if cell.strip().lower() not in _NO_VALUE]
    filled = [cell for cell in filled if not is_error(cell)]
    return 2 * sum(all(map(is_number, items(cell)[:5])) for cell in filled) >= len(filled)


def items(cell: str) -> list[str]:
    """A cell may hold a list of numbers, such as an embedding."""
    is_list = cell.startswith("[") and cell.endswith("]")
    return (is_list and re.findall(r'[^\s,"]+', cell[1:-1])) or [cell]


def finite_number(cell: str, mark: str | None) -> float:
    """With no `mark`, the cell must show its own."""
    if mark is None and "," in cell and is_number(cell) and not (mark := decimal_mark([cell])):
        raise ValueError(
            f"the comma in {quoted(cell)} may mark decimals or thousands. Save the file with "
            "decimal points and no thousands separators"
        )
    if (value := parse(cell, mark or ".")) is None and is_number(cell):
        raise ValueError(f"{quoted(cell)} has another decimal mark than the other cells")
    if value is None or abs(value) > LARGEST:
        raise ValueError(
            f"{quoted(cell)} is not a finite number" if cell.strip() else "the cell is empty"
        )
    return value


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most of the telling cells have, or None if no cell tells."""
    votes = 0
    for cell in cells:
        votes += (parse(cell, ".") is None) - (parse(cell, ",") is None)
    return None if not votes else "," if votes > 0 else "."
