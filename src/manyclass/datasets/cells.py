"""What a spreadsheet's cell may hold besides the text that was typed."""

import re

UNCOMPUTED = "\ufdd0"  # stands for a formula with no stored value; no text has this character
# Errors are translated (#WERT!, #¡REF!, #N/D), but keep their form.
_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/ .]+[!?]|#\w/\w|#NV|#GETTING_DATA|#{7,}")


class Number(str):
    """A cell that is stored as a number, and so cannot have kept a code's zeros."""


class Date(str):
    """A cell that is stored as a date or a time."""


def number_cell(value: float) -> Number:
    """A workbook keeps every number as a float."""
    return Number(str(value).removesuffix(".0"))


def is_error(cell: str) -> bool:
    if cell.startswith("#"):
        return bool(_ERROR.fullmatch(cell)) and cell == cell.upper()
    return cell.startswith("Err:5") and len(cell) == 7 and cell[4:].isdecimal()  # LibreOffice's
