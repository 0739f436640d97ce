import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import stored
from problems import bags, blobs, decaying
from sklearn.metrics import balanced_accuracy_score

import manyclass as mc
from manyclass.cli.worksheet import as_cell
from manyclass.heads.compressed import weights_of


@pytest.fixture
def trained(run):
    X, y = blobs(40, 12, 30, spread=1.0)
    y = np.char.add("class, ", y.astype(str))
    np.savez("train.npz", X=X[:900], y=y[:900])
    np.savez("test.npz", X=X[900:], y=y[900:])
    np.save("rows.npy", X[900:])
    assert run("train train.npz -o model").code == 0
    return mc.load("model"), X[900:], y[900:]


def test_predict_prints_a_line_for_each_row_and_rank(run, trained):
    model, X, _ = trained
    lines = list(csv.DictReader(io.StringIO(run("predict model rows.npy --top 2").out)))
    labels, scores = model.top_k(X, 2)
    assert [(line["row"], line["rank"]) for line in lines[:3]] == [
        ("0", "1"),
        ("0", "2"),
        ("1", "1"),
    ]
    assert [line["label"] for line in lines] == labels.ravel().tolist()
    np.testing.assert_allclose([float(line["score"]) for line in lines], scores.ravel(), rtol=1e-6)


def test_evaluate_reports_scikit_learns_figures(run, trained):
    model, X, y = trained
    figures = json.loads(run("evaluate model test.npz --json").out)
    assert 0.5 < figures["accuracy"] == np.mean(model.predict(X) == y) < figures["top5_accuracy"]
    assert figures["mean_class_accuracy"] == pytest.approx(
        balanced_accuracy_score(y, model.predict(X))
    )
    assert figures["agreement"] == 1
    assert json.loads(run("evaluate model rows.npy --json").out)["accuracy"] is None


def test_inspect_describes_models_and_data(run, trained):
    assert json.loads(run("inspect model --json").out)["classes"] == 40
    assert json.loads(run("inspect train.npz --json").out)["rows"] == 900
    assert "Agreement" in run("inspect model").out


def test_compress_then_watch_for_drift(run):
    head, X = decaying(500, 64, 1500)
    np.savez("head.npz", weights=head.weights, bias=head.bias)
    np.save("rows.npy", X)
    done = run("compress head.npz --calibrate rows.npy -o poor --rank 2 --shortlist 2 --json")
    assert json.loads(done.out)["plan"]["rank"] == 2
    done, poor, X = (
        run("evaluate poor rows.npy --fail-under 0.99 --json"),
        mc.load("poor"),
        np.load("rows.npy"),
    )
    assert done.code == 3
    assert json.loads(done.out)["agreement"] == np.mean(poor.predict(X) == poor.head.predict(X))
    assert run("compress poor --calibrate rows.npy -o good").code == 0
    assert run("evaluate good rows.npy --fail-under 0.99").code == 0


@pytest.mark.parametrize("command", ["train rows.csv", "compress head.npz --calibrate rows.csv"])
def test_a_promise_on_accuracy_reads_the_files_labels(run, command):
    head, X, y = bags(30, 40, 3000, noise=0.5)
    np.savez("head.npz", weights=head.weights)
    header = ",".join([*(f"word {i}" for i in range(40)), "label"])
    np.savetxt("rows.csv", np.column_stack([X.toarray(), y]), "%g", ",", header=header, comments="")
    done = run(f"{command} -o model --max-accuracy-loss 0.1 --screen ranking --rank 6")
    assert "accuracy at most 10% below the head's" in done.out
    assert (fast := mc.load("model")).report.plan.ranking
    assert np.mean(fast.predict(X).astype(int) == y) > 0.85
    assert fast.report.accuracy_loss < fast.report.accuracy_loss_bound <= 0.1


def test_a_model_without_its_head_predicts_but_has_no_agreement(run, trained):
    assert run("train train.npz -o small --rank 8 --shortlist 0 --drop-head").code == 0
    assert run("compress model -o smaller --rank 4 --shortlist 0 --drop-head").code == 0
    assert mc.load("smaller").report.head_bytes == 0
    figures = json.loads(run("evaluate small test.npz --json").out)
    assert figures["accuracy"] == np.mean(mc.load("small").predict(trained[1]) == trained[2])
    assert figures["agreement"] is None
    assert run("predict small rows.npy").code == run("inspect small").code == 0
    assert "without its head" in run("evaluate small test.npz --fail-under 0.9").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train missing.npz -o new", "missing.npz"),
        ("train train.npz -o new --drop-head", "--shortlist 0"),
        ("train train.npz -o new --screen best", "'ranking'"),
        ("train train.npz -o new --method ovo-dag --max-accuracy-loss 0.1", "not compressed"),
        ("compress model -o new --calibrate rows.npy --max-accuracy-loss 0.1", "no labels"),
        ("train rows.npy -o new", "no labels"),
        ("train train.npz -o train.npz", "is an input"),
        ("train train.npz -o nowhere/new", "does not exist"),
        ("train train.npz -o new --agreement 99", "such as 0.99"),
        ("train pickled.npz -o new", "never unpickled"),
        ("train nan.npz -o new", "NaN"),
        ("predict train.npz test.npz", "not a manyclass model"),
        ("predict model narrow.npy", "3 features"),
        ("predict model nan.npz", "NaN"),
    ],
)
def test_an_error_is_one_line(run, trained, line, message):
    np.savez("pickled.npz", X=np.eye(2), y=np.array([{}, {}]))
    np.savez("nan.npz", X=np.full((2, 12), np.nan), y=[0, 1])
    np.save("narrow.npy", np.eye(3))
    result = run(line)
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 0)
    assert message in result.err
    assert not Path("new").exists()


