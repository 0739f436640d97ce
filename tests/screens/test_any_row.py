"""The screen for any row, and the default's promise on rows unlike the calibration's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from indexes import in_signs
from problems import brute_top_k, clustered, decaying, scores64
from scipy.stats import norm

import manyclass as mc
from manyclass.screens.proved.laws import proved_margin

N_CLASSES, N_ROWS = 1300, 400


def low_rank(weights, X, rng):
    return weights[:, :5] @ rng.normal(size=(5, weights.shape[1])), X


def heavy_tails(weights, X, rng):
    return rng.standard_t(1.5, weights.shape), rng.standard_t(1.5, X.shape)


def twins(weights, X, rng):
    return weights[rng.integers(20, size=len(weights))] + weights / 50, X


def one_huge_feature(weights, X, rng):
    huge = np.where(np.arange(X.shape[1]) == 3, 1000, 1)
    return (weights * huge, X) if rng.random() < 0.5 else (weights, X * huge)


def far_from_the_origin(weights, X, rng):
    shift = 100 * rng.normal(size=X.shape[1])
    return weights - np.outer(weights @ shift, shift) / (shift @ shift), X + shift


def copied_classes(weights, X, rng):
    """Each row's winner owes its place to its own direction alone, which no sample could show."""
    return weights, X / 2 + weights[rng.integers(len(weights), size=len(X))]


def unequal_norms(weights, X, rng):
    weights = weights * rng.lognormal(0, 1, (len(weights), 1))
    return copied_classes(weights, X, rng)


def one_direction(weights, X, rng):
    return weights, X[0] + X / 20


AWKWARD = (
    *(low_rank, heavy_tails, twins, one_huge_feature, far_from_the_origin),
    *(copied_classes, unequal_norms, one_direction),
)


@pytest.mark.parametrize("awkward", AWKWARD)
@settings(max_examples=8)
@given(st.integers(64, 300), st.booleans(), st.integers(0, 10**6))
def test_it_keeps_its_promise_on_awkward_heads_and_rows(awkward, n_features, has_rows, seed):
    rng = np.random.default_rng(seed)
    usual = [rng.normal(size=(n, n_features)) for n in (N_CLASSES, N_ROWS, N_ROWS)]
    weights, X = map(np.float32, awkward(*usual[:2], rng))
    head = mc.LinearHead(weights, rng.normal(size=N_CLASSES))
    index = in_signs(head, np.float32(usual[2]) if has_rows else None)
    assert index.is_proved and index.plan.sieved == has_rows
    assert np.mean(index.winners(X) == head.predict(X)) >= 0.99
    found, exact = index.best(X, 10)[0], head.top_k(X, 10)[0]
    assert np.mean(list(map(np.isin, exact, found))) >= 0.99
    # The proof is of every class's bound, and not only of the winner's.
    bounds = index.estimate(X, np.empty((N_ROWS, N_CLASSES), "f4"), index.plan.margin)
    assert np.mean(bounds < scores64(head, X)) < 2e-3


@pytest.mark.parametrize("chance", [5e-3, 5e-4, 1e-6])
def test_the_margin_is_a_little_over_the_normal_quantile(chance):
    assert 1 < proved_margin(chance, 768) / norm.isf(chance) < 1.15


def test_with_no_rows_a_large_head_gets_a_proved_screen():
    head, X = decaying(20_000, 256, 500, decay=0.97)
    fast = mc.compress(head)
    assert (fast.report.proved, fast.report.plan.bits, fast.report.promise) == (True, 1, 0.99)
    assert "proved with 95% confidence" in str(fast.report)
    assert np.mean(fast.predict(X) == brute_top_k(head, X, 1)[:, 0]) >= 0.99
    assert mc.compress(head, agreement=1.0).report.plan.mode != "screen"


@pytest.fixture(scope="module")
def half_calibrated():
    """Calibration rows show classes from one side of the head, and the others from the other."""
    head, X = clustered(24_000, 128, 6000)
    is_shown = head.weights[head.predict(X), 0] > 0
    return head, mc.compress(head, X[is_shown]), X[~is_shown]


def test_the_default_is_proved_and_stands_unseen_classes(half_calibrated):
    head, fast, X = half_calibrated
    assert fast.report.plan.sieved and fast.report.plan.route_margin is None
    assert fast.report.proved and "proved with 95% confidence" in str(fast.report)
    assert np.mean(fast.predict(X) == head.predict(X)) >= 0.99
    found, exact = (model.top_k(X[:300], 50)[0] for model in (fast, head))
    assert np.mean(list(map(np.isin, exact, found))) >= 0.99


def test_added_classes_of_any_kind_are_found_with_no_calibration(half_calibrated):
    _, fast, _ = half_calibrated
    rng = np.random.default_rng(0)
    strangers = np.float32(rng.normal(size=(300, 128)) * 0.97 ** np.arange(128)[::-1] * 2)
    more = fast.add_classes(strangers, -np.vecdot(strangers, strangers) / 2)
    assert more.report.promise == 0.99
    np.testing.assert_array_equal(more.predict(strangers), fast.n_classes + np.arange(300))


@pytest.mark.parametrize(("shape", "noise"), [((4000, 128), 0.3), ((2500, 1400), 1.0)])
def test_the_default_stands_rows_that_are_noisier_or_cleaner(shape, noise):
    head, X = clustered(*shape, 6000, noise=noise)
    fast = mc.compress(head, X)
    assert fast.report.proved
    for other in (0, 1, 4):
        rows = clustered(*shape, 3000, noise=other)[1]
        assert np.mean(fast.predict(rows) == head.predict(rows)) >= 0.99


@pytest.mark.parametrize(("n_features", "least"), [(48, -np.inf), (256, 0.8)])
def test_rows_of_one_cluster_calibrate_for_the_others_and_for_larger_rows(n_features, least):
    rng = np.random.default_rng(0)
    mix, clusters = rng.normal(size=(24, n_features)) / 5, np.arange(8000) % 50
    latent = rng.normal(size=(50, 24))[clusters] + 0.6 * rng.normal(size=(8000, 24))

    def rows(classes, noise=0.4):
        noisy = latent[classes] + noise * rng.normal(size=(len(classes), 24))
        return np.float32((noisy @ mix).clip(least) - max(least, 0))

    weights = rows(np.arange(8000), 0)
    head = mc.LinearHead(weights, -np.vecdot(weights, weights) / 2)
    fast = mc.compress(head, rows(50 * rng.integers(160, size=4000)))
    assert fast.report.proved
    for scale in (1, 3):
        X = scale * rows(rng.integers(8000, size=1500))
        assert np.mean(fast.predict(X) == scores64(head, X).argmax(axis=1)) >= 0.99
