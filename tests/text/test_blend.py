"""Several encoders in one model, and code lists."""

import zlib
from collections import Counter

import numpy as np
import pytest
import scipy.sparse
from indexes import in_signs
from problems import brute_top_k, decaying
from texts import sentence_model, topics

import manyclass as mc
from manyclass.index.two_blocks import TwoBlockWeights
from manyclass.index.weights.sparse import SparseWeights
from manyclass.text import EmbeddingEncoder, NgramEncoder, TextClassifier
from manyclass.text.embeddings import Embedder

MEANINGS = np.random.default_rng(0).normal(size=(30, 16))


@pytest.fixture
def embedded(monkeypatch, tmp_path):
    """A sentence model that knows what the first word of `sayings` means. It counts its texts."""
    seen = Counter()

    def encode_batch(self, texts):
        seen.update(texts)
        noises = (
            np.random.default_rng(zlib.crc32(text.encode())).normal(size=16) for text in texts
        )
        meanings = [MEANINGS[len(text.partition(" ")[0]) % 30] for text in texts]
        return np.float32(meanings + 1.5 * np.array(list(noises)))

    monkeypatch.setattr(Embedder, "encode_batch", encode_batch)
    return EmbeddingEncoder(str(tmp_path)), seen


def sayings(n_rows, seed):
    """N-grams can tell about half of these texts' classes, and embeddings about half."""
    rng, (texts, labels) = np.random.default_rng(seed), topics(30, 9000)
    rows = rng.permutation(9000)[:n_rows]
    words = np.where(rng.random(n_rows) < 0.5, rows, rng.integers(9000, size=n_rows))
    starts = ("-" * (30 + row % 30) for row in rows)
    return [f"{s} {texts[at]}" for s, at in zip(starts, words, strict=True)], np.ravel(labels)[rows]


def test_both_encoders_beat_each_and_every_text_is_embedded_once(embedded, tmp_path):
    (encoder, seen), (texts, y), test = embedded, sayings(3000, 0), sayings(2000, 1)
    sure = mc.SelectiveClassifier(TextClassifier([encoder, NgramEncoder()]), 0.8)
    model = sure.fit(texts[:900] * 2, np.tile(y[:900], 2)).estimator_
    assert max(seen[text] for text in texts) == 1
    model.fit(texts, y)
    alone = (TextClassifier(one).fit(texts, y).score(*test) for one in (None, encoder))
    assert model.score(*test) > max(alone) + 0.05
    mc.save(model, tmp_path / "model")
    labels, chances = mc.load(tmp_path / "model").top_k(test[0], 2, probabilities=True)
    np.testing.assert_array_equal(labels[:, 0], model.predict(test[0]))
    assert chances[:, 0].mean() == pytest.approx(model.score(*test), abs=0.05)


def test_an_encoder_that_knows_nothing_counts_for_little(embedded):
    texts, y = sayings(3000, 0)
    knowing, guessing = (
        TextClassifier([NgramEncoder(), embedded[0]]).fit(own, y).encoder_weights_[1]
        for own in (texts, [text.lstrip("-") for text in texts])
    )
    assert guessing < knowing / 5


def test_a_real_sentence_model_joins_ngrams_with_several_labels_a_row(tmp_path):
    encoders = [NgramEncoder(), EmbeddingEncoder(sentence_model(tmp_path / "tiny"))]
    texts, labels = topics(10, 600, n_labels=2)
    model = TextClassifier(encoders).fit(texts[:500], labels[:500])
    assert model.score(texts[500:], labels[500:]) > 0.8


@pytest.mark.parametrize("k", [1, 5])
def test_two_blocks_answer_as_one_matrix_does(k, tmp_path):
    dense, rest = decaying(6000, 128, 100, decay=0.99)
    words, X = (
        scipy.sparse.random_array((n, 500), density=0.03, random_state=n) for n in (6000, 100)
    )
    index = in_signs(mc.LinearHead(dense.weights), None)
    head = mc.LinearHead(TwoBlockWeights(SparseWeights.of(20 * words, dense.bias), index))
    whole = mc.LinearHead(np.hstack([20 * words.toarray(), dense.weights]), dense.bias)
    X = np.hstack([X.toarray(), rest])
    mc.save(
        head.remove_classes([9]).add_classes(whole.weights[9:10], whole.bias[9:10], [9]),
        tmp_path / "m",
    )
    for model, rows in ((head, X), (mc.load(tmp_path / "m"), scipy.sparse.csr_array(X))):
        np.testing.assert_array_equal(model.top_k(rows, k)[0], brute_top_k(whole, X, k))
        for allowed in (range(0, 6000, 2), [[at, at + 1] for at in range(100)]):
            np.testing.assert_array_equal(
                model.predict(rows, allowed=allowed), whole.predict(X, allowed=allowed)
            )


def test_codes_with_no_example_are_predicted_and_the_others_keep_their_accuracy():
    texts, labels = topics(200, 6000)
    texts, y = np.array(texts, object), np.ravel(labels)
    names, is_new = dict(zip(y[:200], texts[:200], strict=True)), np.arange(6000) % 4 == 0
    train, test = np.flatnonzero(~is_new[:4000])[150:], np.arange(6000) >= 4000
    model = TextClassifier().fit(texts[train], y[train], descriptions=names)
    plain = TextClassifier().fit(texts[train], y[train])
    new, old = ((texts[test & part], y[test & part]) for part in (is_new, ~is_new))
    assert model.score(*new) > 0.6 and plain.score(*new) == 0
    assert model.score(*old) > plain.score(*old) - 0.03


def test_a_list_alone_makes_a_model_and_a_label_outside_it_is_reported():
    codes = {2221: "nurse", 8331: ["bus driver", "drives a coach or a tram"], 7512: "baker"}
    alone = TextClassifier().fit([], [], descriptions=codes)
    assert alone.predict(["night nurse", "tram", "Bakers"]).tolist() == [2221, 8331, 7512]
    with pytest.warns(UserWarning, match="not in the code list.*such as 5120: 1"):
        model = TextClassifier().fit(["cook", "midwife"], [5120, 2221], descriptions=codes)
    assert model.predict(["cook", "midwife", "baker"]).tolist() == [5120, 2221, 7512]
    with pytest.raises(ValueError, match="description of 1 is nan"):
        TextClassifier().fit([], [], descriptions=codes | {1: np.nan})
