import pickle
from threading import Event

import numpy as np
import pytest
import scipy.sparse
from problems import blobs, clustered
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

import manyclass as mc
from manyclass.heads.compressed import index_of

METRICS = ["cosine", "euclidean"]


def scores_of(model, X, y, rows):
    X = normalize(X) if model.metric == "cosine" else X
    centroids = [X[y == label].mean(axis=0) for label in model.classes_]
    return (model.metric == "cosine") - cdist(rows, centroids, model.metric)


def test_it_is_scikit_learns_nearest_centroid_even_far_from_the_origin():
    X, y = blobs(700, 100, 3, spread=0.3)
    X = (X + 300).astype(np.float32)
    found = mc.CentroidClassifier("euclidean").fit(X[:1400], y[:1400]).predict(X[1400:])
    exact = NearestCentroid().fit(X[:1400].astype(float), y[:1400]).predict(X[1400:].astype(float))
    assert np.mean(found == exact) > 0.995


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("metric", METRICS)
def test_batches_in_any_order_make_one_fit(metric, form, tmp_path):
    X, y = blobs(30, 12, 5)
    model, order = mc.CentroidClassifier(metric), np.random.default_rng(0).permutation(len(y))
    for rows in np.split(order, [1, 2, 20, 90]):
        mc.save(model.partial_fit(form(X[rows]), y[rows]), tmp_path / "model")
        model = mc.load(tmp_path / "model")
        assert model.predict(form(X[rows[:1]]), allowed=[y[rows[0]]]) == y[rows[0]]
    scores = scores_of(model, X, y, X)
    np.testing.assert_allclose(model.decision_function(form(X)), scores, atol=1e-5)
    np.testing.assert_allclose(model.top_k(form(X), 2)[1], -np.sort(-scores)[:, :2], atol=1e-5)
    least = np.median(scores.max(axis=1))
    expected = np.where(scores.max(axis=1) >= least, model.classes_[scores.argmax(axis=1)], -1)
    np.testing.assert_array_equal(model.predict(form(X), min_score=least, unknown=-1), expected)


def test_a_class_is_replaced_renamed_and_removed():
    model = mc.CentroidClassifier().fit(np.eye(3), list("abc"))
    with pytest.raises(ValueError, match="replace=True"):
        model.add_classes([[-1, 0, 0]], ["a"])
    model.add_classes([[-1, 0, 0]], ["a"], replace=True).rename_classes({"a": "Ada"})
    model.remove_classes(["b"]).partial_fit([[0, 3, 0]], ["Ada"])
    labels, scores = model.top_k([[-1, 1, 0]])
    assert labels.tolist() == [["Ada", "c"]] and scores[0] == pytest.approx([1, 0])
    assert model.remove_classes("Ada").predict([[1, 1, 1]]).tolist() == ["c"]


