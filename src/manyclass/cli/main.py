"""The commands' table, and the one place where errors become messages."""

import sys
import warnings
from io import TextIOWrapper
from typing import Annotated

import typer

from .. import __version__
from .compare import compare
from .compress import compress
from .demo import demo
from .evaluate import evaluate
from .export import export
from .inspect import inspect
from .predict import predict
from .printing import tell, telling_notes
from .serve import serve
from .train import train

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, train, compress, predict, evaluate, compare, export, inspect, serve):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"manyclass {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fast classification with very many classes, at a stated agreement with exact scoring."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # labels are written as they are read
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    words = sys.argv[1:] if arguments is None else arguments
    with warnings.catch_warnings(), telling_notes():
        warnings.showwarning = lambda message, *_: tell(f"Warning: {message}")
        try:
            app(_one_column_an_option(words), prog_name="manyclass")
        except (ImportError, MemoryError, OSError, ValueError) as error:
            sys.exit(f"Error: {_one_line(error)}")


def _one_column_an_option(words: list[str]) -> list[str]:
    """After DATA, `--features a b` stands for `--features a --features b`."""
    if len(words) < 2 or (words[1].startswith("-") and words[1] != "-"):
        return words
    spelt, option = list[str](), None
    for word in words:
        if word.startswith("-"):
            option = word if word in ("--features", "--id", "--ignore", "--text") else None
        spelt += [option, word] if option and option not in (word, spelt[-1]) else [word]
    return spelt


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError) and "memory" not in str(error):  # NumPy's or Python's own
        return f"This job needs more memory than is available. {error}".strip()
    return " ".join(str(error).split()) or type(error).__name__
