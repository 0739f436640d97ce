import numpy as np
import pytest
from problems import blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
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