def test_formulas_stay_text_and_numbers_stay_numbers():
    assert [as_cell(label) for label in ("=1+1", "@x", "-a", " =x")] == [
        "'=1+1",
        "'@x",
        "'-a",
        "' =x",
    ]
    assert [as_cell(label) for label in ("-1", "+1", "a=b", -2)] == ["-1", "+1", "a=b", -2]


def test_the_demo_runs(run, monkeypatch):
    from manyclass.cli import symbols

    monkeypatch.setattr(symbols, "_TRAINING_FACES", symbols._TRAINING_FACES[:1])
    monkeypatch.setattr(symbols, "_TRAINING_COPIES", 2)
    out = run("demo").out
    assert int(out.split()[0].replace(",", "")) >= 3000
    assert "speed-up" in out


@pytest.mark.parametrize("flag", ["", "--probabilities"])
def test_a_few_sparse_rows_score_as_they_do_among_many(run, flag):
    rng = np.random.default_rng(0)
    head = mc.LinearHead(rng.standard_normal((100, 45_000), np.float32), rng.normal(size=100))
    X = scipy.sparse.random_array((100, 45_000), density=0.005, format="csr", random_state=rng)
    trimmed, whole = (weights_of(head).on_features_of(rows)[0] for rows in (X[:2], X))
    assert trimmed.n_features < whole.n_features == 45_000
    mc.save(head, "model")
    for name, rows in (("few", X[:2]), ("many", X)):
        scipy.sparse.save_npz(name, rows)
    few, many = (run(f"predict model {name}.npz --top 3 {flag}").out for name in ("few", "many"))
    assert few.count("\n") == 7 and many.startswith(few)


@pytest.mark.parametrize(
    "line",
    ["predict model rows.npy", "evaluate model rows.npy", "inspect model", "compress model -o m"],
)
def test_commands_verify_a_model_whatever_its_size(run, trained, line, monkeypatch):
    monkeypatch.setattr("manyclass.format.file._LARGE_BYTES", 0)
    content, weights = Path("model").read_bytes(), trained[0].head.weights.tobytes()
    Path("model").write_bytes(content.replace(weights, weights[:-8] + bytes(8)))
    done = run(line)
    assert done.code == 1
    assert "model is damaged (the tensor model.head.weights fails its checksum)" in done.err


def test_a_model_without_checksums_is_called_so(run):
    done = run(f"inspect {stored.FOLDER / 'format-1' / 'head.safetensors'}")
    assert (done.code, "no checksums" in done.err) == (0, True)


@pytest.mark.skipif(not Path("/dev/stdout").exists(), reason="needs /dev/stdout")
def test_a_model_on_standard_output_is_not_mixed_with_its_report(trained):
    line = [sys.executable, "-m", "manyclass", "compress", "model", "-o", "/dev/stdout"]
    done = subprocess.run(line, capture_output=True, check=True)
    assert b"Plan" in done.stderr and b"Plan" not in done.stdout
    Path("piped").write_bytes(done.stdout)
    assert mc.load("piped").n_classes == 40


def test_evaluate_fails_rows_whose_columns_were_shuffled(run):
    X, y = blobs(300, 64, 12, spread=1.0)
    np.savez("train.npz", X=X[:3000], y=y[:3000])
    np.savez("same.npz", X=X[3000:], y=y[3000:])
    np.savez("shuffled.npz", X=X[3000:, ::-1], y=y[3000:])
    np.save("unlabelled.npy", X[3000:, ::-1])
    assert run("train train.npz -o model").code == 0
    passed = run("evaluate model same.npz --max-drift 0.5 --min-accuracy 0.9 --json")
    assert passed.code == 0 and json.loads(passed.out)["drift"] < 0.3
    drifted = run("evaluate model unlabelled.npy --max-drift 0.5")
    assert drifted.code == 3 and "unlike the calibration rows" in drifted.err
    assert run("evaluate model shuffled.npz --min-accuracy 0.9").code == 3
    assert "no labels" in run("evaluate model unlabelled.npy --min-accuracy 0.9").err


def test_a_gallery_predicts_cosines_and_leaves_strangers_empty(run):
    mc.save(mc.CentroidClassifier().fit(np.eye(3), list("abc")), "gallery")
    np.save("rows.npy", [[0, 4, 3], [-1, -1, -1]])
    lines = run("predict gallery rows.npy --top 3 --min-score 0.5").out.splitlines()
    assert lines[1:] == ["0,1,b,0.8", "0,2,c,0.6", "1,1,,"]


def test_export_writes_the_models_answers(run):
    onnxruntime = pytest.importorskip("onnxruntime")
    head, X = decaying(4000, 200, 1500)
    mc.save(mc.compress(head, X[:1200], proved=False), "m")
    np.save("rows.npy", X[:1200])
    assert json.loads(run("export m -o m.onnx --calibrate rows.npy --json").out)["plan"]["rank"]
    indices, _ = onnxruntime.InferenceSession("m.onnx").run(None, {"X": X[1200:]})
    assert np.mean(indices[:, 0] == head.predict(X[1200:])) >= 0.99
