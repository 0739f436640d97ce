from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from ..classifiers import catalogue
from . import options
from .printing import beside, tell


def train(
    output: options.Output,
    data: Annotated[list[Path] | None, Argument(metavar="DATA...", help=options.DATA_HELP)] = None,
    label: options.Label = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    text: options.Text = None,
    multi_label: options.MultiLabel = None,
    labels_as_typed: options.LabelsAsTyped = False,
    encoding: options.Encoding = None,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help=f"One of: {', '.join(catalogue.METHODS)}. Those up to ova-squared are compressed.",
        ),
    ] = "decomposition",
    cost: options.Cost = None,
    encoder: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"{options.ENCODER_HELP} Text may have several."),
    ] = None,
    codes: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A list of codes and names, and perhaps descriptions and parents."
        ),
    ] = None,
    code_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The list's column of codes, if it is unclear.")
    ] = None,
    name_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The list's column of names.")
    ] = None,
    parent_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The list's column of parents' codes.")
    ] = None,
    min_precision: Annotated[
        float | None,
        Option(help="Certify that accepted answers are right this often, such as 0.95."),
    ] = None,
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
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a classifier on labelled rows, texts or images, compress it and save it."""
    from ..datasets.code_columns import CodeColumns
    from ..datasets.code_lists import read_code_list
    from ..heads.promise import Request
    from ..model.files import labelled_rows, read_to_learn
    from ..model.training import Job
    from ..runtime.caches import remembering

    if not (data or codes):
        raise BadParameter("Give DATA to learn from, or --codes, or both.")
    plan = rank, shortlist, screen, max_accuracy_loss, batch_size, precision, proved
    request = Request(agreement, agreement_at, *plan)
    options.check_drop_head(drop_head, shortlist)
    options.check_output(output, *data or (), codes)
    named = CodeColumns(code_column, name_column, parent_column)
    if named != CodeColumns() and not codes:
        raise BadParameter("--code-column, --name-column and --parent-column go with --codes.")
    listed = read_code_list(codes, encoding, named) if codes else None
    asked = catalogue.method_named(method), cost, encoder or [], listed, min_precision
    job, dataset = Job(*asked, request, seed, jobs, scheduler), None
    if data:
        columns, known = (label, features, ignore, text), listed.names if listed else ()
        dataset = read_to_learn(data, *columns, encoding, multi_label, labels_as_typed, known)
        dataset = labelled_rows(dataset.first_part("train"))  # val and test are left for evaluate
    with remembering():
        whole, report = job.trained(dataset)
    with beside(output):
        whole.save(output, drop_head=drop_head)
        print(*report, sep="\n", end="\n" * bool(report))
    tell(f"Saved {len(whole.classes):,} classes to {output}.")
