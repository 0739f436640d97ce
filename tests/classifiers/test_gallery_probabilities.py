"""A gallery's probabilities are true, or it has none."""

import pickle

import numpy as np
import pytest

import manyclass as mc

pytestmark = pytest.mark.parametrize("metric", ["cosine", "euclidean"])

rng = np.random.default_rng(0)
PEOPLE, Y = 3 + rng.normal(size=(1000, 16)), np.arange(1000).repeat(6)
X, FRESH = (PEOPLE[Y] + 0.7 * rng.normal(size=(len(Y), 16)) for _ in range(2))


def gallery_of(metric, n_people):
    return mc.CentroidClassifier(metric).fit(X[: 6 * n_people], Y[: 6 * n_people])


def assert_true(gallery):
    members = np.isin(Y, gallery.classes_)
    labels, found = gallery.top_k(FRESH[members], 1, probabilities=True)
    assert found.mean() == pytest.approx(np.mean(labels[:, 0] == Y[members]), abs=0.07)


def assert_none(gallery, why="has changed since"):
    with pytest.raises(ValueError, match=why):
        gallery.top_k(FRESH[:1], probabilities=True)
    for method in ("predict_proba", "sample"):
        with pytest.raises(AttributeError, match=why):
            getattr(gallery, method)
    assert gallery.head_.link is gallery.compressed_.link is None


@pytest.mark.parametrize("n_first", [1, 20])
def test_a_call_that_brings_nearly_all_classes_calibrates_again(metric, n_first):
    first = np.isin(Y, range(1000 - n_first, 1000))  # so that `classes_` is not in order
    gallery = mc.CentroidClassifier(metric).fit(X[first], Y[first])
    assert_true(gallery.partial_fit(X[~first], Y[~first]))
    assert_true(gallery.add_classes(X[:-60], Y[:-60], replace=True))


def test_they_are_those_of_one_fit_even_far_from_the_origin(metric):
    far = (X + 3000 * (metric == "euclidean")).astype(np.float32)
    grown = mc.CentroidClassifier(metric).fit(far[:6], Y[:6]).partial_fit(far[6:], Y[6:])
    once = mc.CentroidClassifier(metric).fit(far, Y)
    found, expected = (model.predict_proba(far[::9]).max(axis=1) for model in (grown, once))
    assert np.abs(found - expected).mean() < 0.07


def test_they_end_as_it_grows_a_little_at_a_time_even_between_saves(metric, tmp_path):
    gallery = gallery_of(metric, 500)
    for step, new in enumerate(np.split(np.arange(500, 560), 6)):
        assert_true(gallery)
        mc.save(gallery.partial_fit(X[6 * new], new), tmp_path / "gallery")
        gallery = mc.load(tmp_path / "gallery") if step % 2 else pickle.loads(pickle.dumps(gallery))
    assert_none(gallery)


def test_they_end_as_it_shrinks(metric):
    gallery = gallery_of(metric, 1000).rename_classes({0: -1}).remove_classes([-1, *range(1, 90)])
    assert_true(gallery)
    assert_none(gallery.remove_classes(range(90, 900)))


def test_more_examples_count_by_their_share(metric):
    gallery = gallery_of(metric, 1000)
    assert_true(gallery.partial_fit(FRESH[::18], Y[::18]))
    assert_none(gallery.partial_fit(X, Y))  # rows that it has seen could not calibrate it


def test_classes_of_one_example_calibrate_nothing(metric):
    assert_none(mc.CentroidClassifier(metric).fit(X[::6], Y[::6]), "too few examples")
    rows = (Y >= 20) & ((Y < 100) | (np.arange(len(Y)) % 6 == 0))
    assert_none(gallery_of(metric, 20).partial_fit(X[rows], Y[rows]))


def test_a_screen_that_was_begun_earlier_does_not_bring_them_back(metric):
    faces, y = np.random.default_rng(0).normal(size=(3500, 48)), np.arange(3000).repeat(2)
    gallery = mc.CentroidClassifier(metric, agreement=1.0).fit(faces[y] + X[:, :1] / 9, y)
    gallery.partial_fit(faces[3000:3270], range(3000, 3270))
    assert hasattr(gallery, "predict_proba")
    gallery._pending_rebuild.job._thread.join()
    gallery.partial_fit(faces[3270:], range(3270, 3500))
    assert gallery.n_changes_ == 230 and not hasattr(gallery, "predict_proba")