@pytest.mark.parametrize("metric", METRICS)
def test_a_growing_gallery_is_screened_and_stays_right(metric):
    head, rows = clustered(4000, 128, 1500)
    model, y = mc.CentroidClassifier(metric, proved=False), np.arange(4000)
    for part in np.split(y, [10, 2500, 3400, *range(3500, 4000, 50)]):
        model.partial_fit(head.weights[part], part)
    model.remove_classes(y[:100])
    exact = model.classes_[scores_of(model, head.weights, y, rows).argmax(axis=1)]
    assert np.mean(model.predict(rows) == exact) >= 0.99
    assert model.report_.plan.mode == "screen" and model.dot_products(rows) < len(y) / 4


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_meanwhile", [20, 400])
def test_a_new_screen_is_built_while_enrolment_goes_on(metric, n_meanwhile):
    head, rows = clustered(4000, 128, 1000)
    W, y, gate = head.weights, np.arange(4000), Event()
    model = mc.CentroidClassifier(metric).fit(W[:3000], y[:3000])
    build = model._compressed
    model._compressed = lambda *arguments: gate.wait(60) and build(*arguments)
    model.partial_fit(W[3000:3300], y[3000:3300])  # which would wait for ever if it built one
    del model._compressed
    model.remove_classes(y[:10]).rename_classes({11: 0}).rename_classes({0: 11})
    model.partial_fit(W[3300 : 3300 + n_meanwhile], y[3300 : 3300 + n_meanwhile])
    assert pickle.loads(pickle.dumps(model)).predict(W[3299:3300]) == 3299
    gate.set()
    for last in y[3800:3802]:
        if rebuild := vars(model).get("_pending_rebuild"):
            rebuild.job._thread.join()
        model.partial_fit(W[last, None], [last])
    screen = index_of(model.compressed_).screen
    assert np.count_nonzero(screen.added_classes.order >= 0) == n_meanwhile + 2
    scores = scores_of(model, W, y, rows)
    np.testing.assert_allclose(model.decision_function(rows), scores, atol=1e-4)
    assert np.mean(model.predict(rows) == model.classes_[scores.argmax(axis=1)]) >= 0.99


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_lone_row_gets_the_scores_that_it_gets_in_a_batch(dtype):
    head, rows = clustered(320, 64, 50)
    model = mc.CentroidClassifier().fit(head.weights, np.arange(320))
    rows = (100 * rows * (np.arange(50) > 0)[:, None]).astype(dtype)
    alone = [model.top_k(row[None], 3, min_score=0.0, unknown=-1)[1][0] for row in rows]
    np.testing.assert_array_equal(alone, model.top_k(rows, 3, min_score=0, unknown=-1)[1])


def places(dtype, n, spread, seed=0):
    """Around a few towns that lie far apart, one of them at zero."""
    rng = np.random.default_rng(seed)
    towns = np.vstack([np.zeros(3), 4e6 * rng.normal(size=(11, 3))])
    return (towns[rng.integers(12, size=n)] + spread * rng.normal(size=(n, 3))).astype(dtype)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("dtype", "n", "spread"), [("f4", 3000, 3000), ("f8", 3000, 0.1), ("f4", 50_000, 9e3)]
)
def test_distances_are_exact_far_from_the_origin(dtype, n, spread, form):
    X, y = places(dtype, n, spread), np.arange(n)
    gallery = mc.CentroidClassifier("euclidean", agreement=1.0).fit(X[:-9], y[:-9])
    gallery.partial_fit(X[-9:], y[-9:]).remove_classes([0])
    rows = np.vstack([X[-40:], X[:40] + np.array(spread, dtype) / 5])
    distances = cdist(rows, X[1:])
    order, slop = np.argsort(distances, kind="stable") + 1, {"rtol": 1e-5, "atol": 1e-7}
    labels, scores = gallery.top_k(form(rows), 3)
    np.testing.assert_array_equal(labels, order[:, :3])
    np.testing.assert_array_equal(gallery.predict(form(rows)), order[:, 0])
    np.testing.assert_allclose(-scores, np.sort(distances)[:, :3], **slop)
    np.testing.assert_allclose(-gallery.decision_function(form(rows)), distances, **slop)

    found = gallery.predict(form(rows), min_score=-spread / 1e3, unknown=-1)
    np.testing.assert_array_equal(found, np.where(np.arange(80) < 40, order[:, 0], -1))
    np.testing.assert_array_equal(gallery.predict(rows, allowed=order[:, 200:0:-1]), order[:, 1])
    even = np.where(y[1:] % 2, np.inf, distances).argmin(axis=1) + 1
    np.testing.assert_array_equal(gallery.predict(rows, allowed=y[2::2]), even)


def test_a_discriminant_keeps_the_digits_of_float32_places():
    y = np.arange(4000) % 1000
    X = places("f4", 1000, 3000)[y] + np.random.default_rng(0).normal(0, 30, (4000, 3)).astype("f4")
    assert mc.ScoreDecompositionClassifier().fit(X, y).score(X, y) > 0.99
