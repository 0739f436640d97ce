import pickle

import numpy as np
import pytest
import scipy.sparse
from scipy.stats import beta
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from texts import topics

import manyclass as mc
from manyclass.text import NgramEncoder, TextClassifier

FAMILIES = np.random.default_rng(0).normal(size=(5, 10))
CENTRES = FAMILIES.repeat(8, axis=0) + 0.6 * np.random.default_rng(1).normal(size=(40, 10))
HEAD = mc.LinearHead(CENTRES, -np.vecdot(CENTRES, CENTRES) / 2)
PARENTS = {label: f"family {label // 8}" for label in range(40)}


def rows(n_rows, seed):
    y = (rng := np.random.default_rng(seed)).integers(40, size=n_rows)
    return CENTRES[y] + 0.7 * rng.normal(size=(n_rows, 10)), y


POOL, TRUTH = rows(20_000, 1000)


def lda():
    return mc.DiscriminantClassifier("lda")


def precision_and_coverage(sure, X=POOL, y=TRUTH):
    answers = sure.predict(X, unknown=-1)
    return np.mean(answers[answers >= 0] == y[answers >= 0]), np.mean(answers >= 0)


def test_over_many_samples_the_precision_seldom_falls_short():
    found = [mc.SelectiveClassifier(HEAD, 0.9).fit(*rows(1500, seed)) for seed in range(60)]
    precisions, coverages = np.transpose(list(map(precision_and_coverage, found)))
    assert np.sum(precisions < 0.9) <= 6
    assert np.median(precisions) < 0.935 and coverages.min() > 0.2


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_it_learns_from_every_row_and_reports_what_held_out_ones_showed(form, tmp_path):
    X, y = rows(3000, 0)
    sure = mc.SelectiveClassifier(lda(), min_precision=0.9).fit(form(X), y)
    np.testing.assert_allclose(sure.estimator_.coef_, lda().fit(X, y).coef_, atol=1e-6)
    report, (precision, coverage) = sure.report_, precision_and_coverage(sure)
    assert precision >= 0.9 and coverage == pytest.approx(report.coverage, abs=0.05)
    n_right = report.precision * (n_accepted := report.coverage * report.n_rows)
    assert report.precision_bound == pytest.approx(
        beta.ppf(0.05, n_right, n_accepted - n_right + 1)
    )
    assert "90% of accepted answers" in str(report) and "learned from all" in str(report)
    labels, chances = sure.top_k(POOL, 3, probabilities=True)
    np.testing.assert_allclose(chances.mean(0), (labels == TRUTH[:, None]).mean(0), atol=0.03)
    mc.save(sure, tmp_path / "model")
    for copy in (mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(sure))):
        np.testing.assert_array_equal(copy.predict(POOL[:500]), sure.predict(POOL[:500]))
        assert copy.report_ == report


def test_an_unsure_class_gives_way_to_its_nearest_sure_ancestor():
    parents = PARENTS | {f"family {at}": "anything" for at in range(4)}
    sure = mc.SelectiveClassifier(HEAD, 0.95, parents).fit(*rows(6000, 0))
    answers = sure.predict(POOL, unknown="?").astype(str)
    is_class, is_family = np.char.isdigit(answers), np.char.startswith(answers, "family")
    assert np.mean(answers[is_class] == TRUTH[is_class].astype(str)) >= 0.95
    assert np.mean(answers[is_family] == [PARENTS[y] for y in TRUTH[is_family]]) >= 0.95
    assert is_class.mean() > 0.1 and is_family.mean() > 0.3
    assert sure.report_.coverage_by_level[0] == pytest.approx(is_class.mean(), abs=0.03)


def test_a_frozen_estimator_is_only_calibrated_and_a_pipeline_is_asked_whole(tmp_path):
    model = lda().fit(*rows(2000, 0))
    sure = mc.SelectiveClassifier(FrozenEstimator(model), 0.9).fit(*rows(2000, 1))
    mc.save(sure, tmp_path / "model")
    refitted = mc.load(tmp_path / "model").fit(*rows(2000, 2))
    np.testing.assert_array_equal(refitted.estimator_.coef_, model.coef_)
    piped = mc.SelectiveClassifier(make_pipeline(StandardScaler(), lda()), 0.9).fit(*rows(2000, 0))
    assert precision_and_coverage(sure)[0] >= 0.9 <= precision_and_coverage(piped)[0]


