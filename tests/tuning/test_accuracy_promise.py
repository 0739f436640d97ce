import numpy as np
import pytest
from problems import bags, decaying

import manyclass as mc
from manyclass.heads.promise import Request
from manyclass.tuning.rows.split import Split


@pytest.fixture(scope="module")
def problem():
    return bags(400, 1000, 10_000, noise=0.6, length=40)


def loss(fast, X, y):
    return np.mean(fast.head.predict(X) == y) - np.mean(fast.predict(X) == y)


@pytest.mark.parametrize("screen", ["scores", "ranking"])
def test_the_promise_holds_on_fresh_rows_for_a_screen_that_loses_some(problem, screen):
    head, X, y = problem
    fast = mc.compress(head, X[:4000], y=y[:4000], max_accuracy_loss=0.05, rank=8, screen=screen)
    report = fast.report
    assert (report.plan.mode, report.plan.ranking) == ("screen", screen == "ranking")
    assert report.promise is None
    assert report.max_accuracy_loss == 0.05
    assert report.accuracy_loss < report.accuracy_loss_bound <= 0.9 * 0.05
    assert 0 < loss(fast, X[4000:], y[4000:]) <= 0.05
    assert report.agreement_bound < 0.95  # so a promise of 95% agreement would have refused it
    assert "accuracy at most 5% below the head's" in str(report)
    assert "agreement is not promised" in str(report)


def test_the_tuner_takes_the_screen_that_is_cheaper():
    head, X, y = bags(400, 1000, 4000, noise=2.2)
    assert mc.compress(head, X, y=y, max_accuracy_loss=0.02).report.plan.ranking
    head, X = decaying(2000, 128, 4000, decay=0.7)
    plan = mc.compress(head, X, y=head.predict(X), max_accuracy_loss=0.02).report.plan
    assert (plan.mode, plan.ranking) == ("screen", False)


@pytest.mark.parametrize("promise", [{"max_accuracy_loss": 0.3}, {"rank": 16}])
def test_rows_that_certify_a_ranking_do_not_shape_it(promise):
    head, X, y = bags(100, 300, 3000)
    X, rng = X.toarray(), np.random.default_rng(0)
    split = Split.to_tune(2000, Request(**promise).promise, None, rng)
    if "rank" in promise:  # a fixed plan draws again
        split = Split.to_measure(2000, None, rng)
    others = np.arange(2000)
    others[split.certify] = 2000 + np.arange(len(split.certify))
    first, second = (
        mc.compress(head, X[rows], y=y[rows], screen="ranking", shortlist=0, **promise)
        for rows in (np.arange(2000), others)
    )
    assert first.report.accuracy_loss != second.report.accuracy_loss
    np.testing.assert_array_equal(first.estimate_scores(X), second.estimate_scores(X))


def test_too_few_labels_give_exact_answers_and_the_number_needed(problem):
    head, X, y = problem
    fast = mc.compress(head, X[:200], y=y[:200], max_accuracy_loss=0.01)
    assert "Too few labelled rows: an accuracy loss of 1% needs 399, not 200" in fast.report.note
    np.testing.assert_array_equal(fast.predict(X), head.predict(X))


def test_no_loss_at_all_is_kept_by_exact_answers(problem):
    head, X, y = problem
    assert mc.compress(head, X[:900], y=y[:900], max_accuracy_loss=0).report.plan.mode != "screen"


def test_labels_are_matched_by_name_and_unknown_ones_are_counted(problem):
    head, X, y = problem
    names = np.array([f"class {i}" for i in range(400, -1, -1)])
    named, labels = mc.LinearHead(head.weights, classes=names[:400]), names[y[:2000]]
    request = {"rank": 8, "shortlist": 1}
    expected = mc.compress(head, X[:2000], y=y[:2000], **request).report.accuracy_loss
    assert mc.compress(named, X[:2000], y=labels, **request).report.accuracy_loss == expected > 0.1
    labels[:7] = names[400]
    with pytest.warns(UserWarning, match="7 labels in y, such as 'class 0', are not the head's"):
        mc.compress(named, X[:2000], y=labels, **request)


def test_new_classes_cannot_renew_the_promise_without_labels(problem):
    head, X, y = problem
    fast = mc.compress(head, X[:1000], y=y[:1000], max_accuracy_loss=0.1, rank=16)
    with pytest.raises(ValueError, match="needs labels"):
        fast.add_classes(head.weights[:1], calibration=X[:1000])
    assert fast.add_classes(head.weights[:1]).report.max_accuracy_loss is None


def test_the_estimator_keeps_the_promise_and_ranks_from_its_training_rows(problem):
    _, X, y = problem
    model = mc.ScoreDecompositionClassifier(max_accuracy_loss=0.05, screen="ranking", rank=16)
    model.fit(X[:7000], y[:7000])
    assert model.report_.plan.ranking
    assert loss(model.compressed_, X[7000:], y[7000:]) <= 0.05

    request = {"screen": "ranking", "rank": 16, "shortlist": 0}
    model = mc.ScoreDecompositionClassifier(**request).fit(X[:4000], y[:4000])
    without = mc.compress(model.head_, X[4000:4800], y=y[4000:4800], **request)
    assert loss(model.compressed_, X[7000:], y[7000:]) < loss(without, X[7000:], y[7000:]) - 0.02


def test_multiply_adds_count_the_projection_the_decoding_and_the_mean_class(problem):
    head, X, _ = problem
    report = mc.compress(head, X[:500].toarray(), rank=12, shortlist=3).report
    assert report.dot_products == 12 + 3
    assert report.multiply_adds == 1000 * (12 + 3 + 1) + 400 * 12
