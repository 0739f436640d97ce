"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DATA_HELP = "An .npz file with arrays X and y, or an .npy file of rows."

Data = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP)]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
Agreement = Annotated[
    float | None,
    Option(help="The share of answers that must equal the exact ones: 0.99 unless given."),
]
AgreementAt = Annotated[int, Option(help="Answers agree when their sets of this many labels do.")]
Rank = Annotated[int | None, Option(help="Fix the number of pseudo-classifiers.")]
Shortlist = Annotated[int | None, Option(help="Fix the number of classes verified.")]
Seed = Annotated[int, Option(help="The same data and seed give the same model.")]
Jobs = Annotated[int, Option(help="Threads; -1 is all cores.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def check_output(output: Path, *inputs: Path | None) -> None:
    """Refuse now what would fail, or destroy an input, after the work is done."""
    if output.is_dir():
        raise ValueError(f"{output} is a folder: name the file to write.")
    if not output.parent.is_dir():
        raise ValueError(f"The folder {output.parent} does not exist.")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is an input: write to another file.")
