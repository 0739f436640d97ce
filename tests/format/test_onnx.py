import json

import numpy as np
import onnx
import onnxruntime
import pytest
from problems import decaying

import manyclass as mc
from manyclass.export import onnx as exporter
from manyclass.export.onnx_graph import screened_graph
from manyclass.heads.compressed import weights_of
from manyclass.screens.factorise import factorise
from manyclass.screens.fixed import FixedScreen


def answers(path, X):
    return onnxruntime.InferenceSession(path).run(["indices", "scores"], {"X": X})


def test_without_rows_the_head_is_exact_and_has_its_labels(tmp_path):
    head, X = decaying(50, 20, 9)
    bias, labels = np.where(np.arange(50) % 2, head.bias, -np.inf), [f"é{at}" for at in range(50)]
    head = mc.LinearHead(head.weights.astype(np.float16), bias, labels)
    path = tmp_path / "m.onnx"
    assert mc.export_onnx(head, path, k=3).plan.mode == "plain"
    onnx.checker.check_model(model := onnx.load(path), full_check=True)
    stored = json.loads({own.key: own.value for own in model.metadata_props}["labels"])
    (indices, scores), expected = answers(path, X), head.top_k(X, 3)
    assert np.array_equal(np.array(stored)[indices], expected[0])
    np.testing.assert_allclose(scores, expected[1], atol=1e-5)


@pytest.mark.parametrize(
    ("n_classes", "shortlist", "k"), [(17_001, 64, 5), (301, 32, 1), (20, 32, 20)]
)
def test_the_graph_finds_what_its_twin_does(n_classes, shortlist, k, tmp_path):
    head, X = decaying(n_classes, 100, 700)
    weights = weights_of(head)
    screen = FixedScreen.of(
        weights,
        factorise(weights, X[:500], 5, np.random.default_rng(0)),
        X[:500],
        5,
        shortlist,
        False,
    )
    exporter._write(
        screened_graph(weights, screen, k),
        path := tmp_path / "m.onnx",
        head,
        k,
        mc.compress(head).report,
    )
    (indices, scores), twins = answers(path, X[500:]), screen.best(weights, X[500:], k)
    assert np.mean(indices == twins[0]) > 0.99
    np.testing.assert_allclose(
        scores, np.take_along_axis(head.decision_function(X[500:]), indices, 1), atol=1e-4
    )


@pytest.mark.parametrize("is_large", [False, True])
def test_a_calibrated_export_keeps_its_promise(is_large, tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, "MAX_INLINE_BYTES", 10**5 if is_large else 10**9)
    head, X = decaying(9000, 256, 3000)
    fast = mc.compress(head, X[:2000], proved=False)
    report = mc.export_onnx(fast, path := tmp_path / "m.onnx", X[:2000])
    assert report.plan.shortlist and report.agreement_bound >= 0.99
    assert (tmp_path / "m.onnx.data").exists() == is_large == (path.stat().st_size < 10**6)
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} == {""}
    indices = answers(path, X[2000:])[0]
    assert np.mean(indices[:, 0] == head.predict(X[2000:])) >= 0.99
    assert np.array_equal(answers(path, X[2000:2001])[0], indices[:1])


def test_other_models_are_refused_by_name(tmp_path):
    rows, y = np.eye(4), np.arange(4)
    for model in (mc.CentroidClassifier(), mc.OneVsOneClassifier()):
        with pytest.raises(ValueError, match=type(model).__name__):
            mc.export_onnx(model.fit(rows, y), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_calibration", [0, 1500])
def test_a_row_that_is_not_finite_gets_no_class(n_calibration, tmp_path):
    head, X = decaying(12_000, 256, 1506, decay=0.7)
    calibration = X[:n_calibration] if n_calibration else None
    report = mc.export_onnx(head, path := tmp_path / "m.onnx", calibration, k=2)
    assert report.plan.mode == ("screen" if n_calibration else "plain")
    rows = X[1500:]
    rows[:3, 7], rows[3] = (np.nan, np.inf, -np.inf), 3e38
    indices, scores = answers(path, rows)
    assert (indices[:4] == -1).all() and np.isnan(scores[:4]).all()
    np.testing.assert_array_equal(indices[4:], head.top_k(rows[4:], 2)[0])
