import numpy as np
import pytest
from problems import decaying

import manyclass as mc

HEAD, X = decaying(1300, 128, 3000, decay=0.85)
OLD = mc.LinearHead(HEAD.weights[:1200], HEAD.bias[:1200])
NEW = HEAD.weights[1200:], HEAD.bias[1200:]


@pytest.mark.parametrize(
    "request_", [{}, {"agreement": 1.0}, {"rank": 64, "shortlist": 9}, {"rank": 64, "shortlist": 0}]
)
def test_added_classes_are_found_without_a_new_screen(request_, tmp_path):
    mc.save(mc.compress(OLD, X, **request_).add_classes(*NEW), tmp_path / "model")
    fast, exact = mc.load(tmp_path / "model"), HEAD.predict(X)
    assert np.mean(fast.predict(X)[exact >= 1200] == exact[exact >= 1200]) > 0.9
    assert np.mean(fast.predict(X) == exact) > 0.9
    np.testing.assert_allclose(
        fast.estimate_scores(X)[:, 1200:], HEAD.decision_function(X)[:, 1200:], atol=1e-4
    )
    assert fast.report.promise == (None if "rank" in request_ else request_.get("agreement", 0.99))


def test_calibration_rows_renew_the_promise():
    report = (
        mc.compress(OLD, X, agreement=0.98, proved=False).add_classes(*NEW, calibration=X).report
    )
    assert report.promise == 0.98 <= report.agreement_bound < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.ones((1, 5))], "5 features"),
        ([X[:1], None, [7]], "another class"),
        ([X[:2], [1]], "each"),
    ],
)
def test_bad_additions_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mc.compress(OLD).add_classes(*arguments)


def test_a_new_class_pushes_no_old_one_off_a_fixed_shortlist():
    head, X = decaying(300, 32, 500)
    fast = mc.compress(head, X, rank=2, shortlist=20)
    (labels, scores), level = fast.top_k(X, 1), np.median(fast.top_k(X, 1)[1])
    found = fast.add_classes(np.zeros((1, 32)), [level]).predict(X)
    np.testing.assert_array_equal(found, np.where(scores >= level, labels, 300).ravel())
