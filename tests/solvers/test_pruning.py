import tracemalloc

import dask.array as da
import numpy as np
import pytest
from sklearn.svm import LinearSVC
from texts import topics

import manyclass as mc
from manyclass.solvers import rare_classes
from manyclass.text import NgramEncoder

TEXTS, LABELS = topics(150, 2100)
X, Y = NgramEncoder().fit_transform(TEXTS), np.ravel(LABELS)


@pytest.fixture(params=["natively", "in blocks"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(
        rare_classes, "_FEWEST_ROWS", 2000 if request.param == "natively" else 10**9
    )


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_the_weights_are_liblinears_larger_ones(either_way, loss):
    model = mc.OneVsAllClassifier(loss, prune=0.01, tol=1e-3).fit(X, Y)
    assert np.abs(model.coef_.data).min() >= np.float32(0.01)
    for index in range(0, 150, 30):
        theirs = LinearSVC(loss=loss, tol=1e-6, max_iter=10**5, random_state=0).fit(
            X, model.classes_[index] == Y
        )
        ours = model.coef_[[index]].toarray()
        assert np.abs(ours - theirs.coef_).max() < 0.02
        assert abs(model.intercept_[index] - theirs.intercept_[0]) < 0.02


@pytest.mark.parametrize(("C", "scale"), [(1, 1), (0.01, 1), (1e-3, 30)])
def test_auto_keeps_most_of_the_squares_at_any_scale(either_way, C, scale):
    dense, pruned = (
        mc.OneVsAllClassifier(C=C, prune=own).fit(X * scale, Y) for own in (None, "auto")
    )
    kept = pruned.coef_.power(2).sum(axis=1) / np.square(dense.coef_).sum(axis=1)
    assert 0.85 < np.median(kept) < 1.3 and pruned.coef_.nnz < dense.coef_.size / 4
    assert np.mean(pruned.predict(X * scale) == dense.predict(X * scale)) > 0.99


@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_any_loss_on_dense_rows_loses_only_the_small_weights(loss, n_classes):
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(300, 20)), rng.integers(n_classes, size=300)
    dense, pruned = (mc.OneVsAllClassifier(loss, prune=own).fit(rows, y) for own in (None, 0.05))
    expected = dense.coef_ * (np.abs(dense.coef_) >= 0.05)
    np.testing.assert_allclose(pruned.coef_.toarray(), expected, atol=1e-4)


def test_no_dense_matrix_is_made():
    wide = X.copy()
    wide.resize(len(Y), 10**6)
    tracemalloc.start()
    model = mc.OneVsAllClassifier(prune=0.03).fit(wide, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 10**6 * 4 / 8 and model.score(wide, Y) > 0.99


def test_dask_and_zero_weights_change_nothing():
    weight = np.arange(len(Y)) % 9 > 0
    local = mc.OneVsAllClassifier(prune="auto").fit(X, Y, weight)
    spread = mc.OneVsAllClassifier(prune="auto", n_jobs=2)
    spread.fit(da.from_array(X, chunks=(700, -1), asarray=False), np.where(weight, Y, Y[1]), weight)
    assert (local.coef_ != spread.coef_).nnz == 0


@pytest.mark.parametrize("prune", [-1, "some", True, np.inf])
def test_a_bad_threshold_is_named(prune):
    with pytest.raises(ValueError, match="prune"):
        mc.OneVsAllClassifier(prune=prune).fit(X, Y)
