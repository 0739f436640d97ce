"""Python, `predict`, `--lines` and the server give one answer, also after saving again."""

import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawings import write_folder
from fastapi.testclient import TestClient
from problems import blobs
from texts import topics

import manyclass as mc
from manyclass.format.file import read
from manyclass.serve import application
from manyclass.vision import SiftLlcEncoder

OF_ROWS = [
    *("", "--rank 4 --shortlist 0 --drop-head", "--min-precision 0.8"),
    *(f"--method {name}" for name in ("ova", "ovo-vote", "tree-spectral", "code-dense")),
    *("--method ovo-dag --min-precision 0.8", "--label tags --multi-label ; --ignore label"),
]
OF_TEXT = [
    *("", "--method tree-spectral", "--codes codes.csv", "--codes codes.csv --min-precision 0.8"),
    "--label tags --multi-label ;",
]


def write_tables(kind):
    """Return the columns that a model is to read. Others stand beside them."""
    if kind == "rows":
        X, y = blobs(6, 5, 50, spread=1.2)
        read_columns = pd.DataFrame(X.round(3)).add_prefix("x")
    else:
        texts, y = topics(6, 300)
        y = np.unique(y, return_inverse=True)[1].ravel()
        read_columns = pd.DataFrame({"subject": texts, "text": "see the subject"})
    table = read_columns.assign(label=[f"0{c}10" for c in y], tags=[f"t{c};u{c % 2}" for c in y])
    table.to_csv("train.csv", index=False)
    table[:12].iloc[:, ::-1].to_csv("new.csv", index=False)
    lines = (f"0{c}10,Code {c},group {c % 2}" for c in range(6))
    Path("codes.csv").write_text("\n".join(["code,name,parent", *lines]))
    return table[:12].iloc[:, ::-1], read_columns[:12]


def sheet_of(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out), dtype={"label": str}, keep_default_na=False)


def assert_same(sheet, answers, values):
    assert sheet.label.tolist() == answers.labels.ravel().tolist()
    np.testing.assert_allclose(sheet.score, values.ravel(), 1e-4, 1e-6)
    assert ("name" in sheet, "accepted" in sheet) == (
        answers.names is not None,
        answers.accepted is not None,
    )
    if answers.names is not None:
        assert sheet.name.tolist() == answers.names.ravel().tolist()
    if answers.accepted is not None:
        assert sheet.accepted[::2].tolist() == answers.accepted.tolist()
    if answers.parents is not None:
        assert sheet.parent[::2].tolist() == [parent or "" for parent in answers.parents]


def copies_of(path):
    mc.save(mc.load(path), "saved")
    mc.save(pickle.loads(pickle.dumps(mc.load(path))), "pickled")
    mc.Model.load(path).save("whole")
    mc.save(pickle.loads(pickle.dumps(mc.Model.load(path))), "pickled-whole")
    return [path, "saved", "pickled", "whole", "pickled-whole"]


@pytest.mark.parametrize(
    ("kind", "options"), [*(("rows", o) for o in OF_ROWS), *(("texts", o) for o in OF_TEXT)]
)
def test_every_way_to_ask_gives_the_same_answers(kind, options, run):
    frame, columns = write_tables(kind)
    chosen = "--text subject text" if kind == "texts" else "--features x0 x1 x2 x3 x4"
    chosen = "" if "--ignore" in options else chosen
    assert run(f"train train.csv -o m --jobs 1 {options} {chosen}").code == 0
    expected = mc.Model.load("m").answer(frame, top=2)
    given = columns.values.tolist() if kind == "rows" else list(map(" ".join, columns.values))
    Path("lines").write_text(
        "\n".join(one if kind == "texts" else json.dumps(one) for one in given)
    )

    for path in copies_of("m"):
        assert read(Path(path)).inputs == read(Path("m")).inputs
        model = mc.Model.load(path)
        assert model.answer(frame, top=2).records() == expected.records()
        np.testing.assert_array_equal(mc.load(path).top_k(frame, 2)[0], expected.labels)
        for data in ("new.csv", "lines --lines"):
            assert_same(sheet_of(run(f"predict {path} {data} --top 2")), expected, expected.scores)
    if expected.probabilities is not None:
        sheet = sheet_of(run("predict m new.csv --top 2 --probabilities"))
        assert_same(sheet, expected, expected.probabilities)
        found = mc.load("m").top_k(frame, 2, True)[1]
        np.testing.assert_allclose(found, expected.probabilities, 1e-4, 1e-6)

    response = TestClient(application(model)).post("/predict", json={kind: given, "top": 2})
    for served, record in zip(response.json()["predictions"], expected.records(), strict=True):
        assert served.pop("parent", None) == record.pop("parents", None)
        for name in ("scores", "probabilities"):
            assert (served.pop(name) or []) == pytest.approx(record.pop(name, []), 1e-4, 1e-6)
        assert served == record


