import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from problems import decaying
from scipy.special import expit

import manyclass as mc
from manyclass.heads.compressed import weights_of


def random(shape, density, seed):
    rng = np.random.default_rng(seed)
    return scipy.sparse.random_array(
        shape,
        density=density,
        format="csr",
        dtype=np.float32,
        random_state=rng,
        data_sampler=rng.standard_normal,
    )


@given(
    st.integers(2, 70), st.integers(1, 40), st.integers(1, 20), st.booleans(), st.integers(0, 99)
)
def test_every_answer_is_the_dense_heads(n_classes, n_features, k, has_dense_rows, seed):
    weights, X = random((n_classes, n_features), 0.2, seed), random((9, n_features), 0.4, seed + 1)
    X, bias = (
        X.toarray() if has_dense_rows else X,
        np.random.default_rng(seed).normal(size=n_classes),
    )
    heads = [mc.LinearHead(own, bias) for own in (weights, weights.toarray())]
    heads += [head.add_classes(weights[:1] * 2, [0.1]).remove_classes([0]) for head in heads]
    assert (heads[0].weights != weights).nnz == 0 and scipy.sparse.issparse(heads[2].weights)
    for sparse, dense in (heads[:2], heads[2:]):
        some = dense.classes[::2]
        np.testing.assert_allclose(
            sparse.decision_function(X), dense.decision_function(X), atol=1e-5
        )
        for asked in ({}, {"probabilities": True}, {"allowed": some}, {"allowed": [some] * 9}):
            ours, theirs = sparse.top_k(X, k, **asked), dense.top_k(X, k, **asked)
            assert np.array_equal(ours[0], theirs[0])
            np.testing.assert_allclose(ours[1], theirs[1], atol=1e-5)


def test_a_head_too_large_to_be_dense_is_saved_searched_and_compressed(tmp_path):
    weights, X = random((70_000, 2_000_000), 1e-6, 0), random((600, 2_000_000), 5e-5, 1)
    mc.save(mc.compress(mc.LinearHead(weights), X), tmp_path / "model")
    loaded, exact = mc.load(tmp_path / "model"), (X[:50] @ weights.T).toarray()
    assert np.array_equal(loaded.predict(X[:50]), exact.argmax(1)) and loaded.head.n_classes > 2**16
    assert (mc.load_head(tmp_path / "model").weights != weights).nnz == 0


@pytest.mark.parametrize("has_dense_rows", [False, True])
def test_a_screen_is_chosen_where_the_lists_are_long(has_dense_rows):
    dense, X = decaying(3000, 200, 4000, decay=0.8)
    head = mc.LinearHead(scipy.sparse.csr_array(dense.weights * (np.arange(200) % 2)), dense.bias)
    X = X if has_dense_rows else scipy.sparse.csr_array(X * (X > 0))
    fast = mc.compress(head, X[:3000], proved=False)
    assert fast.report.plan.mode == "screen" and weights_of(fast) is weights_of(head)
    assert np.mean(fast.predict(X[3000:]) == head.predict(X[3000:])) >= 0.98


@pytest.mark.parametrize("shape", [(60, 400), (3100, 3200)])
def test_factors_are_those_of_the_dense_head(shape):
    weights, X = random(shape, 0.01, 0), random((300, shape[1]), 0.05, 1)
    ours, theirs = (
        mc.compress(mc.LinearHead(own), X, rank=8, shortlist=0)
        for own in (weights, weights.toarray())
    )
    estimates = theirs.estimate_scores(X[:20])
    np.testing.assert_allclose(
        ours.estimate_scores(X[:20]), estimates, atol=0.03 * np.ptp(estimates)
    )


def test_int8_is_within_half_a_step_of_each_features_largest():
    weights = weights_of(mc.LinearHead(random((300, 50), 0.01, 0)))
    exact = weights.to_array()
    assert (np.abs(weights.in_int8().to_array() - exact) <= np.abs(exact).max(axis=0) / 253).all()


@pytest.mark.parametrize("request_", [None, {"rank": 16, "shortlist": 40}])
def test_a_sigmoid_link_gives_each_label_its_own_probability(request_):
    dense, X = decaying(200, 30, 300)
    head = mc.LinearHead(dense.weights, dense.bias, link="sigmoid", temperature=4)
    exact = expit((X @ dense.weights.T + dense.bias) / 4)
    model = mc.compress(head, X, **request_) if request_ else head
    labels, probabilities = model.top_k(X, 3, probabilities=True)
    np.testing.assert_allclose(probabilities, np.take_along_axis(exact, labels, 1), rtol=1e-4)
    np.testing.assert_allclose(model.predict_proba(X), exact, rtol=1e-4)
