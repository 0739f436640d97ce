import numpy as np
import pytest
import scipy.sparse
from problems import blobs, documents
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier

import manyclass as mc
from manyclass.solvers.data import Examples


@pytest.mark.parametrize("data", [blobs(400, 96, 14), documents(60, 5000, 50)])
def test_the_default_learns(data):
    X, y = data
    n_test = len(y) // 5
    model = mc.ScoreDecompositionClassifier().fit(X[n_test:], y[n_test:])
    assert model.score(X[:n_test], y[:n_test]) > 0.97


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_promise_is_kept_by_a_screen_that_does_miss(form):
    X, y = blobs(400, 48, 25, spread=0.5)
    model = mc.ScoreDecompositionClassifier(
        mc.DiscriminantClassifier("lda"), agreement=0.9, rank=24
    ).fit(form(X[2000:]), y[2000:])
    exact = model.decision_function(X[:2000]).argmax(axis=1)
    assert 0.9 <= np.mean(model.predict(form(X[:2000])) == exact) < 1


def test_a_frozen_estimator_is_not_trained_again():
    X, y = blobs(50, 20, 10)
    ridge = RidgeClassifier().fit(X, y)
    model = mc.ScoreDecompositionClassifier(FrozenEstimator(ridge), rank=8, shortlist=50)
    np.testing.assert_array_equal(model.fit(X[:30]).coef_, ridge.coef_)
    np.testing.assert_array_equal(model.predict(X), ridge.predict(X))


def test_the_estimator_never_sees_the_rows_that_are_held_out():
    class Counting(RidgeClassifier):
        def fit(self, X, y):
            seen.append(len(y))
            return super().fit(X, y)

    seen = []
    mc.ScoreDecompositionClassifier(Counting(), rank=4, shortlist=3).fit(*blobs(10, 8, 10))
    assert seen == [80]


def test_no_class_loses_its_last_row():
    y = np.array([0, 1, 2, 2, 3, 3, 3])
    for seed in range(20):
        assert set(
            np.delete(y, Examples(None, y, np.ones(7), 4).hold_out(7, np.random.default_rng(seed)))
        ) == {0, 1, 2, 3}


def test_one_row_a_class_is_enough():
    X, y = blobs(40, 30, 1)
    assert mc.ScoreDecompositionClassifier().fit(X, y).score(X, y) == 1


def test_groups_reach_the_certification():
    X, y = blobs(300, 64, 10)
    model = mc.ScoreDecompositionClassifier(proved=False).fit(X, y, groups=np.arange(len(y)) % 3)
    assert "Too few groups" in model.report_.note


def test_every_class_gives_its_share_of_the_held_out_rows():
    sizes = np.tile([5, 6, 10, 40], 100)
    y = np.repeat(np.arange(400), sizes)
    examples = Examples(None, y, np.ones(len(y)), 400)
    held_out = examples.hold_out(len(y) // 5, np.random.default_rng(0))
    assert len(held_out) == len(y) // 5
    assert np.abs(np.bincount(y[held_out], minlength=400) - sizes / 5).max() < 1.1


def test_an_exact_plan_learns_from_every_row_and_blames_no_one():
    for X, y in (documents(700, 500, 4, length=4), blobs(77, 2, 100)):
        model = mc.ScoreDecompositionClassifier(proved=False).fit(X, y)
        assert model.report_.plan.mode != "screen" and model.report_.promise == 0.99
        assert "every row" in model.report_.note and "Too few" not in model.report_.note
        np.testing.assert_allclose(model.coef_, clone(model.estimator_).fit(X, y).coef_, atol=1e-6)


def test_weights_and_cost_reach_the_estimator():
    X, y = blobs(4, 6, 30, spread=0.5)
    weight, options = 1 + np.arange(120) % 3, {"C": 0.01, "class_weight": {0: 5}}
    model = mc.ScoreDecompositionClassifier(**options).fit(X, y, sample_weight=weight)
    expected = mc.OneVsAllClassifier(**options).fit(X, y, sample_weight=weight)
    np.testing.assert_allclose(model.coef_, expected.coef_)
    with pytest.raises(ValueError, match="frozen"):
        mc.ScoreDecompositionClassifier(expected.head_, C=1).fit(X)


@pytest.mark.parametrize("model", [mc.ScoreDecompositionClassifier(), mc.OneVsAllClassifier()])
def test_an_estimator_changes_its_own_classes(model):
    X, y = blobs(8, 16, 20)
    model.fit(X[y < 7], y[y < 7]).remove_classes([0]).rename_classes({1: 100})
    model.add_classes(X[y == 7], [2] * 20, replace=True)
    assert model.classes_.tolist() == [100, 2, 3, 4, 5, 6]
    assert np.mean(model.predict(X[y == 7]) == 2) > 0.9 and 0 not in model.predict(X)
    assert set(model.predict(X, allowed=[100, 3])) == {100, 3}
    assert set(model.predict(X, min_score=1e9, unknown="?")) == {"?"}
