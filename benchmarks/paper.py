"""The paper's tables as means over three random splits, and its figures for the first.

It is what `manyclass compare --paper` runs. Each split's findings are kept in the cache.
"""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from manyclass.datasets.dataset import Dataset
from manyclass.evaluation.paper import Experiments
from manyclass.evaluation.plots import paper_figures
from manyclass.vision import SiftLlcEncoder

from . import pictures
from .clock import print_header, print_row

SEEDS = (0, 1, 2)
# On SIFT-LLC these are slow, and too far behind for another split to matter.
FIRST_SPLIT_ONLY = ("tree-embedding", "code-dense", "code-sparse")
FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def run(store, names):
    for name in names or ("backbone", "caltech", "omniglot"):
        splits = [tables_of(store, name, seed) for seed in SEEDS]
        columns = [[list(split.values())[at] for split in splits] for at in range(3)]
        print_header(name, *(title.partition(":")[0] for title in splits[0]))
        for method in (result["method"] for result in columns[0][0]):
            cells = (
                [r for table in own for r in table if r["method"] == method] for own in columns
            )
            print_row(method, *map(summary, cells))


def summary(results):
    """Mean per-class accuracy and half its range; dot products; multiply-adds; the first's time."""
    accuracy, dots, adds, seconds = np.array(
        [
            [r["mean_class_accuracy"], r["dot_products"], r["multiply_adds"], r["seconds_a_row"]]
            for r in results
        ]
    ).T
    cost = f"{dots.mean():.0f}, {adds.mean() / 1000:,.0f}k, {seconds[0] * 1e6:.1f} µs"
    return f"{accuracy.mean() * 100:.1f} ± {np.ptp(accuracy) * 50:.1f} ({cost})"


def tables_of(store, name, seed, n_jobs=-1):
    if not (path := store.cache / f"paper-{name}-{seed}.json").exists():
        announce = partial(print, name, seed, file=sys.stderr)
        experiments = Experiments(
            parts_of(store, name, seed), announce, random_state=seed, n_jobs=n_jobs
        )
        if seed == SEEDS[0]:
            paper_figures(findings := experiments.run()).savefig(
                FIGURES / f"paper-{name}.png", dpi=100
            )
            found = asdict(findings)
        else:
            tables = experiments.tables(() if name == "backbone" else FIRST_SPLIT_ONLY)
            found = {"tables": {title: list(map(asdict, tables[title])) for title in tables}}
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())["tables"]


def parts_of(store, name, seed):
    """Half of each class trains, a quarter validates and a quarter tests."""
    if name == "backbone":  # which learns nothing from the photos
        arrays = store.arrays("caltech_backbone")
        X, y = np.vstack([arrays["X_train"], arrays["test"]]), [arrays["y_train"], arrays["y_test"]]
    else:
        images, y = zip(*getattr(pictures, name)(store.data), strict=True)
        X = np.fromiter((image for part in images for image in part), object)
    parts = Dataset(X, np.concatenate(y)).divide([0.5, 0.25, 0.25], np.random.default_rng(seed))
    if name == "backbone":
        return parts
    encoder = SiftLlcEncoder(random_state=seed, n_jobs=-1).fit(parts[0].X)
    return [Dataset(encoder.transform(part.X), part.y) for part in parts]
