import json
import os
import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor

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
from manyclass.format import file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mc"


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("request_", [{}, {"agreement": 1.0}, {"rank": 9, "shortlist": 0}])
def test_a_compressed_head_comes_back_whole(path, request_, mmap):
    head, X = decaying(1200, 128, 2000)
    fast = mc.compress(head, X, **request_)
    mc.save(fast, path)
    loaded = mc.load(path, mmap)
    assert loaded.report == fast.report
    np.testing.assert_equal(loaded.top_k(X, 3, True), fast.top_k(X, 3, True))
    assert loaded.head.weights.ctypes.data % 64 == 0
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
        np.array(["\udc80", "a\0b", float("inf")], object),
        np.array(["a", "bc", ""], np.dtypes.StringDType()),
        np.array([True, False, True]),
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


def test_a_loaded_model_can_replace_its_own_file(path):
    mc.save(mc.LinearHead(np.eye(3)), path)
    loaded = mc.load(path, mmap=True)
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


def edited(path, edit):
    """Change the description as another writer would, with the library and a right checksum."""
    with safe_open(path, "np") as stored:
        edit(description := json.loads(stored.metadata()["manyclass"]))
    text = json.dumps(description)
    metadata = {"manyclass": text, "manyclass.crc32": str(zlib.crc32(text.encode()))}
    save_file(load_file(path), other := path.with_name("other"), metadata)
    return other


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "format 99, from a newer manyclass"),
        ({"model": {"type": "Popen"}}, "'Popen', from a newer manyclass"),
        ({"model": {"type": "linear_head"}}, "damaged"),
        ({"model": {"type": "tuple", "items": []}}, "damaged"),
    ],
)
def test_a_newer_or_tampered_file_is_called_so(path, change, message):
    mc.save(mc.LinearHead(np.eye(3)), path)
    with pytest.raises(ValueError, match=message):
        mc.load(edited(path, lambda description: description.update(change)))


def test_a_field_from_a_later_release_is_passed_over(path):
    mc.save(mc.LinearHead(np.eye(3)), path)
    other = edited(path, lambda d: d["model"].update(remark={"type": "of_the_future"}))
    assert mc.load(other).predict(np.eye(3)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("mmap", "is_mapped"), [(None, False), (False, False), (True, True)])
def test_only_a_mapped_model_sees_its_file_overwritten(path, monkeypatch, mmap, is_mapped):
    monkeypatch.setattr(file, "_LARGE_BYTES", 0)
    weights = np.ones((3, 500), np.float32)
    mc.save(mc.LinearHead(weights), path)
    loaded = mc.load(path, mmap)
    with path.open("rb+") as live:
        live.seek(-1000, os.SEEK_END)
        live.write(bytes(100))
    assert (loaded.weights != weights).any() == is_mapped


def test_weights_that_an_estimator_shares_are_stored_once(path):
    model = mc.ScoreDecompositionClassifier().fit(*blobs(10, 8, 10))
    mc.save(model, path)
    mc.save(mc.load(path), path)
    tensors = load_file(path).values()
    assert sum(np.array_equal(tensor, model.coef_) for tensor in tensors) == 1


def test_a_loaded_estimator_goes_on_learning(path):
    X, y = blobs(6, 4, 10)
    mc.save(mc.DiscriminantClassifier("lda").partial_fit(X[:30], y[:30]), path)
    whole = mc.DiscriminantClassifier("lda").fit(X, y)
    np.testing.assert_allclose(mc.load(path).partial_fit(X[30:], y[30:]).coef_, whole.coef_)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_model_goes_through_a_pipe(path):
    os.mkfifo(path)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(mc.save, mc.LinearHead(np.eye(300)), path)
        np.testing.assert_array_equal(mc.load(path).weights, np.eye(300))
    assert path.is_fifo()
