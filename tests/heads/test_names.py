"""A head that came from named columns takes a data frame's by name."""

import pickle

import numpy as np
import pandas as pd
import pytest
from problems import blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import manyclass as mc

X, Y = blobs(12, 6, 40, spread=5.0)
FRAME = pd.DataFrame(X, columns=list("abcdef"))
TURNED = FRAME[list("fedcba")]
MODEL = LogisticRegression(max_iter=300).fit(FRAME, Y)
ROADS = {
    "load_head": lambda: mc.load_head(MODEL),
    "weights": lambda: mc.LinearHead(
        pd.DataFrame(MODEL.coef_, columns=FRAME.columns), MODEL.intercept_
    ),
    "compress": lambda: mc.compress(mc.load_head(MODEL), TURNED, rank=5, shortlist=3),
    "calibration": lambda: mc.compress(mc.LinearHead(MODEL.coef_, MODEL.intercept_), FRAME),
    "estimator": lambda: mc.DiscriminantClassifier("lda").fit(FRAME, Y).head_,
    "default": lambda: mc.ScoreDecompositionClassifier().fit(FRAME, Y).compressed_,
    "frozen": lambda: mc.ScoreDecompositionClassifier(FrozenEstimator(MODEL)).fit(TURNED).head_,
    "edited": lambda: mc.load_head(MODEL).add_classes(TURNED[:1] * 0, [-99]).remove_classes(12),
}


@pytest.mark.parametrize("road", ROADS)
def test_columns_are_matched_or_refused(road, tmp_path):
    mc.save(head := ROADS[road](), tmp_path / "model")
    for own in (head, mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(head))):
        for rows in (TURNED.assign(note="spare"), X, pd.DataFrame(X)):
            assert np.mean(own.predict(rows) == Y) > 0.98
        np.testing.assert_allclose(own.decision_function(TURNED), own.decision_function(X))
        with pytest.raises(ValueError, match=r"lacks 1 .* 'a'"):
            own.top_k(FRAME.rename(columns={"a": "z"}))


def test_a_guard_matches_them_too():
    assert np.mean(mc.Guard(ROADS["compress"]()).predict(TURNED) == Y) > 0.98
