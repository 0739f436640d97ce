from typing import Annotated, Literal

from typer import Option

from . import options
from .printing import tell

Method = Literal["auto", "lda", "squared"]


def train(
    data: options.Data,
    output: options.Output,
    method: Annotated[Method, Option(help="How to train.")] = "auto",
    agreement: options.Agreement = None,
    agreement_at: options.AgreementAt = 1,
    rank: options.Rank = None,
    shortlist: options.Shortlist = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a classifier on labelled rows, compress it and save it."""
    from ..classifiers.score_decomposition import ScoreDecompositionClassifier
    from ..persistence.file import save
    from ..readers.data import read_data
    from .scheduler import on_cluster

    options.check_output(output, data)
    dataset = read_data(data)
    model = ScoreDecompositionClassifier(
        None, agreement, agreement_at, rank, shortlist, random_state=seed, n_jobs=jobs
    )
    with on_cluster(scheduler, dataset.X) as X:
        model.fit(X, dataset.require_labels())
    save(model.compressed_, output)  # a bare head loads without scikit-learn, a second sooner
    print(model.report_)
    tell(f"Saved {len(model.classes_):,} classes to {output}.")
