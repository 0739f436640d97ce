"""Native coordinate descent against its NumPy twin: the same dual, solved plainly."""

import numpy as np
import pytest
import scipy.sparse
from problems import blobs
from scipy.optimize import brentq
from scipy.special import expit

from manyclass import _native
from manyclass.runtime.rows import to_native


def best_alpha(loss, alpha, margin, q, cost):
    if loss == "logistic":
        return cost * expit(brentq(lambda z: z + margin + q * (cost * expit(z) - alpha), -1e4, 1e4))
    if loss == "hinge":
        return np.clip(alpha + (1 - margin) / q, 0, cost)
    free = (1 - margin + q * alpha) / (q + 0.5 / cost)
    return free if loss == "squared" else max(free, 0)


def twin_binary(X, signed_costs, loss):
    signed = np.column_stack([X, np.ones(len(X))]) * np.sign(signed_costs)[:, None]
    alpha, scorer = np.zeros(len(X)), np.zeros(signed.shape[1])
    for i in np.random.default_rng(0).integers(len(X), size=400 * len(X)):
        row = signed[i]
        change = (
            best_alpha(loss, alpha[i], row @ scorer, row @ row, abs(signed_costs[i])) - alpha[i]
        )
        alpha[i] += change
        scorer += change * row
    return scorer


def twin_crammer_singer(X, y, cost, n_classes):
    X = np.column_stack([X, np.ones(len(X))])
    alpha, scorers = np.zeros((len(X), n_classes)), np.zeros((n_classes, X.shape[1]))
    for i in np.random.default_rng(0).integers(len(X), size=400 * len(X)):
        own = np.arange(n_classes) == y[i]
        heights = (scorers @ X[i] + ~own) / (X[i] @ X[i]) + cost * own - alpha[i]
        level = np.max((np.sort(heights)[::-1].cumsum() - cost) / np.arange(1, n_classes + 1))
        change = cost * own - np.maximum(heights - level, 0) - alpha[i]
        alpha[i] += change
        scorers += np.outer(change, X[i])
    return scorers


FORMS = [np.asarray, scipy.sparse.csr_array]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "logistic", "squared"])
def test_binary_descent_matches_the_twin(kernels, form, loss):
    X, y = blobs(2, 19, 12, spread=0.3)
    X, rows = (X / 3 + 0.5).astype("f4"), np.arange(3, 24)
    signed_costs = ((2 * y - 1) * np.linspace(0.5, 2, 24)).astype("f4")[rows]
    scorer = np.zeros(20, "f4")
    done = _native.Trainer(to_native(form(X))).binary(
        loss, rows, signed_costs, np.zeros(21, "f4"), scorer, 1e-7, 10_000
    )
    np.testing.assert_allclose(scorer, twin_binary(X[rows], signed_costs, loss), atol=3e-3)
    assert done.primal == pytest.approx(done.dual, rel=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_crammer_singer_matches_the_twin(kernels, form):
    X, y = blobs(4, 19, 6, spread=0.3)
    X, scorers = (X / 3 + 0.5).astype("f4"), np.zeros((4, 20), "f4")
    classes = ((y[:, None] + np.arange(4)) % 4).astype("i4").ravel()
    lists = np.arange(25) * 4, classes, np.zeros(96, "f4")
    descent = _native.Trainer(to_native(form(X)))
    descent.crammer_singer(np.arange(24), np.full(24, 0.7, "f4"), *lists, scorers, 1e-7, 5000)
    np.testing.assert_allclose(scorers, twin_crammer_singer(X, y, 0.7, 4), atol=3e-3)
