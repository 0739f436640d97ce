"""A second bit for each sign: its error's law, and the native search against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from problems import brute_top_k, clustered, scores64
from sklearn.preprocessing import normalize

import manyclass as mc
from manyclass.heads.compressed import weights_of
from manyclass.index.index import Index
from manyclass.screens.builder import Builder
from manyclass.screens.proved.residual import Residuals
from native import twin

HEAD, ROWS = clustered(5003, 200, 900, noise=1.5)
X = ROWS[600:]


def with_residual(head, X, delta=5e-4, seed=0):
    builder = Builder(weights := weights_of(head), X, np.random.default_rng(seed))
    return Index(weights, builder.proved(delta, with_residual=True))


def bounds_of(index, X):
    """Return each class's bounds by the scan and by both bits, as the format's page has them."""
    screen, residual = index.screen, index.screen.residual
    rounded, spreads = index.encode(X)
    n_signs, n = screen.scan.table.n_signs, len(screen.order)
    norms = np.linalg.norm(
        twin.project_fine(screen.scan.encoder.projector, X)[0][:, :n_signs], axis=1
    )
    spreads = np.sqrt(norms**2 + residual.rounding_gain**2 * (spreads**2 - norms**2))
    signs = np.unpackbits(residual.codes, axis=1, bitorder="little") - 0.5
    rises = rounded[:, :n_signs] @ signs.T * residual.scale
    rises += residual.margin * np.outer(spreads, residual.spread)
    first, second = (
        index.estimate(X, np.empty((len(X), n), "f"), m) for m in (index.rule.margin, 0)
    )
    second[:, screen.order] += rises
    return first, second


def test_the_error_halves_and_stays_orthogonal_to_the_class():
    turned = np.random.default_rng(0).standard_normal((500, 256), np.float32)
    scale = np.vecdot(turned, turned) / np.abs(turned).sum(axis=1)
    found, first = Residuals.of(turned, scale), np.sign(turned) * scale[:, None]
    second = 2.0 * np.unpackbits(found.bits, axis=1, bitorder="little") - 1
    errors = first + found.step[:, None] * second - turned
    np.testing.assert_allclose(found.error, np.linalg.norm(errors, axis=1), rtol=1e-4)
    np.testing.assert_allclose(found.along, abs(np.vecdot(errors, normalize(turned))), atol=1e-4)
    assert np.mean(found.error / np.linalg.norm(first - turned, axis=1)) < 0.52
    assert (found.along < 0.02 * found.error).all()


@pytest.mark.parametrize("calibration", [None, ROWS[:600]])
def test_a_bound_is_under_its_score_no_more_often_than_stated_on_any_rows(calibration):
    unlike = np.float32(np.random.default_rng(1).standard_t(2, (100, 200)) * 7 + 3)
    for rows in (X[:100], unlike):
        index = with_residual(HEAD, calibration, delta=0.04)
        first, second = bounds_of(index, rows)
        exact, share = scores64(HEAD, rows), 0.04 / (2 if calibration is None else 8)
        assert np.mean(first < exact) <= share and np.mean(second < exact) <= share
        assert np.mean(second - exact) < 0.7 * np.mean(first - exact)


def test_under_a_fixed_floor_it_keeps_the_classes_whose_two_bounds_reach_it(kernels):
    index = with_residual(HEAD, None)
    # Under a negative margin, it drops some classes that do reach the floor.
    index = index.with_screen(
        replace(index.screen, residual=replace(index.screen.residual, margin=-0.5))
    )
    exact, (first, second) = scores64(HEAD, X[:60]), bounds_of(index, X[:60])
    floors = np.sort(exact)[:, -30, None] - 1e-3
    found = index.near_best(X[:60], 31, 31, floors[:, 0], 0 * floors[:, 0], None)[0]
    is_found = np.array([np.isin(np.arange(HEAD.n_classes), row) for row in found])
    is_kept, reaches = (first >= floors) & (second >= floors), exact >= floors
    assert is_found[reaches & is_kept].all()
    # The others are found only if they are among the leaders that give a row its first floor.
    assert np.sum(reaches & ~is_kept) > max(100, 2 * np.sum(is_found & ~is_kept))


@pytest.mark.parametrize("calibration", [None, ROWS[:600]])
@pytest.mark.parametrize("k", [1, 40])
def test_lists_are_found_with_fewer_classes_scored(calibration, k):
    index = with_residual(HEAD, calibration)
    found, without = index.best(X, k)[0], index.with_screen(replace(index.screen, residual=None))
    assert np.mean(found == brute_top_k(HEAD, X, k)) > 0.995
    assert index.work(X, k).verified < without.work(X, k).verified


def test_classes_that_are_equal_or_zero_get_their_bits():
    weights = np.random.default_rng(0).normal(size=(600, 64)).astype(np.float32)
    weights[:300] = 0
    head = mc.LinearHead(weights)
    found = with_residual(head, None).best(weights[300:], 3)[0]
    assert np.mean(found == brute_top_k(head, weights[300:], 3)) > 0.995
