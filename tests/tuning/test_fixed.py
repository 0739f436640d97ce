"""Plans of fixed shapes, through their NumPy twin."""

import numpy as np
import pytest
from problems import brute_top_k, decaying, scores64

import manyclass as mc
from manyclass.export.plan import fixed_plan
from manyclass.heads.compressed import weights_of
from manyclass.heads.promise import Request
from manyclass.screens.factorise import factorise
from manyclass.screens.fixed import FixedScreen
from manyclass.tuning.candidates.fixed import Runtime
from manyclass.tuning.rows.sample import Sample

HEAD, ROWS = decaying(9000, 256, 4000, decay=0.98)
WEIGHTS, X = weights_of(HEAD), ROWS[3000:]


def find(screen, rows, k):
    return screen.best(WEIGHTS, rows, k)[0]


def planned(n_rows, request, find=find, price=lambda shape: (shape.rank + shape.shortlist) / 600):
    fast = mc.compress(HEAD, ROWS[:50], agreement=request.promise.agreement, proved=request.proved)
    return fixed_plan(fast, Sample(ROWS[:n_rows]), request.agreement_at, Runtime(find, price))


def test_at_full_rank_the_estimates_are_the_scores():
    factors = factorise(WEIGHTS, ROWS[:1000], 256, np.random.default_rng(0))
    screen, exact = FixedScreen.of(WEIGHTS, factors, ROWS[:1000], 256, 16), scores64(HEAD, X[:50])
    estimates = screen.estimates(X[:50])[:, :9000] + (X[:50] @ screen.mean_class)[:, None]
    assert np.abs(estimates - exact).mean() < 0.03 * exact.std(axis=1).mean()


@pytest.mark.parametrize("k", [1, 3])
def test_the_promise_holds_on_other_rows(k):
    screen, report = planned(3000, Request(0.98, k, proved=False))
    same = (np.sort(find(screen, X, k)) == np.sort(brute_top_k(HEAD, X, k))).all(axis=1)
    assert report.plan == screen.plan and report.plan.rank < 256
    assert report.agreement_bound >= 0.98 and same.mean() >= 0.98


def test_with_no_screen_the_report_says_why():
    def wrong(screen, rows, k):
        return np.zeros((len(rows), k))

    outcomes = {
        "Too few": planned(100, Request()),
        "cheaper": planned(1000, Request(), price=lambda _: 1),
        "could certify": planned(1000, Request(), find=wrong),
    }
    for reason, (screen, report) in outcomes.items():
        assert screen is None and report.plan.mode == "plain" and reason in report.note
