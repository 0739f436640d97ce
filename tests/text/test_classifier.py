import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from texts import topics

import manyclass as mc
from manyclass.heads.compressed import weights_of
from manyclass.text import TextClassifier

TEXTS, LABELS = topics(400, 3000)
Y = np.ravel(LABELS)


@pytest.fixture(scope="module")
def model():
    return TextClassifier().fit(TEXTS[:2400], Y[:2400])


def test_many_classes_get_small_weights_and_the_dense_models_accuracy(model):
    dense = TextClassifier(estimator=mc.OneVsAllClassifier()).fit(TEXTS[:2400], Y[:2400])
    assert model.score(TEXTS[2400:], Y[2400:]) >= dense.score(TEXTS[2400:], Y[2400:]) - 0.005 > 0.95
    assert weights_of(model.model_).values.dtype == np.int8
    assert weights_of(model.model_).nbytes < weights_of(dense.model_).nbytes / 20


def test_every_question_gives_the_same_answer(model):
    texts = TEXTS[2400:2500]
    labels, probabilities = model.top_k(texts, 3, probabilities=True)
    assert np.array_equal(labels[:, 0], model.predict(pd.Series(texts)))
    assert np.array_equal(labels[:, 0], model.classes_[model.decision_function(texts).argmax(1)])
    np.testing.assert_allclose(
        probabilities, -np.sort(-model.predict_proba(texts))[:, :3], rtol=1e-3, atol=1e-9
    )
    assert set(model.predict(texts, allowed=Y[:2])) == set(Y[:2])


def test_odd_texts_get_answers_with_no_confidence(model):
    odd = ["", "zzz ???", " ".join([TEXTS[0]] * 25_000)]
    assert model.predict(odd, min_score=-0.5, unknown="?").tolist() == ["?", "?", Y[0]]
    assert model.top_k(odd[:2], 1, probabilities=True)[1].max() < 0.2


def test_it_is_saved_as_one_file(model, tmp_path):
    mc.save(model, tmp_path / "model")
    for copy in (mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for ours, theirs in zip(copy.top_k(TEXTS[2400:]), model.top_k(TEXTS[2400:]), strict=True):
            assert np.array_equal(ours, theirs)


def test_threads_change_nothing(model):
    threaded = TextClassifier(n_jobs=2).fit(TEXTS[:2400], Y[:2400])
    assert np.array_equal(threaded.decision_function(TEXTS[:9]), model.decision_function(TEXTS[:9]))


def test_lists_of_labels_come_back_as_lists(tmp_path):
    texts, labels = topics(30, 1200, n_labels=3)
    mc.save(TextClassifier().fit(texts[:1000], labels[:1000]), tmp_path / "model")
    model = mc.load(tmp_path / "model")
    found = model.predict(texts[1000:])
    right = np.mean(
        [sorted(ours) == sorted(true) for ours, true in zip(found, labels[1000:], strict=True)]
    )
    assert model.score(texts[1000:], labels[1000:]) == right > 0.9


@pytest.mark.parametrize("estimator", [mc.LabelTreeClassifier(), mc.ScoreDecompositionClassifier()])
def test_any_estimator_and_a_search_over_them(estimator, tmp_path):
    texts, labels = topics(12, 240)
    search = GridSearchCV(TextClassifier(), {"estimator": [estimator]}, cv=2).fit(
        texts, np.ravel(labels)
    )
    mc.save(search.best_estimator_, tmp_path / "model")
    assert search.best_score_ > 0.9
    assert np.array_equal(
        mc.load(tmp_path / "model").top_k(texts, 1)[0][:, 0], search.predict(texts)
    )
