import numpy as np
import pytest
from problems import blobs, clustered, scores64

import manyclass as mc
from manyclass.heads.compressed import weights_of
from manyclass.screens.int8_weights import in_int8

HEAD, ROWS = clustered(3000, 256, 9000)
CALIBRATION, X = ROWS[:5000], ROWS[5000:]


@pytest.fixture(scope="module")
def small():
    return mc.compress(HEAD, CALIBRATION, agreement=0.98, precision="int8")


def test_the_promise_and_the_error_are_against_the_original_head(small):
    report = small.report
    assert report.agreement_bound >= 0.98 and np.mean(small.predict(X) == HEAD.predict(X)) >= 0.98
    error = np.sqrt(np.mean((small.decision_function(X[:200]) - scores64(HEAD, X[:200])) ** 2))
    assert report.score_error == pytest.approx(error, rel=0.15) and "int8: a score" in str(report)


def test_a_large_heads_whole_file_is_under_four_tenths_of_it(tmp_path):
    head, rows = clustered(20_000, 384, 2500)
    mc.save(fast := mc.compress(head, rows, agreement=0.95, precision="int8"), tmp_path / "model")
    assert fast.report.plan.mode == "screen" and fast.report.head_bytes < 0.3 * head.weights.nbytes
    assert (tmp_path / "model").stat().st_size < 0.4 * head.weights.nbytes


def test_a_small_heads_whole_file_is_about_half_of_it(small, tmp_path):
    mc.save(small, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 0.55 * HEAD.weights.nbytes
    np.testing.assert_equal(mc.load(tmp_path / "model").top_k(X, 3), small.top_k(X, 3))


def test_added_classes_keep_their_digits_and_the_promise(small):
    longer = small.add_classes(3 * HEAD.weights[:1], classes=[-1])
    assert longer.report.promise == 0.98 and longer.report.head_bytes < 0.3 * HEAD.weights.nbytes
    np.testing.assert_equal(longer.head.weights[-1], 3 * HEAD.weights[0])
    with pytest.raises(ValueError, match="original head"):
        small.add_classes(HEAD.weights[:1], calibration=X)


def test_correlated_features_take_up_each_others_errors():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 8)) @ rng.normal(size=(8, 256)) + ROWS[:3000] / 4 + 50

    def error(rounded):
        return np.std(rounded.scores(rows[2000:]) - scores64(HEAD, rows[2000:]))

    shuffled = rng.permuted(rows[:2000], axis=0)
    assert error(in_int8(weights_of(HEAD), rows[:2000])) < 0.5 * error(
        in_int8(weights_of(HEAD), shuffled)
    )


def test_a_promise_that_rounding_breaks_keeps_the_weights():
    noise = np.random.default_rng(0).normal(size=(300, 256)) / 1e4
    twins = mc.LinearHead(np.vstack([HEAD.weights[:300], HEAD.weights[:300] + noise]))
    for rows in (CALIBRATION, CALIBRATION[:50], None):
        fast = mc.compress(twins, rows, precision="int8")
        assert fast.head is twins and "not rounded to int8" in fast.report.note


def test_a_head_too_small_for_a_screen_is_still_rounded_and_measured():
    rows, y = blobs(20, 8, 400, spread=1)
    model = mc.ScoreDecompositionClassifier(agreement=0.95, precision="int8").fit(rows, y)
    report = model.report_
    assert report.plan.mode == "plain" and report.n_rows and 0.95 <= report.agreement_bound < 1
    assert "any input" not in str(report) and weights_of(model.head_).value_bytes == 1


@pytest.mark.parametrize("asked", [{"precision": "int4"}, {"precision": "int8", "agreement": 1.0}])
def test_what_cannot_be_done_is_refused(asked):
    with pytest.raises(ValueError, match="precision"):
        mc.compress(HEAD, X, **asked)
