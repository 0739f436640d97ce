"""A probability says how often the label is right."""

import numpy as np
import pytest
import scipy.sparse
from indexes import compressed, projected
from problems import blobs, decaying
from scipy.special import expit, softmax
from sklearn.calibration import calibration_curve

import manyclass as mc
from manyclass.heads.base import calibration_of
from manyclass.heads.linear import with_link
from manyclass.index.links import Calibration, Link
from manyclass.index.screen.stages import Margin
from manyclass.runtime.logistic import fit_logistic
from manyclass.solvers import lda
from manyclass.solvers.data import Examples, Statistics

FIT = Calibration(-3.0, 0.2, 0.5, 1.0)


def muddled(n_rows, seed):
    """Rows of uneven noise, which no Gaussian or hinge expects."""
    centres, rng = np.random.default_rng(0).normal(size=(60, 24)), np.random.default_rng(seed)
    y = rng.integers(60, size=n_rows)
    noise = rng.normal(size=(n_rows, 24)) * rng.choice([0.3, 1.0, 2.2], (n_rows, 1))
    return np.float32(centres[y] + noise), y


def error(probabilities, is_right):
    accuracy, mean = calibration_curve(is_right, probabilities, n_bins=10, strategy="quantile")
    return np.abs(accuracy - mean).mean()


