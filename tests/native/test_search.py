from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from indexes import builder_of, exact, projected, with_scan
from problems import brute_top_k, decaying, scores64

import manyclass as mc
from manyclass import _native
from manyclass.heads.compressed import weights_of
from manyclass.index.index import Index
from manyclass.index.links import Link
from manyclass.index.screen.encoders import RoundedProjector
from manyclass.index.screen.rounding import round_into
from manyclass.index.screen.stages import Margin, NearLeaders, Shortlist, shortlist_of
from manyclass.index.weights.by_feature import round_by_feature
from native import twin

# Classes, features, rank and rows, on both sides of every tile and chunk.
SHAPES = [(2, 1, 1, 1), (17, 3, 2, 5), (31, 33, 17, 7), (97, 129, 65, 13), (333, 300, 130, 100)]


def problem(shape):
    n_classes, n_features, _, n_rows = shape
    head, X = decaying(n_classes, n_features, n_rows + 50, decay=0.98)
    return head, X, X[:n_rows]


def as_ranking(search, margin=0.0, limit=0):
    """The same table behind a projection in int8."""
    encoder = search.screen.scan.encoder
    codes, grids = round_by_feature(encoder.weights[:, : encoder.rank].T)
    encoder = RoundedProjector(encoder.rank, codes, grids, encoder.bias)
    return with_scan(search, encoder=encoder, rule=NearLeaders(margin, limit), ranks=True)


def searches(shape):
    head, rows, X = problem(shape)
    yield (at_low_rank := projected(head, rows, shape[2])), X
    yield exact(head, rows), X
    yield as_ranking(at_low_rank), X


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_are_encoded_as_the_twin_does(kernels, shape):
    for search, X in searches(shape):
        rounded, spreads = search.encode(X)
        expected, step, expected_spreads = twin.encode(search.screen, X)
        steps_apart = abs(rounded - expected) / step[:, None]
        assert steps_apart.max() < 1.01
        assert np.mean(steps_apart > 0.01) < 0.002  # only a value half way between two codes
        np.testing.assert_allclose(spreads, expected_spreads, rtol=2e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("margin", [0.0, 2.5])
def test_the_scan_matches_the_twin(kernels, shape, margin):
    for search, X in searches(shape):
        found = search.estimate(X, np.empty((len(X), shape[0]), np.float32), margin)
        expected = twin.bounds(search.screen, X, *search.encode(X), margin)
        np.testing.assert_allclose(found, expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("shortlist", "k"), [(1, 1), (4, 1), (3, 5), (40, 20)])
@pytest.mark.parametrize("refine", [False, True])
def test_a_shortlist_is_verified_as_the_twin_does(kernels, shape, shortlist, k, refine):
    (head, rows, X), k = problem(shape), min(k, shape[0])
    search = projected(head, rows, shape[2], Shortlist(shortlist), refined=refine)
    estimates = twin.bounds(search.screen, X, *search.encode(X), 0)
    expected = twin.verify_shortlist(estimates, scores64(head, X), shortlist, k)
    np.testing.assert_array_equal(search.best(X, k)[0], expected)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("margin", "limit", "k"), [(0.0, 9, 1), (0.7, 3, 1), (1.5, 7, 4)])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_ranking_verifies_the_classes_near_its_top(kernels, shape, margin, limit, k, form):
    (head, rows, X), k = problem(shape), min(k, shape[0])
    search = as_ranking(projected(head, rows, min(shape[2], 6)), margin, limit)
    estimates = twin.bounds(search.screen, X, *search.encode(form(X)), 0)
    expected, n_near = twin.verify_near_leaders(estimates, scores64(head, X), margin, limit, k)
    np.testing.assert_array_equal(search.best(form(X), k)[0], expected)
    np.testing.assert_array_equal(search.winners(form(X)), search.best(form(X), 1)[0][:, 0])
    opposed = n_near * (n_near > 1)  # a label alone needs no score
    assert search.work(form(X), k).verified == pytest.approx(opposed.mean(), rel=0.02)


@pytest.mark.parametrize("routed", [False, True])
def test_the_margin_rule_finds_every_winner_that_the_twins_bounds_admit(kernels, routed):
    head, X = decaying(1500, 40, 900)
    search = projected(head, X, 16, Margin(1.0), route_margin=1.0 if routed else None)
    screen = search.screen

    rounded, spreads = search.encode(X)
    scores = scores64(head, X)
    winners, rival, rows = scores.argmax(axis=1), np.sort(scores)[:, -2], np.arange(len(X))
    admitted = twin.bounds(screen, X, rounded, spreads, 1.0)[rows, winners] > rival + 1e-3
    if routed:
        route = screen.stages[0]
        bucket = np.argsort(screen.order)[winners] // route.bucket_size
        by_bucket = twin.scan(route.table, rounded, spreads, 1.0)[rows, bucket]
        admitted &= by_bucket + X @ screen.mean_class > rival + 1e-3
        assert search.work(X, 1).scanned < 0.8 * head.n_classes
    assert 0.5 < admitted.mean() < 1
    np.testing.assert_array_equal(search.best(X, 1)[0][admitted, 0], winners[admitted])


