"""The two contracts: proved for any rows by default, and measured on like rows on request."""

import numpy as np
import pytest
import scipy.sparse
import stored
from problems import blobs, clustered

import manyclass as mc

HEAD, ROWS = clustered(20_000, 128, 7000, noise=0.5)
CALIBRATION, X = ROWS[:5000], ROWS[5000:]
# Rows that copy a class's faintest features, which a low rank leaves out.
COPYING = np.float32(X[::-1] / 4 + HEAD.weights[:2000] * 1.06 ** np.arange(128))


@pytest.fixture(scope="module")
def measured():
    return mc.compress(HEAD, CALIBRATION, proved=False)


def agreement(model, rows):
    return np.mean(model.predict(rows) == HEAD.predict(rows))


def test_the_default_holds_where_a_measured_plan_does_not(measured):
    fast = mc.compress(HEAD, CALIBRATION)
    assert fast.report.proved and fast.report.agreement_bound == 0.99
    assert min(agreement(fast, X), agreement(fast, COPYING)) >= 0.99
    assert not measured.report.proved and "only for rows like" in str(measured.report)
    assert agreement(measured, X) >= 0.99 > agreement(measured, COPYING)
    assert measured.report.multiply_adds < fast.report.multiply_adds


def test_rows_set_no_margin_or_limit_of_a_proved_plan():
    plans = (mc.compress(HEAD, rows).report.plan for rows in (CALIBRATION, X[:20], 5 * COPYING))
    assert len({plan.margin for plan in plans if plan.sieved}) == 1


def test_a_guard_falls_back_to_a_proved_plan(measured):
    guard = mc.Guard(measured, audit=0.5)
    with pytest.warns(UserWarning, match="fallen below"):
        assert agreement(guard, COPYING) >= 0.99
    assert guard.report.plan.sieved


@pytest.mark.parametrize(
    "asked", [{"rank": 8}, {"shortlist": 8}, {"screen": "scores"}, {"max_accuracy_loss": 0.1}]
)
def test_what_asks_for_a_measured_plan_cannot_be_proved(asked):
    with pytest.raises(ValueError, match=f"{next(iter(asked))} asks for a measured plan"):
        mc.compress(HEAD, X, proved=True, **asked)


def test_a_measured_plan_needs_rows_and_a_choice_must_be_plain():
    with pytest.raises(ValueError, match="needs calibration rows"):
        mc.compress(HEAD, proved=False)
    with pytest.raises(ValueError, match="True, False or None"):
        mc.compress(HEAD, X, proved="no")


def test_where_nothing_can_be_proved_the_default_is_exact_and_says_why():
    report = mc.compress(HEAD, scipy.sparse.csr_array(X * (X > 1))).report
    assert report.proved and report.plan.mode != "screen" and "sparse rows" in report.note


def test_int8_weights_get_a_proved_search_and_a_measured_rounding():
    small = mc.compress(HEAD, CALIBRATION, agreement=0.98, precision="int8")
    assert small.report.plan.sieved and not small.report.proved
    assert "for the rounding to int8" in str(small.report)
    assert np.mean(small.predict(COPYING) == small.head.predict(COPYING)) >= 0.98


def test_compressing_again_keeps_the_contract_and_proves_an_older_model(measured):
    again = measured.add_classes(X[:1], calibration=CALIBRATION)
    assert not again.report.proved
    older = mc.load(stored.FOLDER / "releases" / "4c5e634" / "default.safetensors")
    assert not older.report.proved
    assert older.add_classes(X[:1], calibration=CALIBRATION).report.proved


@pytest.mark.parametrize("proved", [None, False])
def test_estimators_take_either(proved):
    rows, y = blobs(3000, 64, 4, spread=3)
    rows = np.float32(rows[:, :12] @ np.random.default_rng(0).normal(size=(12, 64)) + rows / 20)
    for kind in (mc.ScoreDecompositionClassifier, mc.CentroidClassifier):
        report = kind(proved=proved).fit(rows, y).report_
        assert report.proved == (proved is None), kind
