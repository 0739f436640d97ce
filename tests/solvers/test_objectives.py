"""Every loss reaches the objective of LIBLINEAR or scikit-learn, by every route."""

import numpy as np
import pytest
import scipy.sparse
from problems import blobs, documents
from scipy.special import logsumexp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import manyclass as mc
from manyclass.solvers import bank, lda, least_squares, normal_equations, row_span, softmax
from manyclass.solvers.data import Examples
from manyclass.solvers.losses import LOSSES
from manyclass.solvers.problems import Bank, Objective

pytestmark = pytest.mark.filterwarnings("ignore:Liblinear failed")

LOSS_OF = {
    "hinge": lambda m: np.maximum(1 - m, 0),
    "squared_hinge": lambda m: np.maximum(1 - m, 0) ** 2,
    "logistic": lambda m: np.logaddexp(0, -m),
    "squared": lambda m: (1 - m) ** 2,
}


def shifted(X, y):
    return X / 3 + 0.5, y


DATA = {
    "few classes": shifted(*blobs(3, 8, 100, spread=0.6)),
    "many classes": shifted(*blobs(80, 24, 15, spread=1.0)),
    "sparse": documents(40, 300, 30),
}


def binary_objective(loss, C, X, signs, weight, w, b):
    return (w @ w + b * b) / 2 + C * weight @ LOSS_OF[loss](signs * (X @ w + b))


def reference(loss, C, X, signs, weight):
    if loss == "squared":
        A = np.column_stack([X.toarray() if scipy.sparse.issparse(X) else X, np.ones(len(signs))])
        w = np.linalg.solve(A.T * weight @ A + np.eye(A.shape[1]) / (2 * C), A.T * weight @ signs)
        return w[:-1], w[-1]
    if loss == "logistic":
        model = LogisticRegression(C=C, solver="liblinear", tol=1e-8)
    else:
        model = LinearSVC(loss=loss, C=C, tol=1e-6, max_iter=50_000, random_state=0)
    model.fit(X, signs, weight)
    return model.coef_[0], model.intercept_[0]


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("tol", "excess"), [(1e-4, 1e-3), (Objective.tol, 1e-2)])
def test_one_vs_all(data, loss, tol, excess):
    X, y = DATA[data]
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = mc.OneVsAllClassifier(loss, C=3, tol=tol, class_weight={0: 2}).fit(X, y, weight)
    for c in range(3):
        problem = loss, 3, X, np.where(y == c, 1, -1), weight * (1 + (y == 0))
        ours = binary_objective(*problem, model.coef_[c], model.intercept_[c])
        assert ours == pytest.approx(binary_objective(*problem, *reference(*problem)), rel=excess)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "logistic"])
def test_few_long_rows_are_solved_in_their_span(sparse, loss):
    X, y = blobs(12, 2500, 8, spread=0.3)
    X = np.maximum(X, 0) / 40
    X[-1] = X[0]  # with another label, and the products are singular
    X, weight = scipy.sparse.csr_matrix(X) if sparse else X, np.ones(len(y))
    assert row_span.pays(X, 12, 3)
    model = mc.OneVsAllClassifier(loss, C=3, tol=1e-4).fit(X, y)
    problem = loss, 3, X, np.where(y == 0, 1, -1), weight
    ours = binary_objective(*problem, model.coef_[0], model.intercept_[0])
    assert ours == pytest.approx(binary_objective(*problem, *reference(*problem)), rel=1e-3)


