import json
import re
from pathlib import Path

import numpy as np
import pytest
from problems import blobs

import manyclass as mc
from manyclass.datasets.dataset import Dataset


@pytest.fixture(autouse=True)
def _data(run):
    X, y = blobs(40, 48, 16, spread=1.0)
    np.savez("<b>.npz", X=X.astype(np.float32), y=y)


def test_the_report_is_one_page_and_the_json_has_its_figures(run):
    done = run("compare <b>.npz -o report.html --method lda,tree-spectral --method code-dense")
    page, figures = (
        Path("report.html").read_text("utf-8"),
        json.loads(Path("report.json").read_text()),
    )
    assert figures["rows"] == {"train": 480, "test": 160}
    assert [result["method"] for result in figures["methods"]] == [
        "lda",
        "tree-spectral",
        "code-dense",
    ]
    for result in figures["methods"]:
        assert 0.5 < result["accuracy"] <= result["top5_accuracy"]
        assert result["s_te"] == pytest.approx(40 / result["dot_products"])
        assert f"{result['accuracy']:.1%}" in page and f"{result['accuracy']:.1%}" in done.out
    assert "<b>" not in page
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="(.*?)"', page))


def test_a_method_that_cannot_run_is_listed_with_the_reason(run):
    done = run("compare <b>.npz -o report.html --method code-dense,decomposition --budget 8")
    assert "code-dense did not run: 40 classes need 6 bits, not 3." in done.out
    assert "need 6 bits" in Path("report.html").read_text("utf-8")
    assert json.loads(Path("report.json").read_text())["methods"][1]["dot_products"] == 8


def test_the_papers_tables_are_at_each_trees_budget(run):
    figures = json.loads(run("compare <b>.npz -o report.html --paper --json").out)
    assert figures["rows"] == {"train": 320, "validate": 160, "test": 160}
    assert [title[:7] for title in figures["tables"]] == ["T(7, 2)", "T(4, 3)", "T(3, 4)"]
    table = {result["method"]: result for result in next(iter(figures["tables"].values()))}
    budget = round(table["tree-spectral"]["dot_products"])
    ours = [f"decomposition, {s}, {size}" for s in ("scores", "ranking") for size in ("L", "L + 5")]
    for method in (*ours, "code-dense + 5", "attributes"):
        assert table[method]["dot_products"] == budget
    assert table[ours[1]]["accuracy"] > table[ours[0]]["accuracy"]
    assert len(figures["by_rank"]) == 6 and len(figures["seconds_by_batch"]) == 5


@pytest.mark.parametrize("method", ["softmax", "ovo-dag", "tree-relaxed"])
def test_train_takes_a_method(run, method):
    assert run(f"train <b>.npz -o model --method {method}").code == 0
    assert isinstance(mc.load("model"), mc.CompressedHead) == (method == "softmax")
    assert json.loads(run("evaluate model <b>.npz --json").out)["accuracy"] > 0.9


def test_a_split_keeps_its_shares_and_trains_on_every_class():
    y = np.concatenate([np.arange(50), np.arange(50, 450).repeat(6)])
    parts = Dataset(np.arange(len(y))[:, None], y).divide(
        [0.5, 0.25, 0.25], np.random.default_rng(0)
    )
    assert len(np.unique(parts[0].y)) == 450
    assert sorted(np.concatenate([part.X[:, 0] for part in parts])) == list(range(len(y)))
    assert list(map(len, parts)) == pytest.approx([1250, 600, 600], rel=0.05)
