import numpy as np
import pytest
from problems import blobs, documents
from sklearn import multiclass
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC

import manyclass as mc


@pytest.mark.parametrize("learner", [LogisticRegression(), SVC()], ids=["linear", "kernel"])
def test_votes_are_scikit_learns_with_the_same_learner(learner):
    X, y = blobs(7, 4, 30, spread=0.8)
    ours = mc.OneVsOneClassifier(estimator=learner).fit(X[:140], y[:140])
    theirs = multiclass.OneVsOneClassifier(learner).fit(X[:140], y[:140])
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("data", [blobs(6, 8, 100, spread=0.6), documents(6, 300, 40)])
def test_the_built_in_solver_finds_liblinears_pairs(data):
    ours = mc.OneVsOneClassifier(tol=1e-6).fit(*data)
    theirs = multiclass.OneVsOneClassifier(LinearSVC(tol=1e-8)).fit(*data)
    pairs = np.vstack([pair.coef_ for pair in theirs.estimators_])
    np.testing.assert_allclose(ours.scorers_.weights, pairs, atol=5e-3)


def test_the_dag_drops_the_loser_of_first_against_last():
    X, y = blobs(9, 4, 20, spread=0.5)
    model = mc.OneVsOneClassifier("dag").fit(X, y)
    expected = []
    for scores in model.scorers_.scores(X):
        second_wins = dict(zip(zip(*np.triu_indices(9, 1), strict=True), scores > 0, strict=True))
        left = list(range(9))
        while len(left) > 1:
            left.pop(0 if second_wins[left[0], left[-1]] else -1)
        expected += left
    assert model.predict(X).tolist() == expected
    assert (model.dot_products(X), model.set_params(decision="vote").dot_products(X)) == (8, 36)


def test_too_many_pairs_are_refused_with_the_estimate():
    with pytest.raises(MemoryError, match=r"4,999,950,000 pairs.* GB"):
        mc.OneVsOneClassifier().fit(np.ones((100_000, 50), np.float32), np.arange(100_000))
