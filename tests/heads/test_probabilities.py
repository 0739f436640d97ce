"""A compressed head's probabilities, for peaked rows and flat ones."""

from dataclasses import replace

import indexes
import numpy as np
import pytest
from problems import clustered, scores64
from scipy.special import expit, softmax

import manyclass as mc
from manyclass.heads.base import link_of
from manyclass.heads.compressed import index_of
from manyclass.index.links import Link
from manyclass.index.questions import TOLERANCE, Tail
from manyclass.screens.proved.sieve import scouting

HEAD, ROWS = clustered(4096, 128, 1300)
X = ROWS[1000:]


@pytest.fixture(scope="module", params=["sieved", "signs", "exact"])
def index(request):
    if request.param == "exact":
        return replace(indexes.exact(HEAD, ROWS[:1000]), tail_margin=None, tolerance=TOLERANCE)
    signs = indexes.in_signs(HEAD, ROWS[:1000] if request.param == "sieved" else None, 1e-9)
    return replace(signs, tail_margin=None, tolerance=TOLERANCE)


@pytest.mark.parametrize("name", ["softmax", "ovr"])
@pytest.mark.parametrize("temperature", [0.02, 0.2, 5])
@pytest.mark.parametrize("k", [1, 5])
def test_with_no_tail_every_row_is_within_the_tolerance(index, name, temperature, k):
    logits = scores64(HEAD, X) / temperature
    odds = softmax(logits, axis=1) if name == "softmax" else expit(logits.clip(-700))
    indices, found = index.most_probable(X, k, Link(name, temperature))
    np.testing.assert_array_equal(indices, HEAD.top_k(X, k)[0])
    truth = np.take_along_axis(odds / odds.sum(axis=1, keepdims=True), indices, axis=1)
    np.testing.assert_allclose(found, truth, atol=TOLERANCE)


def test_the_row_decides_whether_one_search_is_enough(index):
    link = Link("softmax", 0.02)
    rows = X[:20]
    logits = scores64(HEAD, rows) / link.temperature
    assert (np.sum(logits > logits.max(axis=1, keepdims=True) - 16, axis=1) < 64).all()
    assert not np.isnan(index.most_probable_if_peaked(rows, 1, link)[1]).any()
    assert np.isnan(index.most_probable_if_peaked(rows, 1, Link("softmax", 5))[1]).all()


@pytest.mark.parametrize("n_planes", [0, 16])
def test_behind_a_sieve_every_class_counts_once(n_planes):
    """At so high a temperature all classes are alike, so the total is their number."""
    index = indexes.in_signs(HEAD, ROWS[:1000])
    screen = replace(index.screen, sieve=scouting(index.screen.sieve, n_planes))
    index = replace(index, screen=screen, tail=Tail(5, 0.3, 0), tolerance=TOLERANCE)
    found = index.most_probable(X[:60], 2, Link("softmax", 1e12))[1]
    np.testing.assert_allclose(1 / found, HEAD.n_classes, atol=0.01)


@pytest.mark.parametrize("temperature", [0.02, 0.1, 0.3])
def test_a_tail_behind_a_sieve_spoils_no_peaked_row(temperature):
    index = replace(indexes.in_signs(HEAD, ROWS[:1000]), tail=Tail(5, 0, 0), tolerance=TOLERANCE)
    link, truth = Link("softmax", temperature), softmax(scores64(HEAD, X) / temperature, axis=1)
    alone = [index.most_probable(row[None], 1, link)[1][0, 0] for row in X]
    np.testing.assert_array_equal(alone, index.most_probable(X, 1, link)[1][:, 0])
    is_peaked = truth.max(axis=1) > 0.99
    assert is_peaked.any() and np.compress(is_peaked, alone).min() > 0.9


def test_a_tail_is_not_fitted_to_peaked_rows_and_flat_ones_stay_true():
    head = mc.LinearHead(HEAD.weights, HEAD.bias, temperature=0.05)
    fast = indexes.compressed(head, indexes.in_signs(head, ROWS[:1000]), ROWS[:1000])
    assert index_of(fast).tail is None
    for rows in (X, X / 30):
        found = fast.top_k(rows, 1, probabilities=True)[1][:, 0]
        assert np.abs(found - head.predict_proba(rows).max(axis=1)).mean() < TOLERANCE


