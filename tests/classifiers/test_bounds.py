import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import blobs

import manyclass as mc
from manyclass.solvers.scorers import Scorers

MODELS = [
    mc.OneVsAllClassifier(),
    *map(mc.OneVsOneClassifier, ["vote", "dag"]),
    mc.LabelTreeClassifier(branching=2),
    mc.LabelTreeClassifier("relaxed"),
    *(
        mc.OutputCodeClassifier(c, decoding=d)
        for c in ("hadamard", "sparse")
        for d in ("hamming", "loss")
    ),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@settings(max_examples=8)
@given(n_classes=st.integers(2, 9), spread=st.floats(0.2, 3), seed=st.integers(0, 99))
def test_the_provable_bound_holds_on_every_row(model, n_classes, spread, seed):
    X, y = blobs(n_classes, 5, 12, seed, spread)
    model.fit(X[: 8 * n_classes], y[: 8 * n_classes])
    whole = mc.error_bounds(model, X, y)
    assert whole.error == pytest.approx(1 - model.score(X, y))
    assert whole.error <= whole.provable_bound + 1e-9
    for row in np.flatnonzero(model.predict(X) != y)[:3]:
        assert mc.error_bounds(model, X[[row]], y[[row]]).provable_bound >= 1 - 1e-9


def test_one_vs_alls_figures_are_counts_of_signs():
    X, y = blobs(6, 4, 50, spread=1.0)
    model = mc.OneVsAllClassifier().fit(X, y)
    positive, bounds = model.decision_function(X) > 0, mc.error_bounds(model, X, y)
    assert bounds.binary_error == pytest.approx(np.mean(positive != np.eye(6, dtype=bool)[y]))
    assert bounds.lecture_bound == pytest.approx(5 * bounds.binary_error)
    assert bounds.no_positive == np.mean(positive.sum(axis=1) == 0) > 0
    assert bounds.several_positive == np.mean(positive.sum(axis=1) > 1) > 0


def test_the_lectures_bound_for_codes_can_fail():
    model = mc.OutputCodeClassifier("hadamard", decoding="hamming").fit(np.eye(8, 7), range(8))
    model.scorers_ = Scorers(np.eye(7), np.zeros(7))
    received = model.code_[:1].astype(float)
    received[0, np.flatnonzero(model.code_[0] != model.code_[1])[:3]] *= -1
    bounds = mc.error_bounds(model, received, [0])
    assert bounds.lecture_bound == pytest.approx(6 / 7)
    assert bounds.lecture_bound < bounds.error <= bounds.provable_bound
