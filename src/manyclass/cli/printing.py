"""Results go to standard output, and everything else to standard error."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import (
    AbstractContextManager,
    contextmanager,
    nullcontext,
    redirect_stdout,
    suppress,
)
from pathlib import Path
from typing import Any

from ..runtime.notes import logger


def tell(message: str) -> None:
    print(message, file=sys.stderr)


class _Teller(logging.Handler):
    """Prints the library's notes."""

    def emit(self, record: logging.LogRecord) -> None:
        tell("Warning: " * (record.levelno >= logging.WARNING) + record.getMessage())


@contextmanager
def telling_notes() -> Iterator[None]:
    level, propagates = logger.level, logger.propagate
    logger.addHandler(teller := _Teller())
    logger.setLevel(logging.INFO)
    logger.propagate = False  # or a library that has set up the root logger would print them again
    try:
        yield
    finally:
        logger.removeHandler(teller)
        logger.setLevel(level)
        logger.propagate = propagates


def beside(output: Path) -> AbstractContextManager[Any]:
    """Where standard output is the file that is being written, results go to standard error."""
    with suppress(OSError):
        if os.path.samestat(output.stat(), os.fstat(1)) and not output.is_char_device():
            return redirect_stdout(sys.stderr)
    return nullcontext()


def print_report(report: Any, as_json: bool) -> None:
    print(json.dumps(report.to_dict(), indent=2) if as_json else report)


def print_figures(figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    shown = {name: value for name, value in figures.items() if value is not None}
    width = max(15, max(map(len, shown)) + 2)
    for name, value in shown.items():
        print(f"{name.replace('_', ' ').capitalize():<{width}}{_as_text(name, value)}")


def _as_text(name: str, value: Any) -> str:
    if name.endswith(("accuracy", "agreement", "precision", "recall", "f1", "coverage")):
        return f"{value:.2%}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name.endswith("_interval"):
        return "{:.2%} to {:.2%}, with 95% confidence".format(*value)
    if name.endswith("calibration_error"):
        return f"{value:.3f}"
    if name == "precision_at":
        return ", ".join(f"{k}: {share:.2%}" for k, share in value.items())
    if name == "drift":
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def print_table(title: str, rows: list[list[str]], notes: list[str]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(title)
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    print(*notes, "", sep="\n")