def test_a_model_of_images_takes_their_paths(run, monkeypatch, tmp_path):
    monkeypatch.setenv("MANYCLASS_CACHE", "cache")
    monkeypatch.setattr(SiftLlcEncoder.__init__, "__defaults__", (20, (1,)))
    write_folder(tmp_path / "pictures", "abc", range(4))
    assert run("train pictures -o m --jobs 1").code == 0
    sheet = sheet_of(run("predict m pictures --top 2"))
    for path in copies_of("m"):
        answers = mc.Model.load(path).answer(sheet.row[::2], top=2)
        assert_same(sheet, answers, answers.scores)
    with pytest.raises(ValueError, match="missing"):
        mc.Model.load("m").answer(["missing.png"])
    with pytest.raises(ValueError, match="takes images"):
        application(mc.Model.load("m"))


def test_names_follow_their_classes_and_a_new_fit_forgets_the_file(run):
    frame, columns = write_tables("rows")
    run("train train.csv -o m --ignore tags --codes codes.csv")
    before = mc.Model.load("m").answer(frame, 6)
    swap = {"0010": "0110", "0110": "0010"}
    after = mc.Model.of(mc.compress(mc.load("m").rename_classes(swap))).answer(frame, 6)
    assert after.labels[0].tolist() == [swap.get(code, code) for code in before.labels[0]]
    assert after.names.tolist() == before.names.tolist()

    run("train train.csv -o m --ignore tags --codes codes.csv --method ovo-vote")
    refitted = mc.load("m").fit(columns.values[:, :3], np.arange(12) % 2)
    assert mc.Model.of(refitted).answer(columns.values[:, :3]).names is None


def test_evaluate_takes_a_model_and_reads_labels_by_its_rule(run):
    frame, _ = write_tables("texts")
    run("train train.csv -o m --text subject text --codes codes.csv --min-precision 0.8")
    figures = json.loads(run("evaluate m new.csv --json").out)
    result = mc.evaluate(mc.Model.load("m"), frame, frame.label.astype(int))
    assert result.accuracy == figures["accuracy"] > 0.5 and result.coverage == figures["coverage"]


def test_places_that_no_label_fills():
    model = mc.Model.of(mc.LinearHead(np.eye(3), classes=list("abc")))
    answers = model.answer([[3, 2, 1], [0, -1, 0]], 3, exclude=["c"], min_score=[0, 0.5])
    assert answers.labels.tolist() == [["a", "b", None], [None] * 3]
    assert answers.scores[0].tolist() == [3, 2, -np.inf] and answers.counts.tolist() == [2, 0]
    assert answers.probabilities[0] == pytest.approx([0.731, 0.269, 0], abs=1e-3)
    assert model.answer([[3, 2, 1]], 3, min_probability=0.2).records()[0]["labels"] == ["a", "b"]


@pytest.mark.parametrize(
    ("kind", "data", "needed"),
    [("rows", [[0.0] * 5], []), ("texts", ["a title"], ["scipy"])],
)
def test_a_model_answers_with_the_light_install_alone(kind, data, needed, run):
    write_tables(kind)
    columns = "--text subject" if kind == "texts" else "--ignore tags"
    assert run(f"train train.csv -o m {columns} --min-precision 0.8 --codes codes.csv").code == 0
    script = f"""if True:
        import sys
        class Light:
            def find_spec(self, name, *_):
                known = {{"manyclass", "numpy", "zlib_ng", *{needed}, *sys.stdlib_module_names}}
                if name.partition(".")[0] not in known and not name.startswith("_sysconfig"):
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, Light())
        import manyclass
        print(manyclass.Model.load("m").answer({data}, top=3).records())
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == f"{mc.Model.load('m').answer(data, top=3).records()}\n"
