"""Every way to ask a model with a promise on precision finds the rows that it knows."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from problems import blobs
from texts import topics

import manyclass as mc
from manyclass.serve import application


@pytest.mark.parametrize("kind", ["texts", "rows"])
def test_a_disputed_row_is_refused_and_an_agreed_one_accepted(kind, run, tmp_path):
    if kind == "texts":
        texts, labels = topics(4, 300)
        table = pd.DataFrame({"title": texts, "label": np.ravel(labels)})
    else:
        X, y = blobs(4, 6, 75)
        table = pd.DataFrame(X.astype(float).round(3)).add_prefix("x").assign(label=y)
    two = table.drop_duplicates("label")[:2]
    common = two.iloc[[0] * 200 + [1] * 200].copy()
    common.iloc[:70, -1] = two.label.iloc[1]
    pd.concat([table, common]).to_csv("train.csv", index=False)
    two.to_csv("two.csv", index=False)
    assert "known from their copies" in run("train train.csv --min-precision 0.95 -o m").out

    sheet = pd.read_csv(io.StringIO(run("predict m two.csv --probabilities").out))
    assert sheet.accepted.tolist() == [False, True]
    assert sheet.score[0] < sheet.score[1]
    assert json.loads(run("evaluate m two.csv --json").out)["coverage"] == 0.5
    given = two.title.str.upper().tolist() if kind == "texts" else two.values[:, :-1].tolist()
    assert [answer is not None for answer in mc.load("m").predict(given)] == [False, True]
    client = TestClient(application(mc.Model.load(tmp_path / "m")))
    found = client.post("/predict", json={kind: given}).json()["predictions"]
    assert [answer["accepted"] for answer in found] == [False, True]