@pytest.mark.parametrize("hidden", [False, True])
def test_softmax_in_the_span_is_softmax_on_the_features(hidden, monkeypatch):
    X, y = blobs(12, 2500, 8, spread=0.3)
    X[-1] = X[0]
    X = scipy.sparse.csr_array(np.maximum(X - 1, 0) / 20, dtype=np.float32)
    examples, objective = Examples(X, y, np.ones(len(y)), 12), Objective("logistic", 3, 1e-5)
    assert softmax._span_pays(examples, objective)
    first = softmax.softmax(examples, objective)
    mixture = (first, 0.02 + np.eye(12)[y]) if hidden else None
    ours = softmax.softmax(examples, objective, mixture)
    if hidden:
        monkeypatch.setattr(softmax, "_span_pays", lambda *_: False)
        expected = softmax.softmax(examples, objective, mixture).weights
    else:
        expected = LogisticRegression(C=3, tol=1e-8, max_iter=5000).fit(X, y).coef_
    assert np.linalg.norm(ours.weights - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("data", ["many classes", "sparse"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("ignored", [0.0, 0.4, 0.9])
def test_a_bank_that_ignores_classes(data, loss, ignored):
    X, y = DATA[data]
    shares = [(1 - ignored) / 2, ignored, (1 - ignored) / 2]
    signs = np.random.default_rng(0).choice([-1, 0, 1], (3, y.max() + 1), p=shares)
    signs[:, :2] = -1, 1
    examples = Examples(X, y, np.ones(len(y)), y.max() + 1)
    found = bank.solve(examples, Bank.of(signs), Objective(loss, tol=1e-4))
    for labels, w, b in zip(signs[:, y], found.weights, found.bias, strict=True):
        rows = np.flatnonzero(labels)
        problem = loss, 1, X[rows], labels[rows], np.ones(len(rows))
        assert binary_objective(*problem, w, b) == pytest.approx(
            binary_objective(*problem, *reference(*problem)), rel=1e-3
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
def test_badly_scaled_features_still_converge(loss):
    X, y = blobs(100, 6, 15, spread=1.0)
    X = (X + 3) * [1e-2, 1, 1, 10, 100, 300]
    model = mc.OneVsAllClassifier(loss).fit(X, y)
    problem = loss, 1, X, np.where(y == 0, 1, -1), np.ones(len(y))
    ours = binary_objective(*problem, model.coef_[0], model.intercept_[0])
    assert ours < 1.01 * binary_objective(*problem, *reference(*problem))


@pytest.mark.parametrize("data", DATA)
def test_softmax(data):
    def objective(model):
        scores = model.decision_function(X)
        losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
        return np.sum(model.coef_**2) / 2 + 3 * weight @ losses

    X, y = DATA[data]
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    best = objective(LogisticRegression(C=3, tol=1e-9, max_iter=5000).fit(X, y, weight))
    for tol, excess in [(1e-5, 1e-3), (Objective.tol, 2e-2)]:
        ours = objective(mc.DiscriminantClassifier(C=3, tol=tol).fit(X, y, weight))
        assert ours == pytest.approx(best, rel=excess)


def test_softmax_of_two_classes_is_logistic_regression():
    X, y = blobs(2, 5, 50, spread=0.5)
    ours, theirs = mc.DiscriminantClassifier(tol=1e-9), LogisticRegression(tol=1e-9)
    np.testing.assert_allclose(ours.fit(X, y).coef_, theirs.fit(X, y).coef_, atol=1e-3)


@pytest.mark.parametrize("data", DATA)
def test_crammer_singer(data):
    def objective(model):
        scores = model.decision_function(X)
        own = np.arange(scores.shape[1]) == y[:, None]
        penalty = np.sum(model.coef_**2) + np.sum(model.intercept_**2)
        return penalty / 2 + np.sum((scores + ~own).max(axis=1) - scores[own])

    X, y = DATA[data]
    theirs = LinearSVC(multi_class="crammer_singer", tol=1e-4, random_state=0).fit(X, y)
    ours = mc.DiscriminantClassifier("crammer_singer", tol=1e-4).fit(X, y)
    assert objective(ours) == pytest.approx(objective(theirs), rel=1e-3)


@pytest.mark.parametrize("shrinkage", [0.0, 0.3])
def test_lda(shrinkage):
    X, y = (part[:-7] for part in blobs(5, 6, 20, spread=0.6))
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage).fit(X, y)
    ours = mc.DiscriminantClassifier("lda", shrinkage=shrinkage).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("max_gram_side", [10_000, 1])
def test_closed_forms_without_their_gram_matrix(max_gram_side, monkeypatch):
    monkeypatch.setattr(normal_equations, "MAX_GRAM_SIDE", max_gram_side)
    X, y = documents(10, 200, 12)
    examples = Examples(X, y, np.ones(len(y)), 10)
    wide = least_squares.from_wide_rows(examples, 2)(Bank.one_vs_all(10))
    np.testing.assert_allclose(
        wide[:, :-1], mc.OneVsAllClassifier("squared", 2).fit(X, y).coef_, atol=5e-3
    )
    direct = mc.DiscriminantClassifier("lda", shrinkage=0.5).fit(X, y)
    assert (
        np.corrcoef(lda.from_wide_rows(examples, 0.5).weights.ravel(), direct.coef_.ravel())[0, 1]
        > 0.999
    )
