import numpy as np
import pytest
from problems import blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import manyclass as mc

MODELS = [
    LogisticRegression(),
    LinearDiscriminantAnalysis(),
    LinearSVC(fit_intercept=False),
    RidgeClassifier(),
    SGDClassifier(loss="log_loss", alpha=0.1, random_state=0),
    OneVsRestClassifier(LogisticRegression()),
    OneVsRestClassifier(SVC(kernel="linear")),
]


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_head_scores_as_its_model_does(model, n_classes):
    X, y = blobs(n_classes, 6, 20, spread=0.7)
    model.fit(X, np.array(list("edcba"))[y])
    head = mc.load_head(model)
    np.testing.assert_array_equal(head.predict(X), model.predict(X))
    scores = head.decision_function(X)
    np.testing.assert_allclose(
        scores[:, 1] if n_classes == 2 else scores, model.decision_function(X)
    )
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(head.predict_proba(X), model.predict_proba(X), atol=1e-9)
    else:
        assert head.link is None


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(kernel="linear"), "pairs"),
        (DecisionTreeClassifier(), "linear"),
        (Ridge(), "classifier"),
    ],
)
def test_what_has_no_head_is_refused(model, message):
    with pytest.raises(NotFittedError):
        mc.load_head(model)
    with pytest.raises(ValueError, match=message):
        mc.load_head(model.fit(*blobs(3, 4, 10)))


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("kind", [MultinomialNB, ComplementNB])
def test_naive_bayes_on_counts_is_a_head(kind, n_classes):
    X, y = blobs(n_classes, 6, 9)
    model = kind().fit(X := abs(X[3:]), y[3:])
    np.testing.assert_allclose(mc.load_head(model).predict_proba(X), model.predict_proba(X))


@pytest.mark.skipif(not hasattr(LogisticRegression(), "multi_class"), reason="It has been removed.")
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("n_classes", "multi_class"), [(5, "ovr"), (2, "multinomial")])
def test_multi_class_sets_the_link(n_classes, multi_class):
    X, y = blobs(n_classes, 6, 9)
    model = LogisticRegression(multi_class=multi_class).fit(X, y)
    np.testing.assert_allclose(mc.load_head(model).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("offset", [2020, 1.7e6])
def test_a_feature_far_from_zero_costs_no_label(offset, tmp_path):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(1200, 64)) * 0.6 + np.eye(64)[0] * offset
    X, bias = means + rng.normal(size=means.shape), -np.vecdot(means, means) / 2
    mc.save(mc.compress(mc.LinearHead(means, bias), X), tmp_path / "model")
    assert np.mean(mc.load(tmp_path / "model").predict(X) == (X @ means.T + bias).argmax(1)) > 0.995


def test_large_ids_stay_apart():
    X, y = blobs(6, 4, 5)
    ids = y.astype(np.uint64) + np.uint64(2**62)
    model = mc.DiscriminantClassifier("lda").partial_fit(X, ids).partial_fit(X, ids.tolist())
    model.add_classes(X[:3] + 50, [-7] * 3)
    assert model.classes_.tolist() == [*range(2**62, 2**62 + 6), -7]
