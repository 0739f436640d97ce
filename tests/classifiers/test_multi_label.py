import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import LinearSVC

import manyclass as mc

X, Y = make_multilabel_classification(600, 30, n_classes=14, n_labels=7, length=200, random_state=0)
X = (X - X.mean(axis=0)) / 10


@pytest.mark.parametrize("n_labels", [2, 14])
def test_each_label_has_liblinears_scorer(n_labels):
    ours = mc.OneVsAllClassifier(tol=1e-6).fit(X, y := Y[:, :n_labels])
    theirs = OneVsRestClassifier(LinearSVC(tol=1e-8)).fit(X, y)
    np.testing.assert_allclose(
        scores := ours.decision_function(X), theirs.decision_function(X), atol=0.02
    )
    assert np.array_equal(ours.predict(X), scores > 0) and ours.predict(X).dtype == Y.dtype
    assert np.array_equal(ours.predict(X, min_score=-0.5), scores > -0.5)
    assert log_loss(y.ravel(), ours.predict_proba(X).ravel()) < log_loss(
        y.ravel(), np.full(y.size, y.mean())
    )


def test_labels_come_back_in_the_form_that_they_came_in(tmp_path):
    names = np.array([f"label {at:02}" for at in range(14)])
    expected = mc.OneVsAllClassifier().fit(X, Y).predict(X)
    assert expected.sum(axis=1).max() > 8
    sparse = mc.OneVsAllClassifier().fit(X, scipy.sparse.csr_matrix(Y))
    assert np.array_equal(sparse.predict(X).toarray(), expected)
    lists = [list(names[row > 0]) for row in Y]
    mc.save(mc.OneVsAllClassifier().fit(X, lists), tmp_path / "model")
    model = mc.load(tmp_path / "model")
    assert list(map(sorted, model.predict(X))) == [list(names[row > 0]) for row in expected]
    assert model.score(X, lists) == sparse.score(X, Y) == (expected == Y).all(axis=1).mean()


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, MultiOutputClassifier])
def test_scikit_learns_models_load_with_their_probabilities(wrapper):
    y = Y * (np.arange(14) != 3) if wrapper is OneVsRestClassifier else Y
    model = wrapper(LogisticRegression()).fit(X, y)
    theirs = model.predict_proba(X)
    theirs = np.array(theirs)[:, :, 1].T if isinstance(theirs, list) else theirs
    np.testing.assert_allclose(mc.load_head(model).predict_proba(X), theirs, atol=1e-9)


@pytest.mark.parametrize(
    ("y", "message"),
    [(Y * 2, "only 0 and 1"), ([["a"], "b"] * 300, "Row 1"), ([[]] * 600, "No row")],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        mc.OneVsAllClassifier().fit(X, y)
