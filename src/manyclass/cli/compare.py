import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..classifiers.catalogue import METHODS, VERIFIED, method_named
from . import options
from .printing import print_table, tell

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset


def compare(
    data: options.Data,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="PAGE", help="The HTML report. JSON goes beside it."),
    ],
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            "--methods",
            metavar="NAMES",
            help=f"With commas between; by default all: {', '.join(METHODS)}.",
        ),
    ] = None,
    budget: Annotated[
        int | None,
        Option(min=VERIFIED + 1, help="Set the methods to about this many dot products a row."),
    ] = None,
    paper: Annotated[
        bool, Option("--paper", help="Run the score decomposition paper's evaluation instead.")
    ] = False,
    label: options.Label = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    text: options.Text = None,
    labels_as_typed: options.LabelsAsTyped = False,
    encoding: options.Encoding = None,
    encoder: options.Encoder = None,
    cost: options.Cost = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Train several methods on one split, and report their accuracy, speed and size."""
    from ..evaluation import comparison, plots
    from ..evaluation.page import page
    from ..evaluation.paper import Experiments
    from ..model.files import labelled_rows, read_to_learn
    from ..runtime.files import replacing
    from ..runtime.labels import are_sets

    if paper and (methods or budget):
        raise ValueError("--paper sets its own methods and budgets.")
    chosen = [method_named(name) for names in methods or METHODS for name in names.split(",")]
    if (beside := output.with_suffix(".json")) == output:
        raise ValueError("-o names the HTML page, and the JSON goes beside it.")
    for path in (output, beside):
        options.check_output(path, data)
    columns = label, features, ignore, text
    dataset = labelled_rows(read_to_learn([data], *columns, encoding, as_typed=labels_as_typed))
    if are_sets(dataset.y):
        raise ValueError("The methods that are compared learn one label a row, and not several.")
    parts = _parts(dataset, encoder, paper, seed, jobs)
    parameters: dict[str, Any] = {"C": cost, "random_state": seed, "n_jobs": jobs}
    figures = _describe(parts)

    if paper:
        findings = Experiments(parts, lambda name: tell(f"{name}..."), **parameters).run()
        tables, figure = findings.tables, plots.paper_figures(findings)
        figures |= asdict(findings)
    else:
        results = []
        for result in comparison.compare(parts[0], parts[1], chosen, budget, **parameters):
            results.append(result)
            tell(f"[{len(results)}/{len(chosen)}] {result.method}")
        tables = {f"At about {budget} dot products a row" if budget else "Methods": results}
        figure = plots.accuracy_against_speed(results)
        figures |= {"budget": budget, "methods": list(map(asdict, results))}

    rows = ", ".join(f"{n_rows:,} to {use}" for use, n_rows in figures["rows"].items())
    summary = f"{figures['classes']:,} classes of {figures['features']:,} features. Rows: {rows}."
    html = page(f"Multi-class methods on {data.resolve().name}", summary, figure, tables)
    for path, content in ((output, html), (beside, json.dumps(figures, indent=2))):
        with replacing(path) as file:
            file.write(content.encode(errors="replace"))
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        for title, results in tables.items():
            print_table(title, comparison.as_table(results), comparison.notes(results))
    tell(f"Wrote {output} and {beside}.")


def _parts(
    dataset: "Dataset", encoder: str | None, paper: bool, seed: int, jobs: int
) -> list["Dataset"]:
    """Return rows to train, (for the paper) to validate, and to test. A folder's own split wins."""
    import numpy as np

    from ..model.encoding import encoded, fit_encoder
    from ..runtime.rows import require_finite

    train, rng = dataset.first_part("train"), np.random.default_rng(seed)
    if not (held_out := list(filter(None, map(dataset.part, ("val", "test"))))) or train is dataset:
        parts = train.divide([0.5, 0.25, 0.25] if paper else [0.75, 0.25], rng)
    elif paper and len(held_out) == 1:
        parts = [*train.divide([2 / 3, 1 / 3], rng), *held_out]
    else:
        parts = [train, *held_out[0 if paper else -1 :]]
    if not all(parts):
        raise ValueError("The classes have too few rows to hold any out.")
    fitted = fit_encoder(parts[0], encoder, seed, jobs)
    parts = [encoded(part, fitted, jobs) for part in parts]
    for part in parts:
        require_finite(part.X)
    return parts


def _describe(parts: list["Dataset"]) -> dict[str, Any]:
    uses = ("train", "validate", "test") if len(parts) == 3 else ("train", "test")
    return {
        "classes": len(set(parts[0].require_labels().tolist())),
        "features": parts[0].X.shape[1],
        "rows": dict(zip(uses, map(len, parts), strict=True)),
    }
