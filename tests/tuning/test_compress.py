import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from problems import brute_top_k, decaying, scores64

import manyclass as mc
from manyclass.heads.compressed import weights_of


@pytest.fixture(scope="module")
def problem():
    head, X = decaying(2000, 128, 9000, decay=0.85)
    return head, X[:4000], X[4000:]


@pytest.fixture(scope="module")
def tuned(problem):
    return mc.compress(*problem[:2], proved=False)


def test_with_every_class_on_the_shortlist_answers_are_the_heads(problem):
    head, X, test = problem
    fast = mc.compress(head, X, rank=2, shortlist=10**6)
    assert fast.report.plan.shortlist == head.n_classes
    np.testing.assert_equal(fast.top_k(test[:200], 3), head.top_k(test[:200], 3))


def test_without_verification_scores_are_estimates_and_the_head_is_not_read(problem):
    head, X, test = problem
    head = mc.LinearHead(head.weights.copy(), head.bias)
    fast = mc.compress(head, X, rank=48, shortlist=0)
    exact, estimates = scores64(head, test), fast.estimate_scores(test)
    assert np.std(estimates - exact) < 0.1 * np.std(exact - exact.mean(axis=1, keepdims=True))
    head.weights.flags.writeable = True
    weights_of(head).to_array()[:] = np.nan
    np.testing.assert_allclose(fast.top_k(test, 3)[1], -np.sort(-estimates)[:, :3], atol=1e-5)


def test_the_promise_holds_on_fresh_rows(problem, tuned):
    head, _, test = problem
    report = tuned.report
    assert report.plan.mode == "screen"
    assert report.promise == 0.99 <= report.agreement_bound < report.agreement
    assert np.mean(tuned.predict(test) == brute_top_k(head, test, 1)[:, 0]) >= 0.99


def test_a_promise_on_five_labels_holds():
    head, X = decaying(4000, 256, 7000, decay=0.85)
    fast, test = mc.compress(head, X[:4000], agreement_at=5, proved=False), X[4000:]
    same = np.sort(fast.top_k(test, 5)[0]) == np.sort(brute_top_k(head, test, 5))
    assert fast.report.plan.mode == "screen"
    assert same.all(axis=1).mean() >= 0.99


@pytest.mark.parametrize("fixed", [{"rank": 32}, {"shortlist": 20}])
def test_what_is_given_is_kept_and_the_rest_is_tuned(problem, fixed):
    report = mc.compress(*problem[:2], agreement=0.99, **fixed).report
    assert fixed.items() <= vars(report.plan).items()
    assert report.agreement_bound >= 0.99


def test_the_same_seed_gives_the_same_plan(problem, tuned):
    again = mc.compress(*problem[:2], proved=False, n_jobs=2)
    assert (again.report.plan, again.report.agreement) == (
        tuned.report.plan,
        tuned.report.agreement,
    )


def test_a_tuned_answer_depends_on_neither_batch_nor_threads(problem, tuned):
    test = problem[2]
    labels, scores = tuned.top_k(test, 2)
    np.testing.assert_equal(tuned.top_k(test, 2, n_jobs=2), (labels, scores))
    with ThreadPoolExecutor(8) as pool:
        alone = list(pool.map(lambda row: tuned.top_k(row[None], 2), test[:500]))
    np.testing.assert_array_equal(np.concatenate([part[0] for part in alone]), labels[:500])
    np.testing.assert_array_equal(np.concatenate([part[1] for part in alone]), scores[:500])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_predict_on_threads(problem, tuned):
    test = problem[2]
    expected = tuned.predict(test, n_jobs=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(tuned.predict(test, n_jobs=2), expected)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_top_probabilities_are_close_to_the_exact_ones(problem, tuned):
    head, _, test = problem
    labels, found = tuned.top_k(test[:500], 3, probabilities=True)
    exact = np.take_along_axis(head.predict_proba(test[:500]), labels, axis=1)
    assert abs(found / exact - 1).mean() < 0.02
    assert tuned.report.probability_error < 0.01


@pytest.mark.parametrize(
    ("n_rows", "n_groups", "reason"),
    [(50, 0, "Too few calibration rows"), (2000, 3, "few groups")],
)
def test_a_shortage_gives_exact_answers_and_says_why(problem, n_rows, n_groups, reason):
    head, X, test = problem
    groups = np.arange(n_rows) % n_groups if n_groups else None
    fast = mc.compress(head, X[:n_rows], groups=groups, proved=False)
    assert reason in str(fast.report)
    np.testing.assert_array_equal(fast.predict(test), head.predict(test))


def test_repeated_rows_marked_as_groups_certify_no_more_than_the_originals(problem):
    head, X, _ = problem
    X, groups = X[:100].repeat(40, axis=0), np.arange(100).repeat(40)
    assert mc.compress(head, X, groups=groups, proved=False).report.plan.mode != "screen"


def test_no_screen_is_chosen_where_none_pays():
    head, X = decaying(20, 200, 2000, decay=1.0)
    X[abs(X) < 2] = 0
    assert mc.compress(head, scipy.sparse.csr_array(X)).report.plan.mode == "plain"


@pytest.mark.parametrize("rows", [np.ones((500, 16)), np.zeros((1, 16))])
@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"rank": 99, "shortlist": 50},
        {"agreement": 1.0},
        {"screen": "ranking"},
        {"screen": "ranking", "rank": 99, "shortlist": 50},
    ],
)
def test_degenerate_heads_and_rows_still_give_the_heads_answer(rows, request_):
    head, test = decaying(50, 16, 20)
    for exact in (head, mc.LinearHead(np.ones((50, 16), np.float32))):
        fast = mc.compress(exact, rows, **request_)
        np.testing.assert_array_equal(fast.predict(rows), exact.predict(rows))
        assert np.isfinite(fast.top_k(test, 2, probabilities=True)[1]).all()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"rank": 0}, "rank"),
        ({"rank": 2.5}, "rank"),
        ({"shortlist": -1}, "shortlist"),
        ({"agreement": 99}, "such as 0.99"),
        ({"agreement": np.nan}, "agreement"),
        ({"agreement_at": 0}, "agreement_at"),
        ({"agreement": 0.9, "rank": 4, "shortlist": 4}, "fix the plan"),
        ({"batch_size": 0}, "batch_size"),
        ({"screen": "best"}, "'scores', 'ranking' or None"),
        ({"screen": "ranking", "agreement": 1.0}, "scans every feature"),
        ({"max_accuracy_loss": 0.01}, "labels, y"),
        ({"max_accuracy_loss": 1, "y": [0] * 20}, "such as 0.01"),
        ({"max_accuracy_loss": 0.01, "agreement": 0.9}, "in place of agreement"),
        ({"max_accuracy_loss": 0.01, "rank": 4, "shortlist": 4}, "fix the plan"),
        ({"y": [0, 1]}, "one value for each row"),
        ({"y": ["0"] * 20}, "such as '0', but the head has others, such as 0"),
        ({"groups": [1, 2]}, "groups"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_requests_are_refused(request_, message):
    with pytest.raises(ValueError, match=message):
        mc.compress(*decaying(10, 4, 20), **request_)


def test_the_report_names_missed_classes_and_escapes_them_in_a_notebook(problem):
    head, X, _ = problem
    named = mc.LinearHead(head.weights, head.bias, [f"<b>{i}" for i in range(head.n_classes)])
    report = mc.compress(named, X, rank=2, shortlist=1).report
    assert report.promise is None
    assert report.agreement < 0.5
    assert report.worst_classes[0].label in str(report)
    assert "<b>" not in report._repr_html_()
