import json
import pickle

import numpy as np
import pytest
from problems import blobs, decaying
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import manyclass as mc
from manyclass.persistence import file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mc"


@pytest.mark.parametrize("request_", [{}, {"agreement": 1.0}, {"rank": 9, "shortlist": 0}])
def test_a_compressed_head_comes_back_whole(path, request_):
    head, X = decaying(1200, 128, 2000)
    fast = mc.compress(head, X, **request_)
    mc.save(fast, path)
    loaded = mc.load(path)
    assert loaded.report == fast.report
    np.testing.assert_equal(loaded.top_k(X, 3, True), fast.top_k(X, 3, True))
    assert not loaded.head.weights.flags.owndata
    assert not loaded.head.weights.flags.writeable


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["007", "NA", "字"]),
        np.array([3, -1, 2**40]),
        np.array([1, 2, 3], np.uint16),
        np.array([0.5, 1.0, 2.0]),
        np.array([b"a", b"b", b"c"]),
        np.array(["a", 1, None], object),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[D]"),
    ],
)
def test_labels_keep_their_type(path, classes):
    mc.save(mc.LinearHead(np.eye(3), classes=classes), path)
    np.testing.assert_array_equal(mc.load(path).predict(np.eye(3)), classes, strict=True)


def test_another_librarys_linear_estimator_is_saved_as_weights(path):
    X, y = blobs(10, 8, 10)
    model = make_pipeline(mc.ScoreDecompositionClassifier(RidgeClassifier())).fit(X, y)
    mc.save(model, path)
    np.testing.assert_array_equal(mc.load(path).decision_function(X), model.decision_function(X))


def test_what_cannot_be_saved_is_refused(path):
    with pytest.raises(ValueError, match="StandardScaler cannot be saved"):
        mc.save(
            make_pipeline(StandardScaler(), mc.OneVsAllClassifier("squared")).fit(*blobs(3, 2, 4)),
            path,
        )
    with pytest.raises(NotFittedError):
        mc.save(mc.OneVsAllClassifier(), path)
    assert not list(path.parent.iterdir())


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def interrupted(tensors, draft, metadata):
        draft.write_bytes(b"half")
        raise KeyboardInterrupt

    mc.save(mc.LinearHead(np.eye(3)), path)
    monkeypatch.setattr(file, "save_file", interrupted)
    with pytest.raises(KeyboardInterrupt):
        mc.save(mc.LinearHead(np.eye(4)), path)
    assert list(path.parent.iterdir()) == [path]
    assert mc.load(path).n_classes == 3


def test_a_loaded_model_can_replace_its_own_file(path):
    mc.save(mc.LinearHead(np.eye(3)), path)
    loaded = mc.load(path)
    mc.save(loaded, path)
    np.testing.assert_array_equal(mc.load(path).weights, loaded.weights)


@pytest.mark.parametrize("kept", [0, 5, 20, -1])
def test_a_truncated_file_is_called_so(path, kept):
    mc.save(mc.LinearHead(np.eye(3)), path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match="truncated"):
        mc.load(path)


def test_a_foreign_file_is_called_so(path):
    save_file({"weight": np.eye(3)}, path)
    for content in (path.read_bytes(), pickle.dumps(np.eye(3)), b"label,x\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a manyclass model"):
            mc.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 99}, "newer manyclass"), ({"model": {"type": "Popen", "state": {}}}, "damaged")],
)
def test_a_newer_or_tampered_file_is_called_so(path, change, message):
    mc.save(mc.LinearHead(np.eye(3)), path)
    with safe_open(path, "np") as stored:
        description = json.loads(stored.metadata()["manyclass"])
    other = path.with_name("other")
    save_file(load_file(path), other, {"manyclass": json.dumps(description | change)})
    with pytest.raises(ValueError, match=message):
        mc.load(other)
