from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..classifiers import catalogue
from . import options
from .printing import beside, tell

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset


def train(
    data: options.Data,
    output: options.Output,
    label: options.Label = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help=f"One of: {', '.join(catalogue.METHODS)}. Those up to ova-squared are compressed.",
        ),
    ] = "decomposition",
    cost: options.Cost = None,
    encoder: options.Encoder = None,
    agreement: options.Agreement = None,
    agreement_at: options.AgreementAt = 1,
    rank: options.Rank = None,
    shortlist: options.Shortlist = None,
    screen: options.Screen = None,
    max_accuracy_loss: options.MaxAccuracyLoss = None,
    batch_size: options.BatchSize = None,
    precision: options.Precision = None,
    drop_head: options.DropHead = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a classifier on labelled rows or images, compress it and save it."""
    from ..classifiers.score_decomposition import ScoreDecompositionClassifier
    from ..tuning.request import Request
    from .encoding import encoded, fit_encoder
    from .models import Predictor, read_to_learn
    from .scheduler import on_cluster

    method = catalogue.method_named(method)
    request = Request(
        agreement, agreement_at, rank, shortlist, screen, max_accuracy_loss, batch_size, precision
    )
    linear = not method.startswith(("ovo", "tree", "code", "attributes"))
    if not linear and request != Request():
        raise ValueError(
            f"{method} is not compressed, so it takes no promise, and no option for a plan."
        )
    options.check_drop_head(drop_head, shortlist)
    options.check_output(output, data)
    dataset = _training_rows(read_to_learn(data, label, features, ignore))
    fitted = fit_encoder(dataset, encoder, seed, jobs)
    dataset = encoded(dataset, fitted, jobs)

    shared: dict[str, Any] = {"random_state": seed, "n_jobs": jobs}
    model = catalogue.make(method, dataset.X, cost, **shared)
    if linear:
        inner = model.estimator if method == "decomposition" else model
        model = ScoreDecompositionClassifier(inner, **vars(request), **shared)
    with on_cluster(scheduler, dataset.X) as X:
        model.fit(X, dataset.require_labels(), **({"groups": dataset.groups} if linear else {}))
    with beside(output):
        Predictor(catalogue.bare(model), fitted, dataset.schema).save(output, drop_head)
        if linear:
            print(model.report_)
    tell(f"Saved {len(model.classes_):,} classes to {output}.")


def _training_rows(dataset: "Dataset") -> "Dataset":
    """A folder's val and test parts are left for evaluate."""
    rows = dataset.first_part("train")
    if n_loose := len(rows) - len(labelled := rows.labelled()):
        tell(f"Warning: files outside every class's folder are left out: {n_loose:,}.")
    return labelled
