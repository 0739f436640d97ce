"""Estimators that change while other threads use them."""

import copy
import os
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import numpy as np
import pytest
from problems import blobs
from scipy.spatial.distance import cdist
from sklearn.base import clone

import manyclass as mc
from manyclass.classifiers.linear import WithHead
from manyclass.format.forms import estimators
from manyclass.index.weights import edited

X, Y = blobs(30, 20, 8)
OLD = Y < 29
MODELS = [
    mc.CentroidClassifier(),
    mc.CentroidClassifier("euclidean"),
    mc.DiscriminantClassifier("lda"),
    mc.OneVsAllClassifier("squared"),
    mc.ScoreDecompositionClassifier(),
]
CHANGES = {
    "fit": lambda model: model.fit(X[Y > 4], Y[Y > 4]),
    "partial_fit": lambda model: model.partial_fit(X[~OLD], Y[~OLD]),
    "add_classes": lambda model: model.add_classes(X[~OLD], Y[~OLD]),
    "remove_classes": lambda model: model.remove_classes([0]),
    "rename_classes": lambda model: model.rename_classes({0: 1, 1: 0}),
}
EVERY_CHANGE = [
    pytest.param(model, change, id=f"{model}.{name}")
    for model in MODELS
    for name, change in CHANGES.items()
    if hasattr(model, name)
]
READERS = {
    "predict": lambda model, X: model.predict(X),
    "limits": lambda model, X: model.predict(X, allowed=[5, 6, 7], min_score=-9.0, unknown=-1),
    "top_k": lambda model, X: model.top_k(X, 2)[0],
    "predict_proba": lambda model, X: model.predict_proba(X),
    "decision_function": lambda model, X: model.decision_function(X),
    "sample": lambda model, X: model.sample(X, random_state=0),
    "score": lambda model, X: model.score(X, Y),
}


def fitted(model):
    return clone(model).fit(X[OLD], Y[OLD])


def answers(model):
    inner = getattr(model, "estimator_", model)
    return [inner.classes_, model.coef_, *(read(model, X) for read in READERS.values())]


@contextmanager
def paused(monkeypatch, owner, name, call):
    """Hold `call`, on another thread, just after its first use of owner.name."""
    reached, resume, original = Event(), Event(), getattr(owner, name)

    def pausing(*args, **kwargs):
        result = original(*args, **kwargs)
        if not reached.is_set():
            reached.set()
            assert resume.wait(60)
        return result

    monkeypatch.setattr(owner, name, pausing)
    with ThreadPoolExecutor(2) as pool:
        outcome = pool.submit(call)
        try:
            assert reached.wait(60)
            yield pool
        finally:
            resume.set()
        outcome.result()


@pytest.fixture
def eager_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_threads_enrol_remove_ask_save_and_pickle_one_gallery(metric, tmp_path, eager_switching):
    """At each step a writer enrols its next person, and at the one after removes its oldest."""
    n_start, n_steps = 1100, 150  # enough for a screen, and for its rebuild
    faces = np.random.default_rng(0).normal(size=(n_start + n_steps, 128)).astype(np.float32)
    gallery = mc.CentroidClassifier(metric, agreement=1.0).fit(faces[:n_start], range(n_start))
    rows = faces[::62] + faces[1::62] / 2
    scores = (metric == "cosine") - cdist(rows, faces, metric)

    def write(writer):
        for step in range(writer, n_steps, 2):
            gallery.partial_fit(faces[n_start + step, None], [n_start + step])
            gallery.remove_classes([step])

    def check(labels, found):
        """These are all members in the order of their scores, in a state that there has been."""
        members = set(labels[0].tolist())
        assert members >= set(range(n_steps, n_start))
        for writer in (0, 1):
            steps = range(writer, n_steps, 2)
            come = [n_start + step in members for step in steps]
            gone = [step not in members for step in steps]
            assert come == sorted(come, reverse=True) and gone == sorted(gone, reverse=True)
            assert sum(come) - sum(gone) in (0, 1)
        assert (np.sort(labels) == sorted(members)).all()
        np.testing.assert_allclose(found, np.take_along_axis(scores, labels, 1), atol=1e-4)

    def reloaded():
        mc.save(gallery, tmp_path / "gallery")
        return mc.load(tmp_path / "gallery")

    def read(take):
        while True:
            check(*take().top_k(rows, len(faces)))
            assert gallery.predict(faces[500:510]).tolist() == list(range(500, 510))
            if all(writer.done() for writer in writers):
                return

    takes = [lambda: gallery, reloaded, lambda: pickle.loads(pickle.dumps(gallery))]
    takes += [lambda: copy.copy(gallery), lambda: copy.deepcopy(gallery)]
    with ThreadPoolExecutor(7) as pool:
        writers = [pool.submit(write, writer) for writer in (0, 1)]
        for outcome in [*writers, *(pool.submit(read, take) for take in takes)]:
            outcome.result()
    assert sorted(gallery.classes_) == list(range(n_steps, len(faces)))