@pytest.mark.parametrize("width", [8, 16, 128, 144, 1024])
def test_aligned_extremes_do_not_overflow_the_sums(kernels, width):
    signs = np.random.default_rng(0).choice([-1, 1], width)
    few = np.arange(width) < 2
    patterns = np.array([np.ones(width), signs, few, np.arange(width) % 4 < 2], np.float32)
    weights = np.vstack([patterns, -patterns])
    head = mc.LinearHead(weights)
    full = builder_of(head, weights).full_width
    full.balancer = replace(full.balancer, gain=np.ones(width, np.float32))
    round_into(full.table, slice(None), weights)
    search = Index(weights_of(head), full.screen())
    assert twin.half_norms(twin.class_codes(search.screen.scan.table)).max() <= 181
    found = search.estimate(weights, np.empty((8, 8), np.float32))
    expected = twin.bounds(search.screen, weights, *search.encode(weights), 0)
    np.testing.assert_allclose(found, expected, atol=1e-5 * width)


@given(st.integers(2, 130), st.integers(1, 800), st.integers(1, 140), st.integers(1, 20))
def test_plain_scoring_matches_float64(kernels, n_classes, n_features, n_rows, k):
    rng = np.random.default_rng(n_rows)
    # Small integers make every sum exact, and ties common.
    weights, X = (rng.integers(-2, 3, (n, n_features)).astype("f4") for n in (n_classes, n_rows))
    head = mc.LinearHead(weights, rng.integers(3, size=n_classes))
    expected = brute_top_k(head, X, k)
    for rows in (X, scipy.sparse.csr_array(X)):
        labels, scores = head.top_k(rows, k)
        np.testing.assert_array_equal(labels, expected)
        np.testing.assert_array_equal(scores, np.take_along_axis(scores64(head, X), expected, 1))


@given(
    st.integers(2, 130),
    st.integers(1, 300),
    st.integers(1, 20),
    st.integers(-20, 15),
    st.integers(0, 7),
)
def test_rounded_weights_give_sparse_rows_the_same_bits(
    kernels, n_classes, n_features, k, size, likeness
):
    rng = np.random.default_rng(n_features)
    weights = rng.standard_t(2, (n_classes, n_features)) * 10.0**-likeness + rng.normal(
        size=n_features
    )
    weights[::3] = weights[0]
    bias = rng.normal(size=n_classes) * 10.0**-likeness + rng.choice([0, 0, 1000, -1e9], n_classes)
    X = scipy.sparse.csr_array(
        rng.normal(size=(30, n_features)) * (rng.random((30, n_features)) < 0.3)
    )
    arrays = np.float32(weights * 10.0**size), bias * 10.0**size
    expected = mc.LinearHead(*arrays).top_k(X, k)
    with mock.patch("manyclass.index.weights.base.rounding_pays", return_value=True):
        np.testing.assert_equal(mc.LinearHead(*arrays).top_k(X, k), expected)


def test_sparse_rows_are_screened_like_dense_ones(kernels):
    head, X = decaying(200, 150, 300)
    X[abs(X) < 1.2] = 0
    search = projected(head, X, 24, Shortlist(6))
    dense, sparse = search.best(X, 3), search.best(scipy.sparse.csr_array(X), 3)
    np.testing.assert_array_equal(sparse[0], dense[0])
    np.testing.assert_allclose(sparse[1], dense[1], atol=1e-4)


@pytest.mark.parametrize("link", ["softmax", "ovr"])
@given(st.integers(2, 300), st.integers(1, 8), st.floats(-2, 2), st.floats(-100, 100))
def test_probabilities_match_the_twin(kernels, link, n_classes, k, log_temperature, level):
    scores = (level + 5 * np.random.default_rng(k).normal(size=(7, n_classes))).astype("f4")
    link = Link(link, 10**log_temperature)
    indices = twin.best(scores, k).astype(np.int32)
    found = np.take_along_axis(scores, indices, axis=1)
    expected = twin.probabilities(link, (indices, found), scores.astype(float))
    _native.normalise(link.native(n_classes), indices, found, scores)
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-36)


@pytest.mark.parametrize("shortlist", [0, 5])
def test_a_screens_probabilities_match_the_twin(kernels, shortlist):
    head, rows, X = problem(SHAPES[-1])
    search = replace(projected(head, rows, 40, shortlist_of(shortlist)), tail_margin=0.5)
    best, link = search.best(X, 3), Link("softmax", 2.0)
    bounds = twin.bounds(search.screen, X, *search.encode(X), 0.5)
    mixed = twin.with_likeliest(bounds, scores64(head, X), 16 if shortlist else 0)
    expected = twin.probabilities(link, best, np.minimum(mixed, best[1][:, -1:]))
    np.testing.assert_allclose(search.most_probable(X, 3, link)[1], expected, rtol=1e-3)


@pytest.mark.parametrize("kind", range(3))
def test_every_instruction_set_gives_the_same_bits(monkeypatch, kind):
    search, X = list(searches(SHAPES[-1]))[kind]
    results = []
    for name in _native.supported_kernels():
        monkeypatch.setenv("MANYCLASS_KERNELS", name)
        fresh = with_scan(search, rule=NearLeaders(1.0, 0) if kind == 2 else Margin(1.0))
        best, estimates = fresh.best(X, 3), fresh.estimate(X, np.empty((100, 333), "f4"))
        odds = [fresh.most_probable(X, 3, Link(link, 0.7)) for link in ("softmax", "ovr")]
        results.append([*best, estimates, *odds])
    for result in results:
        np.testing.assert_equal(result, results[-1])


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("MANYCLASS_KERNELS", "z80")
    with pytest.raises(ValueError, match="portable"):
        _native.kernels()
