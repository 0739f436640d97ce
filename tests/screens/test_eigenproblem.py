import numpy as np
import pytest
import scipy.linalg
from problems import decaying, documents, scores64

import manyclass as mc
from manyclass.index.weights.validation import weights_for
from manyclass.screens import eigenproblem, factorise


def the_papers_equations(X, R, rank):
    S = np.column_stack([X, np.ones(len(X))]).T
    values, W = scipy.linalg.eigh(S @ R @ R.T @ S.T, S @ S.T)  # (14)
    values, W = values[::-1][:rank], W[:, ::-1][:, :rank]
    U_sigma = S.T @ W * np.sqrt(values)  # (17)
    return values, U_sigma @ np.linalg.pinv(U_sigma) @ R  # (18)


@pytest.mark.parametrize("teacher", ["labels", "non-linear"])
@pytest.mark.parametrize("max_gram_side", [100, 1])
def test_decompose_solves_the_papers_equations(teacher, max_gram_side, monkeypatch):
    monkeypatch.setattr(eigenproblem, "MAX_GRAM_SIDE", max_gram_side)
    head, X = decaying(25, 10, 200)
    R = np.tanh(scores64(head, X))
    if teacher == "labels":
        R = np.where(np.arange(25) == head.predict(X)[:, None], 1.0, -1.0)
    values, expected = the_papers_equations(X.astype(float), R, 4)
    found = mc.decompose(X, R, 4)
    np.testing.assert_allclose(found.eigenvalues, values, rtol=1e-4)
    np.testing.assert_allclose(found.estimate_scores(X), expected, atol=1e-3)
    np.testing.assert_allclose(found.transform(X).T @ found.transform(X), np.eye(4), atol=1e-4)


@pytest.mark.parametrize("shape", [(80, 12, 200), (12, 80, 200), (40, 60, 25)])
@pytest.mark.parametrize("max_direct_side", [1000, 1])
def test_the_fast_route_gives_decomposes_scores(shape, max_direct_side, monkeypatch):
    monkeypatch.setattr(factorise, "MAX_DIRECT_SIDE", max_direct_side)
    head, X = decaying(*shape, decay=0.7)
    X, rng = X.astype(float), np.random.default_rng(0)
    # The paper's constant feature carries the bias.
    with_ones = np.column_stack([X, np.ones(len(X))])
    joined = weights_for(np.column_stack([head.weights, head.bias]).astype(float))
    factors = factorise.factorise(joined, with_ones, 5, rng, centre=False, shrinkage=0)
    expected = mc.decompose(X, scores64(head, X), 5).estimate_scores(X)
    np.testing.assert_allclose(
        with_ones @ factors.projection @ factors.decoder.T, expected, atol=1e-6
    )


def test_fifty_thousand_sparse_features_and_few_rows():
    X, y = documents(30, 50_000, 10)
    R = np.where(np.arange(30) == y[:, None], 1.0, -1.0)
    np.testing.assert_allclose(mc.decompose(X, R, 30).estimate_scores(X), R, atol=1e-6)

    head = mc.LinearHead(R.T @ X)
    fast = mc.compress(head, X, rank=29, shortlist=2)
    assert np.mean(fast.predict(X) == head.predict(X)) > 0.97


def test_the_rank_is_clamped_and_bad_input_is_refused():
    X = np.random.default_rng(0).normal(size=(20, 3))
    assert mc.decompose(X, X[:, :2], 50).decoder.shape == (2, 2)
    for responses, rank, message in [(X[:5], 1, "5"), (X, 0, "rank"), (X * np.nan, 1, "NaN")]:
        with pytest.raises(ValueError, match=message):
            mc.decompose(X, responses, rank)