@pytest.mark.parametrize(
    "model",
    [
        mc.ScoreDecompositionClassifier(),
        mc.OneVsAllClassifier(),
        mc.OneVsAllClassifier("squared"),
        mc.OneVsAllClassifier("logistic", C=0.01),
        mc.DiscriminantClassifier(C=0.002),
        mc.CentroidClassifier(),
        mc.OutputCodeClassifier(),
        mc.LabelTreeClassifier(method="probabilistic"),
    ],
    ids=repr,
)
def test_the_best_labels_probability_is_its_chance(model, tmp_path):
    (X, y), (test, truth) = muddled(9000, 1), muddled(6000, 2)
    mc.save(model.fit(X, y), tmp_path / "model")
    labels, found = mc.load(tmp_path / "model").top_k(test, 1, probabilities=True)
    assert error(found[:, 0], labels[:, 0] == truth) < 0.045
    everything = model.predict_proba(test[:300])
    np.testing.assert_allclose(everything.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(everything.argmax(axis=1), model.predict(test[:300]))
    np.testing.assert_allclose(everything.max(axis=1), found[:300, 0], atol=1e-4)


def test_a_softmax_that_is_true_already_stays():
    X, y = blobs(5, 4, 400, spread=1.0)
    assert calibration_of(mc.DiscriminantClassifier("lda").fit(X, y).head_) is None


def test_with_several_labels_a_row_the_sets_stay_and_the_best_is_true():
    (X, y), (test, truth) = muddled(9000, 1), muddled(6000, 2)
    model = mc.OneVsAllClassifier().fit(
        X, [[label, 60 + label % 2][: 1 + label % 5 // 4] for label in y]
    )
    labels, found = model.top_k(test, 1, probabilities=True)
    is_right = (labels[:, 0] == truth) | ((labels[:, 0] == 60 + truth % 2) & (truth % 5 == 4))
    assert error(found[:, 0], is_right) < 0.045
    passing = [set(model.classes_[row >= 0]) for row in model.decision_function(test[:200])]
    assert list(map(set, model.predict(test[:200]))) == passing


@pytest.mark.parametrize("temperature", [0.02, 1.0, 30.0])
@pytest.mark.parametrize("name", ["softmax", "ovr"])
@pytest.mark.parametrize("k", [1, 2, 7])
def test_every_search_gives_the_links_probabilities(name, temperature, k):
    head, X = decaying(300, 40, 700)
    head = with_link(head, Link(name, temperature, FIT))
    scores = head.decision_function(X[:50]).astype(float)
    second, best = np.sort(scores)[:, -2:].T
    chance = expit(-3 + 0.2 * best + 0.5 * (best - second) + np.sqrt(best - second))
    everything = head.predict_proba(X[:50])
    np.testing.assert_allclose(everything.max(axis=1), chance, rtol=1e-4)
    np.testing.assert_array_equal(everything.argmax(axis=1), scores.argmax(axis=1))
    np.testing.assert_allclose(everything.sum(axis=1), 1, rtol=1e-4)
    fast = compressed(head, projected(head, X, 40, Margin(1e4)), X)
    for model, rows in ((head, X[:50]), (head, scipy.sparse.csr_array(X[:50])), (fast, X[:50])):
        labels, found = model.top_k(rows, k, probabilities=True)
        expected = np.take_along_axis(everything, labels, axis=1)
        np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-3 if model is fast else 1e-6)


def test_a_ranking_that_misses_the_second_class_still_gives_the_heads_probability():
    head, X = decaying(300, 40, 700)
    head = with_link(head, Link("softmax", 1.0, FIT))
    fast = mc.compress(head, X, rank=4, shortlist=3, screen="ranking")
    labels, found = fast.top_k(X[:50], 1, probabilities=True)
    expected = np.take_along_axis(head.predict_proba(X[:50]), labels, axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_rivals_share_the_rest_as_the_softmax_would_and_draws_follow():
    head = with_link(mc.LinearHead(np.eye(4)), Link("softmax", 1.0, Calibration(0, 0, 0, 0)))
    row = np.array([[1.0, 9, 0, 0.5]])
    expected = np.insert(softmax([1, 0, 0.5]) / 2, 1, 0.5)
    np.testing.assert_allclose(head.predict_proba(row)[0], expected)
    drawn = head.sample(row.repeat(20_000, axis=0), random_state=0)
    np.testing.assert_allclose(np.bincount(drawn) / 20_000, expected, atol=0.01)
    assert head.top_k(row, 3, True, allowed=[2])[1].tolist() == [[1]]
    assert head.remove_classes([3]).predict_proba(row)[0, 1] == 0.5


def test_the_logistic_fit_finds_the_numbers_that_drew_the_rows():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(50_000, 3)) * [1, 100, 1] + 7
    is_right = rng.random(50_000) < expit(-10 + features @ [1.5, 0.01, 0])
    found = fit_logistic(features, is_right, np.ones(50_000))[0]
    np.testing.assert_allclose(found, [-10, 1.5, 0.01, 0], rtol=0.05, atol=0.03)


def test_ldas_left_out_scores_are_those_of_a_fit_without_the_row():
    X, y = blobs(5, 4, 6)
    examples, row = Examples(X, y, np.ones(30), 5), np.array([7])
    found = lda.left_out_scores(Statistics.of(examples), examples.take(row), 0.1)[0]
    expected = lda.from_statistics(Statistics.of(examples.without(row)), 0.1).scores(X[row])[0]
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-3)


@pytest.mark.parametrize(
    "model",
    [mc.OneVsAllClassifier("squared"), mc.DiscriminantClassifier("lda"), mc.CentroidClassifier()],
    ids=repr,
)
def test_copies_of_the_training_rows_do_not_make_it_surer(model):
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(100, 150)) / 5, np.arange(5000) % 100
    X = centres[y] + rng.normal(size=(5000, 150))
    model.fit(np.tile(X[:1500], (3, 1)), np.tile(y[:1500], 3))
    labels, found = model.top_k(X[1500:], 1, probabilities=True)
    assert found.mean() == pytest.approx(np.mean(labels[:, 0] == y[1500:]), abs=0.07)


def test_where_every_row_is_right_a_tie_is_still_doubted():
    gaps = np.linspace(1, 2, 200)[:, None]
    intercept, slope = fit_logistic(gaps, np.ones(200, bool), np.ones(200), tie=[0])[0]
    assert expit(intercept) < 0.75 and expit(intercept + 1.5 * slope) > 0.98
