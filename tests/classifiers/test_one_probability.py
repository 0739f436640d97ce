"""Under a promise on precision, a row has one probability, whoever asks for it."""

import pickle

import numpy as np
import pytest
from problems import decaying
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from texts import topics

import manyclass as mc
from manyclass.text import TextClassifier

CENTRES = np.random.default_rng(0).normal(size=(12, 8))
TOO_SURE = mc.LinearHead(10 * CENTRES, -5 * np.vecdot(CENTRES, CENTRES))
pytestmark = pytest.mark.filterwarnings("ignore:.*no answer is accepted")


def rows(n_rows, seed):
    """A tenth of them are one row, which recurs."""
    y = (rng := np.random.default_rng(seed)).integers(12, size=n_rows)
    X = CENTRES[y] + rng.normal(size=(n_rows, 8))
    X[::10], y[::10] = CENTRES[3], 3
    return X.astype(np.float32), y


def assert_one_probability(sure, X, tmp_path):
    labels, expected = sure.top_k(X, 3, probabilities=True)
    mc.save(sure, path := tmp_path / "model")
    model, found = mc.Model.load(path), []
    for copy in sure, mc.load(path), pickle.loads(pickle.dumps(sure)):
        found += [copy.top_k(X, 3, True)[1], copy.estimator_.top_k(X, 3, True)[1]]
    found.append(model.answer(X, 3).probabilities)
    found.append(np.take_along_axis(sure.estimator_.predict_proba(X), places(sure, labels), 1))
    for probabilities in found:
        np.testing.assert_allclose(probabilities, expected, atol=1e-5)
    return model, expected


def places(sure, labels):
    return np.searchsorted(sure.classes_, labels)


@pytest.mark.parametrize(
    "estimator",
    [
        TOO_SURE,
        mc.compress(TOO_SURE),
        FrozenEstimator(
            mc.DiscriminantClassifier("lda").fit(
                CENTRES.repeat(3, 0) + rows(36, 5)[0] / 9, np.arange(36) // 3
            )
        ),
        mc.ScoreDecompositionClassifier(),
        mc.OneVsAllClassifier(),
        mc.CentroidClassifier(),
        mc.CentroidClassifier("euclidean"),
        mc.LabelTreeClassifier(method="probabilistic"),
        mc.OutputCodeClassifier(),
        mc.AttributeClassifier(),
    ],
)
def test_it_is_the_estimators_own_and_it_is_true(estimator, tmp_path):
    sure, (X, y) = mc.SelectiveClassifier(estimator, 0.8).fit(*rows(1500, 0)), rows(3000, 1)
    assert_one_probability(sure, X[:200], tmp_path)
    assert mc.evaluate(sure.estimator_, X, y).calibration_error < 0.05


def test_texts_have_it_too_whether_new_known_blank_or_filtered(tmp_path):
    texts, labels = topics(6, 500)
    sure = mc.SelectiveClassifier(TextClassifier(), 0.8)
    sure.fit([*texts[:400], *texts[:40] * 3], np.ravel([*labels[:400], *labels[:40] * 3]))
    asked = [*texts[:20], *texts[400:], "???"]
    model, expected = assert_one_probability(sure, asked, tmp_path)
    filtered = model.answer(asked, 3, allowed=np.ones(6, bool))
    np.testing.assert_allclose(filtered.probabilities, expected, atol=1e-5)


def test_a_users_own_model_keeps_its_probabilities():
    X, y = rows(1500, 0)
    steps = make_pipeline(StandardScaler(), mc.AttributeClassifier()).fit(*rows(300, 2))
    for model, given in (TOO_SURE, TOO_SURE), (steps, FrozenEstimator(steps)):
        before = model.predict_proba(X)
        calibrated = mc.SelectiveClassifier(given, 0.8).fit(X, y).estimator_
        np.testing.assert_array_equal(model.predict_proba(X), before)
        assert np.abs(calibrated.predict_proba(X) - before).max() > 0.1
        np.testing.assert_array_equal(calibrated.predict(X), model.predict(X))


