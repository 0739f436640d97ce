from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .printing import print_figures, tell


def compress(
    head: Annotated[
        str, Argument(metavar="HEAD", help="A model file, or an .npz file of weights.")
    ],
    output: options.Output,
    calibrate: Annotated[
        Path | None,
        Option(metavar="DATA", help="Rows like those to come. They need no labels."),
    ] = None,
    agreement: options.Agreement = None,
    agreement_at: options.AgreementAt = 1,
    rank: options.Rank = None,
    shortlist: options.Shortlist = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Speed up a classifier that you already have."""
    from ..decomposition.compress import compress
    from ..persistence.file import save
    from ..readers.data import read_data
    from ..readers.heads import load_head
    from .scheduler import on_cluster

    options.check_output(output, Path(head), calibrate)
    exact = load_head(head)
    dataset = calibrate and read_data(calibrate)
    with on_cluster(scheduler, dataset and dataset.X) as X:
        fast = compress(
            exact,
            X,
            agreement=agreement,
            agreement_at=agreement_at,
            rank=rank,
            shortlist=shortlist,
            groups=dataset and dataset.groups,
            random_state=seed,
            n_jobs=jobs,
        )
    save(fast, output)
    if as_json:
        print_figures(fast.report.to_dict(), as_json)
    else:
        print(fast.report)
    tell(f"Saved {fast.n_classes:,} classes to {output}.")