@pytest.mark.parametrize("agreement", [0.99, 1.0])
@pytest.mark.parametrize("outlier", ["masked", "many masked", "far"])
def test_an_outlying_class_leaves_the_probabilities_true_with_no_rows(outlier, agreement):
    rng = np.random.default_rng(0)
    weights = 0.25 * rng.normal(size=(3000, 128)).astype(np.float32)
    weights[0] += 100 * (outlier == "far")
    bias = -np.vecdot(weights, weights) / 2
    bias[: {"masked": 1, "many masked": 600, "far": 0}[outlier]] = -1e9
    head, rows = mc.LinearHead(weights, bias), weights[-200:] + rng.normal(size=(200, 128))
    found = mc.compress(head, agreement=agreement).top_k(rows, 3, probabilities=True)[1]
    np.testing.assert_allclose(found[:, 0], head.predict_proba(rows).max(axis=1), atol=TOLERANCE)


def test_the_report_times_what_people_ask():
    report = mc.compress(HEAD, ROWS[:300]).report
    assert report.probability_speedup > 0 and report.list_speedup > 0
    assert "with its probability" in str(report) and "for the best ten" in str(report)
    no_link = mc.compress(mc.LinearHead(HEAD.weights, link=None), ROWS[:300]).report
    assert no_link.probability_speedup is None and "probability" not in str(no_link)


@pytest.mark.parametrize(("size", "needs_second_pass"), [(0.1, False), (8, None), (100, False)])
def test_an_exact_scan_counts_by_its_estimates_where_they_are_true_enough(size, needs_second_pass):
    """Small rows are flat but finely rounded, and large ones are peaked."""
    rng = np.random.default_rng(0)
    weights, X = rng.normal(size=(6000, 48)) / 7, np.float32(size * rng.normal(size=(200, 48)))
    index = index_of(fast := mc.compress(mc.LinearHead(np.float32(weights)), agreement=1.0))
    assert index.plan.mode == "exact"
    expected = np.sort(softmax(X @ weights.T, axis=1))[:, :-4:-1]
    np.testing.assert_allclose(fast.top_k(X, 3, probabilities=True)[1], expected, 0.01, 1e-30)
    at_once = index._in_one_search(X, 3, link_of(fast), None, True, index.tail, None)[1]
    assert needs_second_pass in (None, np.isnan(at_once).any())


def test_an_exact_scan_whose_estimates_are_rough_still_gives_true_probabilities():
    head, X = clustered(2048, 64, 100)
    index = index_of(fast := mc.compress(head, agreement=1.0))
    trusting = replace(index, tail=replace(index.tail, depth=2, deviation=0.0))
    expected = softmax(scores64(head, X), axis=1).max(axis=1)
    found = [one.most_probable(X, 1, link_of(fast))[1][:, 0] for one in (index, trusting)]
    ours, theirs = np.abs(np.array(found) / expected - 1).max(axis=1)
    assert ours < 0.01 < theirs


@pytest.mark.parametrize("seed", range(4))
def test_an_exact_scans_probabilities_stay_true_through_edits(seed):
    """New classes are far larger than the old, so they are rougher than the tail expects."""
    rng = np.random.default_rng(seed)
    weights, new = np.float32(rng.normal(size=(5000, 48)) / 7), rng.normal(size=(300, 48))
    X = np.float32(rng.normal(size=(100, 48)) * 10 ** rng.uniform(-2, 1, (100, 1)))
    fast = mc.compress(mc.LinearHead(weights), agreement=1.0)
    grown = fast.add_classes(np.float32(new), classes=np.arange(5000, 5300))
    few = grown.remove_classes(np.arange(3, 5298))
    for head, kept in ((grown, slice(None)), (few, [0, 1, 2, 5298, 5299])):
        expected = np.sort(softmax(X @ np.vstack([weights, new])[kept].T, axis=1))[:, :-4:-1]
        np.testing.assert_allclose(head.top_k(X, 3, probabilities=True)[1], expected, 0.01, 1e-30)