def test_near_copies_no_longer_make_the_estimator_too_sure():
    rng, originals = np.random.default_rng(0), np.arange(2400) // 8
    centres, y = 0.35 * rng.normal(size=(30, 60)), rng.integers(30, size=1300)
    X = centres[y] + rng.normal(size=(1300, 60))
    copies = X[originals] + rng.normal(size=(2400, 60)) / 20
    plain = mc.OneVsAllClassifier().fit(copies, y[originals])
    sure = mc.SelectiveClassifier(mc.OneVsAllClassifier()).fit(copies, y[originals])
    assert mc.evaluate(plain, X[300:], y[300:]).calibration_error > 0.2
    assert mc.evaluate(sure.estimator_, X[300:], y[300:]).calibration_error < 0.1


def test_a_certified_pipeline_keeps_its_steps_when_it_is_certified_again():
    def moved(seed, noise):
        X, y = rows(1500, seed)
        return 50 + 10 * (X + noise * np.random.default_rng(-seed % 7).normal(size=X.shape)), y

    steps = make_pipeline(StandardScaler(), mc.OneVsAllClassifier())
    first = mc.SelectiveClassifier(steps, 0.8).fit(*moved(0, 0))
    again = mc.SelectiveClassifier(FrozenEstimator(first), 0.8).fit(*moved(1, 1))
    X, y = moved(2, 1)
    assert np.abs(again.top_k(X, 1, True)[1] - first.top_k(X, 1, True)[1]).max() > 0.1
    np.testing.assert_array_equal(again.top_k(X, 1)[0], first.top_k(X, 1)[0])
    assert mc.evaluate(again, X, y).precision > 0.8


def test_a_calibration_on_estimates_is_not_put_on_exact_scores():
    head, X = decaying(2000, 64, 2000)
    fast = mc.compress(head, X[:800], rank=8, shortlist=0)
    sure = mc.SelectiveClassifier(fast, 0.6).fit(X[800:1700], head.predict(X[800:1700]))
    assert sure.estimator_ is fast
    assert mc.evaluate(sure, X[1700:], head.predict(X[1700:])).calibration_error < 0.1


def test_a_gallery_whose_own_have_ended_gets_them_from_the_promise():
    sure = mc.SelectiveClassifier(mc.CentroidClassifier(), 0.8).fit(*rows(900, 0))
    assert not hasattr(sure.estimator_.partial_fit(*rows(300, 1)), "predict_proba")
    X, y = rows(2000, 2)
    found = mc.Model.of(sure).answer(X, 2).probabilities
    np.testing.assert_allclose(found, sure.top_k(X, 2, True)[1], atol=1e-6)
    assert mc.evaluate(sure, X, y).calibration_error < 0.06


def test_an_estimator_with_none_gets_them_from_the_promise():
    sure = mc.SelectiveClassifier(mc.OneVsOneClassifier(), 0.8).fit(*rows(1500, 0))
    assert mc.evaluate(sure, *rows(3000, 1)).calibration_error < 0.05


@pytest.mark.parametrize(
    "model", [mc.OneVsAllClassifier(), mc.LabelTreeClassifier(method="probabilistic")]
)
def test_one_search_gives_the_scores_and_probabilities_of_two(model):
    X, y = rows(600, 0)
    whole, some = mc.Model.of(model.fit(X, y)), np.arange(12) % 5 == 0
    filters = [{}, {"allowed": some}, {"exclude": y[:, None].tolist()}]
    for given in filters if hasattr(model, "head_") else filters[:1]:
        answers = whole.answer(X, 4, **given)
        labels, scores = model.top_k(X, 4, **given)
        np.testing.assert_array_equal(answers.labels, labels)
        np.testing.assert_allclose(answers.scores, scores, atol=1e-5)
        np.testing.assert_allclose(
            answers.probabilities, model.top_k(X, 4, True, **given)[1], atol=1e-5
        )
