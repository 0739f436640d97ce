from collections import deque

import numpy as np
import pandas as pd
import pytest
from problems import blobs

import manyclass as mc
from manyclass.classifiers import catalogue
from manyclass.text import TextClassifier

X, NUMBERS = blobs(4, 6, 12)
LABELS = [f"class {number}" for number in NUMBERS]
MISSING = [float("nan"), np.float32("nan"), None, pd.NA, pd.NaT]
CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "deque": deque,
    "objects": lambda rows: np.fromiter(rows, object),
    "column": pd.Series,
    "table": lambda rows: pd.DataFrame({"label": rows}),
}
refused = pytest.raises(ValueError, match=r"Row 1 of \w+ .*missing label")


def with_gap(rows, gap):
    return [rows[0], gap, *rows[2:]]


@pytest.mark.parametrize("method", catalogue.METHODS)
def test_every_method_refuses_a_missing_label(method):
    with refused:
        catalogue.make(method, X).fit(X, with_gap(LABELS, np.nan))


@pytest.mark.parametrize("gap", MISSING, ids=repr)
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_a_missing_label_is_refused_in_any_container(container, gap):
    for rows in (
        with_gap(LABELS, gap),
        with_gap([[label] for label in LABELS], [gap]),
        with_gap([{label, "all"} for label in LABELS], {"all", gap}),
    ):
        for model, data in ((mc.OneVsAllClassifier(), X), (TextClassifier(), LABELS)):
            with refused:
                model.fit(data, container(rows))


def test_a_masked_label_is_missing():
    with refused:
        mc.CentroidClassifier().fit(X, np.ma.array(NUMBERS, mask=np.arange(len(X)) == 1))


@pytest.mark.parametrize("model", [mc.CentroidClassifier(), mc.DiscriminantClassifier(loss="lda")])
def test_later_lessons_refuse_a_missing_label(model):
    model.fit(X, LABELS)
    for learn in (model.partial_fit, model.add_classes):
        with refused:
            learn(X[:2], ["new", np.nan])
    with refused:
        model.partial_fit(X, LABELS, classes=["new", np.nan])
    assert model.classes_.tolist() == sorted(set(LABELS))


def test_the_words_for_a_gap_are_labels_like_any_other():
    model = TextClassifier().fit(["bread", "nothing"], ["nan", "None"])
    assert model.predict(["bread", "nothing"]).tolist() == ["nan", "None"]


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_lists_of_one_are_single_labels(container):
    y = container([[label] for label in LABELS])
    for model, data in (
        (mc.OneVsAllClassifier(), X),
        (mc.CentroidClassifier(), X),
        (TextClassifier(), LABELS),
    ):
        expected = model.fit(data, LABELS).predict(data)
        np.testing.assert_array_equal(model.fit(data, y).predict(data), expected)
        assert model.score(data, y) == np.mean(expected == LABELS)
