"""`allowed` and `exclude` in a request to the server."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from problems import blobs
from scipy.special import softmax
from texts import topics

import manyclass as mc
from manyclass.serve import application

HEAD = mc.LinearHead(np.eye(4), classes=list("abcd"))
ROWS = [[4.0, 3, 2, 1], [1.0, 2, 3, 4]]


def asker(model):
    client = TestClient(application(model))
    return lambda **body: client.post("/predict", json=body)


def column(response, name="labels"):
    return [prediction[name] for prediction in response.json()["predictions"]]


def test_filters_are_for_all_rows_or_for_each():
    ask = asker(mc.Model.of(HEAD))
    found = ask(rows=ROWS, top=2, exclude=["a"])
    assert column(found) == [["b", "c"], ["d", "c"]]
    np.testing.assert_allclose(column(found, "probabilities")[0], softmax([3, 2, 1])[:2], 1e-6)
    assert column(ask(rows=ROWS, top=3, allowed=["a", "d"], exclude=[["a"], []])) == [
        ["d"],
        ["d", "a"],
    ]
    assert column(ask(rows=ROWS, allowed=[])) == [[], []]


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"exclude": ["e"]}, "exclude has the label 'e'"),
        ({"allowed": [["a"]]}, "1 sets, but X has 2 rows"),
        ({"allowed": "a"}, "allowed"),
        ({"exclude": ["a", ["b"]]}, "exclude"),
    ],
)
def test_a_bad_filter_is_refused_in_words(filters, message):
    response = asker(mc.Model.of(HEAD))(rows=ROWS, **filters)
    assert response.status_code == 422 and message in response.json()["detail"]


def test_a_model_that_is_not_linear_says_so():
    X, y = blobs(3, 4, 10)
    response = asker(mc.Model.of(mc.OneVsOneClassifier().fit(X, y)))(rows=ROWS, exclude=[0])
    assert response.status_code == 422 and "need a linear model" in response.json()["detail"]


def test_all_likely_labels_of_a_multi_label_model_are_filtered():
    ask = asker(mc.Model.of(mc.LinearHead(np.eye(4), [-1.5] * 4, list("abcd"), link="sigmoid")))
    assert column(ask(rows=ROWS, exclude=["c"])) == [["a", "b"], ["d", "b"]]


def test_a_label_that_a_filter_has_promoted_is_never_accepted(run, tmp_path):
    texts, labels = topics(4, 300)
    pd.DataFrame({"title": texts, "label": np.ravel(labels)}).to_csv("train.csv", index=False)
    run("train train.csv --min-precision 0.9 -o m")
    ask = asker(mc.Model.load(tmp_path / "m"))
    plain = ask(texts=texts[:20], top=2)
    first, second = ([[row[at]] for row in column(plain)] for at in (0, 1))
    assert any(column(plain, "accepted"))
    assert column(ask(texts=texts[:20], exclude=second), "accepted") == column(plain, "accepted")
    promoted = ask(texts=texts[:20], exclude=first)
    assert column(promoted) == second and not any(column(promoted, "accepted"))
