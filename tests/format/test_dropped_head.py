import pickle

import numpy as np
import pytest
from problems import decaying

import manyclass as mc

HEAD, X = decaying(600, 200, 800)


@pytest.fixture(scope="module", params=["scores", "ranking"])
def saved(request, tmp_path_factory):
    fast = mc.compress(HEAD, X, rank=16, shortlist=0, screen=request.param)
    mc.save(fast, path := tmp_path_factory.mktemp("dropped") / "model", drop_head=True)
    return fast, path


def test_the_file_is_small_and_answers_as_before(saved, tmp_path):
    fast, path = saved
    assert path.stat().st_size < HEAD.weights.nbytes / 8
    mc.save(loaded := mc.load(path), tmp_path / "again")
    for model in (loaded, mc.load(tmp_path / "again"), pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_equal(model.top_k(X, 3), fast.top_k(X, 3))
        np.testing.assert_equal(model.top_k(X, 3, True), fast.top_k(X, 3, True))
        assert model.report.head_bytes == 0


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.decision_function(X),
        lambda model: model.predict_proba(X),
        lambda model: model.head.predict(X),
        lambda model: model.head.weights,
        lambda model: model.add_classes(X[:1], calibration=X),
        lambda model: mc.compress(model, X),
    ],
)
def test_what_needs_the_weights_says_that_they_were_dropped(saved, use):
    with pytest.raises(ValueError, match="saved without"):
        use(mc.load(saved[1]))


def test_a_model_that_reads_its_head_cannot_drop_it(tmp_path):
    unverified = mc.compress(HEAD, rank=4, shortlist=0)
    for model in (HEAD, mc.compress(HEAD, rank=4, shortlist=1), unverified.add_classes(X[:1])):
        with pytest.raises(ValueError, match=r"drop.* head"):
            mc.save(model, tmp_path / "model", drop_head=True)
    assert not list(tmp_path.iterdir())