@pytest.mark.parametrize("has_groups", [False, True])
def test_repeats_of_a_row_are_no_evidence_for_other_rows(has_groups):
    rng, groups = np.random.default_rng(0), np.arange(1200) // 12
    X, y = rng.normal(size=(100, 64))[groups], rng.integers(10, size=100)[groups]
    X = X + has_groups * rng.normal(size=X.shape) / 100
    sure = mc.SelectiveClassifier(mc.CentroidClassifier(), 0.9)
    if has_groups:
        with pytest.warns(UserWarning, match="No threshold could certify 90%"):
            assert set(sure.fit(X, y, groups).predict(X, unknown="?")) == {"?"}
    else:
        answers = sure.fit(X, y).predict(X, unknown=-1)
        assert np.all((answers == y) | (answers == -1))
    assert set(sure.predict(X + rng.normal(size=X.shape) / 100, unknown="?")) == {"?"}


def test_with_too_few_rows_it_says_how_many_it_needs():
    with pytest.warns(UserWarning, match="95% precision needs at least 75, not 60"):
        sure = mc.SelectiveClassifier(lda()).fit(*rows(60, 0))
    assert sure.report_.coverage == 0 and "needs at least 75" in str(sure.report_)
    assert sure.predict(POOL[:2]).tolist() == [None, None] and sure.top_k(POOL[:2])[0].shape == (
        2,
        5,
    )


def test_a_text_with_no_known_ngram_is_never_accepted():
    texts, labels = topics(8, 400)
    y = ["general" if at % 8 else label for at, (label,) in enumerate(labels)]
    sure = mc.SelectiveClassifier(TextClassifier(), 0.9).fit(texts, y)
    assert sure.predict(["", "zzzz", texts[1]], unknown="?").tolist() == ["?", "?", "general"]
    model = sure.estimator_
    assert model.predict(["", "zzzz"], min_score=-99, unknown="?").tolist() == ["?", "?"]
    assert model.predict_proba(["zzzz"]).max() < 0.51
    assert model.top_k([""], 1, True)[0] == model.predict([""])


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"min_precision": 95}, [0, 1], "such as 0.95"),
        ({"parents": {0: "a", "a": "b", "b": "a"}}, [0, 1], "circle"),
        ({}, [[0], [0, 1]], "one label a row"),
        ({}, [0, 1, 1], "inconsistent"),
    ],
)
def test_bad_requests_are_refused(options, y, message):
    with pytest.raises(ValueError, match=message):
        mc.SelectiveClassifier(lda(), **options).fit(POOL[:2], y)


@pytest.mark.parametrize("groups", [None, np.zeros(300)])
def test_with_too_few_rows_its_probabilities_are_still_true(groups):
    with pytest.warns(match="no answer is accepted"):
        sure = mc.SelectiveClassifier(lda(), 0.99).fit(*rows(300, 0), groups)
    labels, found = sure.top_k(POOL, 1, probabilities=True)
    assert found.mean() == pytest.approx(np.mean(labels[:, 0] == TRUTH), abs=0.08)


def test_texts_that_are_all_easy_are_all_accepted():
    y = np.array(["nurse", "driver", "baker", "judge"] * 250)
    texts = [f"site {number} {job}" for number, job in enumerate(y)]
    sure = mc.SelectiveClassifier(TextClassifier()).fit(texts[:800], y[:800])
    assert sure.predict([*texts[800:], "site"], unknown="?").tolist() == [*y[800:], "?"]


def test_a_pipeline_accepts_no_text_that_it_cannot_read():
    texts, labels = topics(5, 400)
    steps = make_pipeline(NgramEncoder(), mc.OneVsAllClassifier())
    sure = mc.SelectiveClassifier(steps, 0.8).fit(texts, np.ravel(labels))
    assert sure.predict([texts[0], "???"], unknown="?").tolist() == ["topic 0", "?"]


def test_a_weighted_class_may_be_missing_from_a_fold():
    X, y = rows(600, 0)
    y[0] = 99
    weighted = mc.OneVsAllClassifier("squared", class_weight={99: 5})
    assert 99 in mc.SelectiveClassifier(weighted, 0.5).fit(X, y).classes_


@pytest.mark.parametrize(
    ("parents", "message"),
    [({c: c // 8 for c in range(40)}, "could mean either"), ({"1": "a"}, "keys like '1'")],
)
def test_parents_that_cannot_be_meant_are_refused(parents, message):
    with pytest.raises(ValueError, match=message):
        mc.SelectiveClassifier(HEAD, 0.9, parents).fit(*rows(500, 0))
