import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import decaying

import manyclass as mc
from manyclass.heads.guard.evidence import Evidence, miss_rate_bound

HEAD, ROWS = decaying(2000, 96, 24_000)
FAST = mc.compress(HEAD, ROWS[:4000], shortlist=8)
USUAL = ROWS[4000:]
# Rows that lie where the head has the least variance, which a low rank leaves out.
FAINT = np.linalg.svd(HEAD.weights - HEAD.weights.mean(axis=0), full_matrices=False)[2][48:]
STRANGE = USUAL + 40 * USUAL @ FAINT.T @ FAINT


def served(guard, X, size=100):
    found = np.concatenate([guard.predict(part) for part in np.split(X, len(X) // size)])
    return found == HEAD.predict(X)


@pytest.mark.filterwarnings("error")
def test_usual_rows_keep_the_plan_and_the_share():
    guard = mc.Guard(FAST, audit=0.05)
    assert guard.report.agreement is None and "no row" in repr(guard.report)
    same = served(guard, USUAL)
    report = guard.report
    assert report.plan == FAST.report.plan and 850 < report.n_audited < 1150
    assert report.agreement_bound < same.mean() and report.drift < 0.25
    assert pickle.loads(pickle.dumps(guard)).report.n_audited == 0


def test_it_warns_once_keeps_the_promise_and_steps_back():
    assert np.mean(FAST.predict(STRANGE) == HEAD.predict(STRANGE)) < 0.9
    guard = mc.Guard(FAST)
    with pytest.warns(UserWarning, match="fallen below 99%") as caught:
        for _ in range(2):
            assert served(guard, STRANGE)[5000:].mean() >= 0.99
            assert guard.report.plan != FAST.report.plan and guard.report.drift > 1
            served(guard, USUAL)
            assert guard.report.plan == FAST.report.plan
    assert len(caught) == 1 and guard.report.n_alarms >= 2


def test_the_call_that_raises_an_alarm_is_answered_safely():
    with pytest.warns(UserWarning):
        found = mc.Guard(FAST).top_k(STRANGE, 1)[0][:, 0]
    assert np.mean(found == HEAD.predict(STRANGE)) > 0.999


def test_threads_lose_no_row_and_a_bad_row_harms_no_other_call():
    guard, parts = mc.Guard(FAST, audit=1.0), np.split(USUAL[:2400], 800)
    with pytest.raises(ValueError, match="NaN"):
        guard.predict(USUAL[:1] * np.nan)
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate(list(pool.map(guard.predict, parts)))
    assert guard.report.n_audited == 2400
    assert guard.report.agreement == np.mean(found == HEAD.predict(USUAL[:2400]))


def test_evidence_seldom_convicts_a_rate_at_the_limit_and_finds_a_late_change():
    def is_convicted(misses):
        evidence = Evidence(0.05, [0.075, 0.15, 0.5])
        evidence.add(misses.tolist())
        return evidence.is_conclusive

    rng = np.random.default_rng(0)
    assert sum(is_convicted(rng.random(1000) < 0.05) for _ in range(100)) <= 5
    assert is_convicted(np.append(np.zeros(10_000, bool), rng.random(300) < 0.2))


def test_the_bound_holds_whenever_it_is_read():
    misses = (np.random.default_rng(0).random((100, 2000)) < 0.03).cumsum(axis=1)
    bounds = [[miss_rate_bound(m[n - 1], n, 0.01) for n in range(50, 2001, 150)] for m in misses]
    assert np.mean(np.min(bounds, axis=1) < 0.03) <= 0.05 and np.median(bounds, axis=0)[-1] < 0.05


def test_what_cannot_be_guarded_is_refused():
    with pytest.raises(TypeError, match="compressed head"):
        mc.Guard(HEAD)
    with pytest.raises(ValueError, match="audit"):
        mc.Guard(FAST, audit=2)
