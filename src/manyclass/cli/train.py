from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..classifiers import catalogue
from . import options
from .printing import beside, tell

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset


def train(
    data: Annotated[list[Path], Argument(metavar="DATA...", help=options.DATA_HELP)],
    output: options.Output,
    label: options.Label = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    text: options.Text = None,
    multi_label: options.MultiLabel = None,
    encoding: options.Encoding = None,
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
    """Train a classifier on labelled rows, texts or images, compress it and save it."""
    from ..classifiers.score_decomposition import ScoreDecompositionClassifier
    from ..heads.promise import Request
    from ..runtime.labels import are_sets
    from ..text.defaults import rounded
    from .encoding import encoded, fit_encoder
    from .models import Predictor, labelled_rows, read_to_learn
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
    options.check_output(output, *data)
    dataset = read_to_learn(data, label, features, ignore, text, encoding, multi_label)
    dataset = labelled_rows(dataset.first_part("train"))  # val and test are left for evaluate
    fitted = fit_encoder(dataset, encoder, seed, jobs)
    dataset = encoded(dataset, fitted, jobs)

    y, shared = dataset.require_labels(), dict[str, Any](random_state=seed, n_jobs=jobs)
    model = _estimator(method, dataset, cost).set_params(**shared)
    # A pruned head is fast as it is, and a screen is certified against one label a row.
    is_final = are_sets(y) or (getattr(model, "prune", None) and request == Request())
    if is_final and request != Request():
        raise ValueError("With several labels a row, train first, and then run compress.")
    if compresses := linear and not is_final:
        inner = model.estimator if isinstance(model, ScoreDecompositionClassifier) else model
        model = ScoreDecompositionClassifier(inner, **vars(request), **shared)
    with on_cluster(scheduler, dataset.X) as X:
        model.fit(X, y, **({"groups": dataset.groups} if compresses else {}))
    kept = rounded(catalogue.bare(model)) if method == "decomposition" else catalogue.bare(model)
    with beside(output):
        Predictor(kept, fitted, dataset.schema).save(output, drop_head)
        print(model.report_ if compresses else _describe(model), end="\n" * linear)
    tell(f"Saved {len(model.classes_):,} classes to {output}.")


def _estimator(method: str, dataset: "Dataset", cost: float | None) -> Any:
    from ..runtime.labels import are_sets
    from ..runtime.rows import is_sparse
    from ..text.defaults import default_estimator

    X, y, is_text = dataset.X, dataset.require_labels(), dataset.schema.text is not None
    if are_sets(y) and not method.startswith(("decomposition", "ova")):
        raise ValueError(f"{method} learns one label a row: only one-vs-all learns several.")
    if method != "decomposition" or not (are_sets(y) or (is_text and is_sparse(X))):
        return catalogue.make(method, X, cost)
    return default_estimator(X, y, cost if is_text or cost is not None else catalogue.usual_cost(X))


def _describe(model: Any) -> str:
    if not getattr(model, "prune", None):
        return "Plan           plain scoring of every class" * hasattr(model, "head_")
    weights = model.head_.weights
    share = weights.nnz / (weights.shape[0] * weights.shape[1])
    return f"Plan           exact scoring of {weights.nnz:,} weights: pruning kept {share:.2%}"
