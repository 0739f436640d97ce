"""Arguments and options that several commands share."""

from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

DATA_HELP = (
    "CSV, JSON, xlsx, Parquet, fastText or LIBSVM text, lines, images, .npz (arrays X and y) or "
    ".npy; - is standard input."
)


def _text_encoding(name: str | None) -> str | None:
    try:
        TextIOWrapper(BytesIO(), name or "utf-8")
    except LookupError as error:
        raise BadParameter(f"{name} is not the name of a text encoding.") from error
    return name


Data = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP)]
Encoding = Annotated[
    str | None,
    Option(
        metavar="NAME",
        callback=_text_encoding,
        help="Of text files with no byte-order mark, such as cp1252. By default, UTF-8.",
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
Label = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="A table's label column: its name, or without a header its number."
    ),
]
Features = Annotated[
    list[str] | None, Option(metavar="COLUMNS", help="Learn from these of a table's columns alone.")
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Leave these columns out.")]
Text = Annotated[
    list[str] | None, Option(metavar="COLUMNS", help="Read these of a table's columns as text.")
]
MultiLabel = Annotated[
    str | None,
    Option(metavar="SEPARATOR", help="A row may have several labels, with this between."),
]
LabelsAsTyped = Annotated[
    bool,
    Option(
        "--labels-as-typed",
        help="Each label is a class as it stands, though it looks like a date or another code.",
    ),
]
ENCODER_HELP = (
    "sift-llc (the default) or backbone for images, ngrams (the default) or embedding for text, or "
    "a model's hub id or folder."
)
Encoder = Annotated[str | None, Option(metavar="NAME", help=ENCODER_HELP)]
Cost = Annotated[
    float | None,
    Option(
        "--C", "-C", help="The losses' weight against the penalty; by default set from the rows."
    ),
]
Agreement = Annotated[
    float | None,
    Option(help="The share of answers that must equal the exact ones: 0.99 unless given."),
]
AgreementAt = Annotated[int, Option(help="Answers agree when their sets of this many labels do.")]
Proved = Annotated[
    bool | None,
    Option(
        help="By default the agreement is proved for any rows. --no-proved measures it on yours, "
        "for a plan that may be faster.",
        show_default=False,
    ),
]
Rank = Annotated[int | None, Option(help="Fix the number of pseudo-classifiers.")]
Shortlist = Annotated[int | None, Option(help="Fix the number of classes verified.")]
Screen = Annotated[
    str | None,
    Option(metavar="KIND", help="scores (the paper's) or ranking. By default the tuner chooses."),
]
MaxAccuracyLoss = Annotated[
    float | None,
    Option(help="Promise accuracy in place of agreement: 0.01 is one point. It needs labels."),
]
BatchSize = Annotated[
    int | None,
    Option(help="The rows a call to be fastest for. By default, one row and many alike."),
]
Precision = Annotated[
    str | None,
    Option(metavar="TYPE", help="int8 keeps only weights that take 0.3 of the bytes."),
]
DropHead = Annotated[
    bool, Option("--drop-head", help="With --shortlist 0: leave the exact weights out of the file.")
]
Seed = Annotated[int, Option(help="The same data and seed give the same model.")]
Jobs = Annotated[int, Option(help="Threads; -1 is all cores.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def check_drop_head(drop_head: bool, shortlist: int | None) -> None:
    if drop_head and shortlist != 0:
        raise ValueError("--drop-head needs --shortlist 0, since verification reads the head.")


def check_output(output: Path, *inputs: Path | None) -> None:
    """Refuse now what would fail, or destroy an input, after the work is done."""
    from ..datasets.data import file_and_sheet

    files = [file_and_sheet(path)[0] for path in inputs if path]
    if output.is_dir():
        raise ValueError(f"{output} is a folder: name the file to write.")
    if not output.parent.is_dir():
        raise ValueError(f"The folder {output.parent} does not exist.")
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise ValueError(f"{output} is an input: write to another file.")
