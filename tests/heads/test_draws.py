import numpy as np
import pytest
from problems import decaying
from scipy.special import expit, softmax
from scipy.stats import chisquare

import manyclass as mc
from manyclass import _native

HEAD, ROWS = decaying(3000, 128, 6000)
X = ROWS[4000:]


def test_the_noise_is_its_twins(kernels):
    def mixed(x):
        x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
        x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
        return x ^ x >> 16

    seeds = np.random.default_rng(0).integers(2**64, size=9, dtype=np.uint64)
    classes = np.tile(np.arange(20_001, dtype=np.int32), (9, 1))
    _native.add_noise(seeds, classes, noise := np.zeros(classes.shape, np.float32))
    low, high = seeds.astype(np.uint32)[:, None], (seeds >> 32).astype(np.uint32)[:, None]
    bits = mixed(mixed(classes.astype(np.uint32) ^ low) + high) >> 1
    np.testing.assert_allclose(noise, -np.log(-np.log1p(-(bits + 0.5) / 2**31)), atol=1e-5)


@pytest.mark.parametrize("link", ["softmax", "ovr"])
@pytest.mark.parametrize(
    "asked", [{}, {"temperature": 0.6}, {"top_k": 4}, {"top_p": 0.7}, {"top_k": 6, "top_p": 0.8}]
)
def test_draws_follow_the_truncated_probabilities(link, asked):
    scores = np.linspace(2, -2, 12)
    head = mc.LinearHead(
        np.c_[np.r_[scores, 9]], np.r_[np.zeros(12), -np.inf], link=link, temperature=2
    )
    odds = np.exp(scores / 2) if link == "softmax" else expit(scores / 2)
    odds = softmax(np.log(odds[: asked.get("top_k")]) / asked.get("temperature", 1))
    odds = odds[odds.cumsum() - odds < asked.get("top_p", 1)]
    counts = np.bincount(head.sample(np.ones((40_000, 1)), **asked, random_state=0))
    assert chisquare(counts, 40_000 * odds / odds.sum()).pvalue > 0.001


@pytest.fixture(scope="module", params=[0.99, 1.0])
def fast(request):
    return mc.compress(HEAD, ROWS[:4000], agreement=request.param)


@pytest.mark.parametrize(
    "asked", [{}, {"temperature": 0.3}, {"top_k": 50}, {"top_p": 0.9}, {"top_p": 0.2}]
)
def test_a_compressed_head_draws_what_the_exact_one_does(fast, asked):
    assert fast.report.plan.mode != "plain"
    drawn, exact = (own.sample(X, **asked, random_state=1) for own in (fast, HEAD))
    assert np.mean(drawn == exact) >= (0.999 if fast.report.promise == 1 else 0.98)
    assert np.mean(drawn == HEAD.predict(X)) < 0.9
    assert np.array_equal(drawn, fast.sample(X, **asked, random_state=1, n_jobs=2))


def test_an_edited_head_never_draws_a_removed_class(fast):
    gone = np.unique(HEAD.sample(X, random_state=2))[:300]
    edited = fast.remove_classes(gone).add_classes(X[:2] / 2, None, [3000, 3001])
    for asked in ({}, {"top_p": 0.9}):
        drawn, exact = (own.sample(X, **asked, random_state=2) for own in (edited, edited.head))
        assert not np.isin(drawn, gone).any() and np.mean(drawn == exact) >= 0.98


@pytest.mark.parametrize("bad", [{"temperature": -1}, {"top_k": 0}, {"top_p": 0}, {"top_p": 90}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        HEAD.sample(X, **bad)


def test_no_temperature_is_the_best_class():
    assert np.array_equal(HEAD.sample(X, temperature=0), HEAD.predict(X))
