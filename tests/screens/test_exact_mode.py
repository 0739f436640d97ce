from itertools import product
from unittest import mock

import indexes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import clustered, decaying, scores64

import manyclass as mc
from manyclass.heads.compressed import index_of, weights_of
from manyclass.index.index import Index
from manyclass.index.screen.full_width import FourBitFullWidth, FullWidth
from manyclass.runtime.moments import Moments
from manyclass.runtime.threads import map_threads
from native import twin

exponents = st.integers(-15, 15)


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(1, 200), exponents, exponents, st.integers(0, 6))
def test_exact_mode_is_the_heads_answer(kernels, seed, n_features, w_size, x_size, unevenness):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(120, n_features)) * 10.0 ** rng.uniform(-unevenness, 0, (120, 1))
    weights *= 10.0 ** rng.uniform(-unevenness, 0, n_features)
    weights[40:60] = weights[:20]  # duplicates
    weights[60:80] = weights[:20] * (1 + 1e-6 * rng.normal(size=(20, n_features)))  # near-ties
    bias = np.tile(rng.normal(size=20), 6) * 10.0 ** (w_size + x_size) * (seed % 2)
    head = mc.LinearHead((weights * 10.0**w_size).astype(np.float32), bias)
    calibration = rng.normal(size=(30, n_features)) + 5 * rng.normal(size=n_features)
    far = rng.normal(size=(30, n_features)) * 10.0 ** rng.uniform(-4, 4, (30, 1))
    X = (np.vstack([calibration, far, 0 * far[:1]]) * 10.0**x_size).astype(np.float32)

    search = Index(weights_of(head), FullWidth(weights_of(head), Moments.of(X[:30])).screen())
    indices, scores = search.best(X, 3)
    np.testing.assert_equal((indices, scores), head.top_k(X, 3))
    coarse = indexes.exact(head, X[:30], bits=4)
    np.testing.assert_equal(coarse.best(X, 3), (indices, scores))
    exact = scores64(head, X)
    size = abs(X.astype(float)) @ abs(head.weights.astype(float)).T + abs(head.bias)
    shortfall = -np.sort(-exact)[:, :3] - np.take_along_axis(exact, indices, axis=1)
    assert np.all(shortfall <= 1e-5 * size.max(axis=1, keepdims=True) + 1e-37)


def test_exact_mode_verifies_few_classes():
    head, X = decaying(3000, 200, 300, decay=0.99)
    fast = mc.compress(head, X, agreement=1.0)
    assert fast.report.plan.mode == "exact"
    assert index_of(fast).work(X, 1).verified < 100


def test_four_bits_are_chosen_where_bytes_are_the_limit():
    head, X = clustered(20_000, 256, 100, noise=0.3)
    bits = [mc.compress(head, X, agreement=1.0, batch_size=n).report.plan.bits for n in (1, 1000)]
    assert bits == [4, 8]


def rounding_errors(full, head):
    """Each class's weights less their rounded form, in the rows' own units."""
    table = full.part(np.arange(head.n_classes)).scan.table
    rounded = twin.class_codes(table)[:, : head.n_features] * table.scale[:, None]
    return (head.weights - full.mean_class) / full.balancer.gain - rounded


@pytest.mark.parametrize("kind", [FullWidth, FourBitFullWidth])
@pytest.mark.parametrize("worst", ["the classes' errors", "the row's errors", "float32"])
@pytest.mark.parametrize("seed", range(6))
def test_the_bound_holds_where_rounding_does_its_worst(kernels, kind, worst, seed):
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1.0, 1.0], (64, 64))
    weights, calibration = np.vstack([signs, -signs]), rng.normal(size=(50, 64))
    if worst == "the classes' errors":  # one weight sets the step, and the rest round to zero
        weights = np.vstack([np.eye(64), -np.eye(64)]) + weights / 300
    elif worst == "float32":
        weights, calibration = weights / 1e3 + rng.normal(size=64), calibration / 1e3 + 1e3
    head = mc.LinearHead(weights.astype(np.float32))
    full = kind(weights_of(head), Moments.of(calibration.astype(np.float32)))
    if worst == "the classes' errors":  # whole numbers, which lose nothing to rounding themselves
        balanced = np.sign(rounding_errors(full, head))
    elif worst == "the row's errors":  # one value sets the step, and the rest round to zero
        balanced = np.column_stack([np.ones(128), weights[:, 1:] / 129])
    else:
        balanced = np.zeros((1, 64))
    X = (full.balancer.mean + balanced / full.balancer.gain).astype(np.float32)

    search = Index(weights_of(head), full.screen())
    bounds = search.estimate(X, np.empty((len(X), 128), np.float32), 1.0)
    indices, scores = head.top_k(X, 128)
    assert np.all(np.take_along_axis(bounds, indices, axis=1) >= scores)


@pytest.mark.parametrize("k", [1, 7])
def test_threads_that_share_a_row_give_its_own_answer(monkeypatch, k):
    monkeypatch.setattr("manyclass.index.best._MIN_THREAD_BYTES", 1)
    head, X = decaying(6000, 128, 40, decay=0.99)
    fast = mc.compress(head, X, agreement=1.0).add_classes(np.vstack([X[:2], head.weights[:3000]]))
    assert fast.report.plan.mode == "exact"
    with mock.patch("manyclass.index.best.map_threads", wraps=map_threads) as shared:
        for model, row in product((fast, fast.head), X[:10, None]):
            np.testing.assert_equal(model.top_k(row, k, n_jobs=3), fast.head.top_k(row, k))
    assert shared.call_count == 20
