import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from problems import brute_top_k, decaying, scores64
from scipy.special import expit, softmax

import manyclass as mc

METHODS = ["predict", "top_k", "decision_function", "predict_proba"]


@pytest.fixture(scope="module", params=["float32", "float64", "compressed"])
def model(request):
    head, X = decaying(300, 40, 200)
    if request.param == "float64":
        head = mc.LinearHead(head.weights.astype(float), head.bias)
    return mc.compress(head, X, rank=16, shortlist=300) if request.param == "compressed" else head


@pytest.fixture(scope="module")
def X():
    return decaying(300, 40, 200)[1]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def wide_indices(X):
    X = scipy.sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMS = [np.asfortranarray, read_only, np.ndarray.tolist, wide_indices, scipy.sparse.coo_matrix]


@pytest.mark.parametrize("form", [*FORMS, lambda X: X.astype(float), lambda X: X.astype(">f4")])
def test_scores_are_the_brute_force_ones(model, X, form):
    head = getattr(model, "head", model)
    exact, expected = scores64(head, X), brute_top_k(head, X, 4)
    labels, scores = model.top_k(form(X), 4)
    np.testing.assert_array_equal(labels, expected)
    np.testing.assert_array_equal(model.predict(form(X), n_jobs=2), expected[:, 0])
    np.testing.assert_allclose(scores, np.take_along_axis(exact, expected, 1), atol=1e-4)
    np.testing.assert_allclose(model.decision_function(form(X)), exact, atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(form(X)), softmax(exact, axis=1), atol=1e-4)


def test_the_ovr_link_normalises_sigmoids(X):
    head = mc.LinearHead(decaying(30, 40, 1)[0].weights, link="ovr")
    expected = expit(scores64(head, X))
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(head.predict_proba(X), expected, atol=1e-5)
    np.testing.assert_allclose(head.top_k(X, 1, True)[1][:, 0], expected.max(axis=1), atol=1e-5)


def test_a_head_without_a_link_has_no_probabilities():
    with pytest.raises(ValueError, match="no probabilities"):
        mc.LinearHead(np.eye(3), link=None).predict_proba(np.eye(3))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.full((2, 40), np.nan), "NaN"),
        (np.full((200, 40), -np.inf, np.float32), "infinity"),
        (np.full((1, 40), 1e300), "too large"),
        (scipy.sparse.csr_array(np.full((1, 40), np.nan)), "NaN"),
        (np.zeros((2, 39)), "39 features"),
        (np.zeros((0, 40), np.float32), "no rows"),
        (np.zeros(40), "2-D"),
        (np.full((1, 40), "a"), "real numbers"),
    ],
)
def test_bad_rows_are_refused(model, method, rows, message):
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.ones((1, 3))], "two classes"),
        ([np.full((2, 3), np.nan)], "NaN"),
        ([np.ones((2, 3)), [0, np.inf]], "infinity"),
        ([np.ones((2, 3)), [0, 0, 0]], "bias has shape"),
        ([np.ones((2, 3)), None, ["a"]], "classes has shape"),
        ([np.ones((2, 3)), None, None, "probit"], "link"),
    ],
)
def test_bad_heads_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mc.LinearHead(*arguments)


def test_k_is_clamped_to_the_classes_and_must_be_positive(model, X):
    assert model.top_k(X, 10_000)[0].shape == (200, 300)
    with pytest.raises(ValueError, match="at least 1"):
        model.top_k(X, 0)


def test_an_answer_does_not_depend_on_its_batch(model, X):
    together = model.top_k(X, 3)
    alone = [
        np.concatenate(part) for part in zip(*(model.top_k(x[None], 3) for x in X), strict=True)
    ]
    np.testing.assert_equal(alone, list(together))


def test_a_used_model_can_be_pickled(model, X):
    before = model.predict(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), before)


def test_prediction_never_holds_rows_by_classes():
    head, X = decaying(4000, 8, 20_000)
    tracemalloc.start()
    head.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 20_000 * 4 / 100
