from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from . import options
from .printing import beside, print_report, tell

if TYPE_CHECKING:
    from ..model.model import Model


def compress(
    head: Annotated[
        str,
        Argument(
            metavar="HEAD",
            help="A manyclass or LIBLINEAR model, a checkpoint, a hub id, .onnx, .gguf or .npz.",
        ),
    ],
    output: options.Output,
    calibrate: Annotated[
        Path | None,
        Option(metavar="DATA", help="Rows like those to come. Agreement needs no labels."),
    ] = None,
    tensor: Annotated[
        str | None, Option(metavar="NAME", help="Which of a checkpoint's tensors is the head.")
    ] = None,
    label: options.Label = None,
    labels_as_typed: options.LabelsAsTyped = False,
    encoding: options.Encoding = None,
    agreement: options.Agreement = None,
    agreement_at: options.AgreementAt = 1,
    proved: options.Proved = None,
    rank: options.Rank = None,
    shortlist: options.Shortlist = None,
    screen: options.Screen = None,
    max_accuracy_loss: options.MaxAccuracyLoss = None,
    batch_size: options.BatchSize = None,
    precision: options.Precision = None,
    drop_head: options.DropHead = False,
    screen_only: Annotated[
        bool,
        Option("--screen-only", help="For a C program that has the weights: leave them out."),
    ] = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Speed up a classifier that you already have."""
    from ..datasets.dataset import Schema
    from ..heads.promise import Request
    from ..model.files import encoded_for, labelled_rows, model_labels, read_for
    from ..runtime.cluster import on_cluster
    from ..tuning import for_host
    from ..tuning.compress import compress

    options.check_drop_head(drop_head, shortlist)
    options.check_output(output, Path(head), calibrate)
    (whole, scale), dataset, y = _read_head(head, tensor), None, None
    if screen_only and (drop_head or whole.encoder):
        raise ValueError("--screen-only takes a head of features alone, and no --drop-head.")
    needs_labels = max_accuracy_loss is not None
    if calibrate is not None:
        uses_labels = needs_labels or screen == "ranking"
        dataset = read_for(
            whole, calibrate, encoding, label, as_typed=labels_as_typed, uses_labels=uses_labels
        ).first_part("val")
        if needs_labels or (screen == "ranking" and dataset.y is not None):
            dataset = labelled_rows(dataset)
        dataset = encoded_for(whole, dataset, jobs)
        if dataset.y is not None and uses_labels:
            y = model_labels(whole, dataset)
        if whole.schema == Schema():
            whole = replace(whole, schema=dataset.schema)
    plan = rank, shortlist, screen, max_accuracy_loss, batch_size, precision, proved
    request = Request(agreement, agreement_at, *plan)
    groups = dataset and dataset.groups
    with on_cluster(scheduler, dataset and dataset.X) as X:
        if screen_only:
            fast = for_host.screen_only(whole.classifier, scale, request, X, y, groups, seed, jobs)
        else:
            fast = compress(
                whole.classifier,
                X,
                y=y,
                groups=groups,
                random_state=seed,
                n_jobs=jobs,
                **vars(request),
            )
    with beside(output):
        replace(whole, classifier=fast).save(output, drop_head=drop_head)
        print_report(fast.report, as_json)
    tell(f"Saved {fast.n_classes:,} classes to {output}.")


def _read_head(source: str, tensor: str | None) -> tuple["Model", float]:
    """Also return its logit scale. One of our own models keeps its encoder and its columns."""
    from ..datasets.dataset import Schema
    from ..format.errors import ForeignFileError
    from ..format.foreign.heads import load_head, read_scaled
    from ..format.foreign.liblinear import is_liblinear
    from ..model.files import read_verified
    from ..model.model import Model

    path = Path(source)
    if path.is_file() and path.suffix.lower() not in (".onnx", ".gguf"):
        if is_liblinear(path):
            return Model(load_head(path), schema=Schema(first_index=1)), 1.0
        with suppress(ForeignFileError):
            ours = Model.in_file(read_verified(path))
            if ours.acceptance:
                tell("Warning: the promise on precision was for the old plan, and is left out.")
            return replace(ours, classifier=load_head(ours.classifier), acceptance=None), 1.0
    head, scale = read_scaled(source, tensor)
    return Model(load_head(head)), scale
