import json
import re

import numpy as np
import pytest
from problems import blobs
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import manyclass as mc
from manyclass.text import TextClassifier


@pytest.mark.parametrize("model", [mc.OneVsAllClassifier(), mc.OneVsOneClassifier()], ids=repr)
def test_the_figures_are_scikit_learns(model):
    X, y = blobs(12, 4, 200, spread=1.0)
    result = mc.evaluate(model.fit(X[:1200], y[:1200]), X := X[1200:], y := y[1200:])
    found = model.predict(X)
    interval = binomtest(np.sum(found == y), len(y)).proportion_ci()
    assert (result.accuracy, result.accuracy_interval) == (
        np.mean(found == y),
        pytest.approx(interval),
    )
    macro = metrics.precision_recall_fscore_support(y, found, average="macro", zero_division=0)
    assert (result.macro_precision, result.macro_recall, result.macro_f1) == pytest.approx(
        macro[:3]
    )
    matrix = metrics.confusion_matrix(y, found) * (1 - np.eye(12, dtype=int))
    assert [c.count for c in result.confusions] == sorted(matrix[matrix > 0], reverse=True)
    true, predicted, _, examples = result.confusions[0]
    assert set(zip(y[examples], found[examples], strict=True)) == {(true, predicted)}
    assert result.curve[-1] == (1, result.accuracy) and result.curve[20][1] > result.accuracy
    assert json.loads(json.dumps(result.to_dict()))["by_class"]["3"]["rows"] == 100
    if not hasattr(model, "predict_proba"):
        assert result.calibration_error is None
        return
    chances = model.predict_proba(X).max(axis=1)
    accuracy, mean = calibration_curve(found == y, chances, n_bins=10)
    sizes = np.histogram(chances, 10, (0, 1))[0]
    assert result.calibration_error == pytest.approx(
        np.abs(accuracy - mean) @ sizes[sizes > 0] / len(y)
    )


def test_the_page_keeps_text_as_text_and_needs_no_other_file(tmp_path):
    labels = ["<b>x", '"><script>alert(1)</script>', "$\\frac$"]
    model = TextClassifier().fit(["red", "green", "blue"], labels)
    mc.evaluate(model, ["<img src=x> red", "green \ud800"], labels[1:]).to_html(tmp_path / "page")
    page = (tmp_path / "page").read_text("utf-8")
    assert "&lt;img src=x&gt; red" in page and page.count("<script") == 1 and "<b>" not in page
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', page))


def test_the_page_shows_as_little_for_very_many_classes(tmp_path):
    rng = np.random.default_rng(0)
    head, X = mc.LinearHead(rng.normal(size=(100_000, 4))), rng.normal(size=(1000, 4))
    mc.evaluate(head, X, rng.integers(100_000, size=1000)).to_html(tmp_path / "page")
    assert (tmp_path / "page").read_text("utf-8").count("<tr>") < 120


def test_any_true_label_is_right_and_foreign_labels_are_refused():
    head = mc.LinearHead(np.eye(3), classes=list("abc"), link="sigmoid")
    assert mc.evaluate(head, np.eye(3), [["a", "b"], ["c"], []]).accuracy == 1 / 3
    with pytest.raises(ValueError, match="labels such as 0, but the model has others"):
        mc.evaluate(head, np.eye(3), [0, 1, 2])