@pytest.mark.parametrize(("model", "change"), EVERY_CHANGE)
def test_no_one_sees_or_waits_for_a_change_under_way(model, change, monkeypatch, tmp_path):
    before, after = answers(model := fitted(model)), answers(change(fitted(model)))
    with paused(monkeypatch, WithHead, "_adopt", lambda: change(model)):
        mc.save(model, tmp_path / "model")
        copies = mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.copy(model)
        for one in (model, *copies):
            np.testing.assert_equal(answers(one), before)
    np.testing.assert_equal(answers(model), after)
    np.testing.assert_equal(answers(copies[-1]), before)


@pytest.mark.parametrize(("model", "change"), EVERY_CHANGE)
def test_an_interrupted_change_leaves_the_model_as_it_was(model, change, monkeypatch):
    before, after = answers(model := fitted(model)), answers(change(fitted(model)))
    adopt = WithHead._adopt

    def interrupted(self, head):
        adopt(self, head)
        if not hasattr(self, "estimator_"):  # the innermost comes last
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(WithHead, "_adopt", interrupted)
        change(model)
    if change is CHANGES["fit"] and not isinstance(model, mc.CentroidClassifier):
        assert not hasattr(model, "head_")  # which would pass for the new one
    else:
        np.testing.assert_equal(answers(model), before)
    np.testing.assert_equal(answers(change(model)), after)


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_reader_keeps_the_state_that_it_began_with(model, read, monkeypatch):
    expected, found = read(model := fitted(model), X), []
    with paused(monkeypatch, WithHead, "_rows", lambda: found.append(read(model, X))):
        model.fit(X[Y > 4, :3], Y[Y > 4])
    np.testing.assert_equal(found, [expected])


def test_a_file_holds_the_state_that_its_save_began_with(monkeypatch, tmp_path):
    model, path = fitted(mc.OneVsAllClassifier(class_weight={0: 2.0})), tmp_path / "model"
    with paused(monkeypatch, estimators, "_parameters", lambda: mc.save(model, path)):
        model.remove_classes([0])
    assert mc.load(path).class_weight == {0: 2.0} and 0 in mc.load(path).classes_


@pytest.mark.parametrize("model", MODELS[:4], ids=str)
def test_two_first_batches_and_a_parameter_all_count(model, monkeypatch):
    model = clone(model)
    with paused(monkeypatch, WithHead, "_adopt", lambda: model.partial_fit(X[OLD], Y[OLD])) as pool:
        second = pool.submit(lambda: model.set_params(n_jobs=2).partial_fit(X[~OLD], Y[~OLD]))
        with pytest.raises(TimeoutError):
            second.result(0.05)
    second.result()
    assert len(model.classes_) == 30 and model.n_jobs == 2


@pytest.mark.filterwarnings("error")
def test_a_failed_screen_stops_one_change_at_most():
    faces = np.random.default_rng(0).normal(size=(1401, 128))
    gallery = mc.CentroidClassifier(agreement=1.0).fit(faces[:1100], range(1100))
    gallery._compressed = lambda *_: 1 / 0
    gallery.partial_fit(faces[1100:1400], range(1100, 1400))._pending_rebuild.job._thread.join()
    with pytest.raises(UserWarning, match="keeps its old screen"):
        gallery.partial_fit(faces[1400:], [1400])
    assert len(gallery.classes_) == 1400
    assert gallery.partial_fit(faces[1400:], [1400]).predict(faces[1400:]) == 1400


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_a_change_can_make_its_own(monkeypatch):
    gallery = mc.CentroidClassifier().fit(np.eye(40, dtype=np.float32), range(40))
    # This is within a cached property, so Python 3.11's lock for that is held too.
    with paused(monkeypatch, edited._native, "Head", lambda: gallery.remove_classes([0])):
        if not (child := os.fork()):
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                os._exit(gallery.remove_classes([1]).classes_[:2].tolist() != [0, 2])
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
    assert gallery.classes_[:2].tolist() == [1, 2]
