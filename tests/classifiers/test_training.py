import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import psutil
import pytest
from problems import blobs, documents
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression

import manyclass as mc

CLOSED_FORMS = [mc.DiscriminantClassifier("lda"), mc.OneVsAllClassifier("squared")]
ITERATIVE = [
    *map(mc.OneVsAllClassifier, ["squared_hinge", "hinge", "logistic"]),
    *map(mc.DiscriminantClassifier, ["softmax", "crammer_singer"]),
]


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge", "squared"])
def test_probabilities_are_calibrated_even_where_training_rows_are_all_right(loss):
    X, y = documents(50, 1500, 120, length=4)
    model = mc.OneVsAllClassifier(loss, C=10).fit(X[:2000], y[:2000])
    confidence = model.predict_proba(X[2000:]).max(axis=1).mean()
    assert model.score(X[:2000], y[:2000]) > 0.99
    assert confidence == pytest.approx(model.score(X[2000:], y[2000:]), abs=0.04)


@pytest.mark.parametrize("model", CLOSED_FORMS, ids=str)
def test_batches_that_lack_and_bring_classes_give_the_whole_fit(model, tmp_path):
    X, y = blobs(12, 5, 20)
    labels = np.array([f"{11 - c}" * (1 + c % 3) for c in y])
    streamed = clone(model)
    for i, rows in enumerate(np.split(np.argsort(y), [5, 50, 51, 170])):
        streamed.partial_fit(X[rows], labels[rows])
        if i == 2:
            mc.save(streamed, tmp_path / "half")
            streamed = mc.load(tmp_path / "half")
    whole = clone(model).fit(X, labels)
    np.testing.assert_array_equal(streamed.classes_, whole.classes_)
    np.testing.assert_allclose(streamed.decision_function(X), whole.decision_function(X), atol=1e-8)


@pytest.mark.parametrize("model", CLOSED_FORMS + ITERATIVE, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_memory_mapped_rows_give_the_same_model(model, dtype, tmp_path):
    X, y = blobs(30, 20, 20)
    np.save(tmp_path / "X.npy", X := X.round().astype(dtype))
    mapped = clone(model).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    np.testing.assert_array_equal(mapped.coef_, clone(model).fit(X, y).coef_)
    assert mapped.score(X, y) > 0.9


@pytest.mark.parametrize("data", [blobs(300, 16, 5), documents(30, 400, 50)])
def test_threads_do_not_change_the_model(data):
    X, y = data
    one, two = (mc.OneVsAllClassifier(n_jobs=n).fit(X, y).coef_ for n in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["softmax", "crammer_singer"])
def test_a_discriminant_never_holds_rows_by_classes(loss):
    X, y = blobs(2500, 8, 10)
    tracemalloc.start()
    mc.DiscriminantClassifier(loss, max_iter=1).fit(X.astype("f4"), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(y) * 2500 * 4 / 4


@pytest.mark.parametrize("model", ITERATIVE, ids=str)
def test_a_fit_that_has_not_converged_says_so(model):
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        clone(model).set_params(max_iter=1, tol=1e-6).fit(*blobs(100, 10, 15, spread=0.5))


@pytest.mark.parametrize("model", CLOSED_FORMS + ITERATIVE, ids=str)
def test_a_job_too_large_is_refused_and_leaves_no_model(model, monkeypatch):
    X, y = blobs(5, 4, 5)
    model = clone(model).fit(X, y)
    little = psutil.virtual_memory()._replace(available=10**6)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    with pytest.raises(MemoryError, match=r"needs about [\d.]+ GB"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_stops_a_fit_on_threads():
    script = (
        "import signal, numpy as np, manyclass as mc; rng = np.random.default_rng(0)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "model = mc.OneVsAllClassifier('hinge', 1e4, tol=1e-9, max_iter=10**6, n_jobs=2)\n"
        "print(flush=True); model.fit(rng.normal(size=(9000, 50)), np.arange(9000) % 300)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (None, blobs(60, 40, 20)),
        (None, documents(60, 2000, 20)),
        (mc.OneVsAllClassifier(), blobs(60, 40, 20)),
        (LogisticRegression(), blobs(60, 40, 20)),
    ],
)
def test_classes_are_added_from_a_few_examples(estimator, data, tmp_path):
    X, y = data
    old, few = np.flatnonzero(y[:900] < 55), np.flatnonzero(y[:300] >= 55)
    mc.save(
        mc.ScoreDecompositionClassifier(estimator, rank=36, shortlist=8).fit(X[old], y[old]),
        tmp_path / "m",
    )
    model = mc.load(tmp_path / "m")
    before, was_right = model.coef_, model.predict(X[900:]) == y[900:]
    right = model.add_classes(X[few], y[few]).predict(X[900:]) == y[900:]
    np.testing.assert_array_equal(model.coef_[:55], before)
    assert right[y[900:] >= 55].mean() > 0.85
    assert right[y[900:] < 55].mean() > was_right[y[900:] < 55].mean() - 0.02
    assert "void" in model.report_.note
    assert model.report_.agreement is None
    assert model.predict_proba(X).shape == (len(y), 60)


def test_dask_tells_apart_models_with_equal_parameters():
    tokenize = pytest.importorskip("dask.base").tokenize
    first, second = (mc.OneVsAllClassifier().fit(np.eye(3), y) for y in ([0, 1, 2], [2, 1, 0]))
    assert tokenize(first.predict) != tokenize(second.predict)
