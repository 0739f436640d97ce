import sys
import unicodedata

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from texts import topics

from manyclass.text import NgramEncoder
from manyclass.text.words import normalised

TEXTS = [*topics(20, 60)[0], "a a a b", "x", "", "北京大学 Straße", "C++ and C#"]


def twin(texts, others, words, lengths, min_count):
    """scikit-learn's TF-IDF over the same n-grams, in another order."""

    def of_words(text):
        if not (terms := normalised(text).split()):
            return []
        terms = ["\n", *terms, "\n"]
        runs = (terms[at : at + n] for n in range(1, words + 1) for at in range(len(terms) - n + 1))
        return [" ".join(run) for run in runs if run != ["\n"]]

    def of_characters(text):
        spaced = [f" {word} " for word in normalised(text).split()]
        sizes = range(lengths[0], lengths[1] + 1)
        return [
            word[at : at + n] for word in spaced for n in sizes for at in range(len(word) - n + 1)
        ]

    analysers = [of_words] * bool(words) + [of_characters] * bool(lengths)
    parts = [
        TfidfVectorizer(analyzer=analyser, sublinear_tf=True, min_df=min_count).fit(texts)
        for analyser in analysers
    ]
    return normalize(scipy.sparse.hstack([part.transform(others) for part in parts]))


@pytest.mark.parametrize(
    ("words", "lengths", "min_count"),
    [(2, (3, 5), 1), (3, None, 2), (0, (2, 4), 1), (1, (3, 3), 3)],
)
def test_rows_are_scikit_learns(words, lengths, min_count):
    others = [*TEXTS[::3], "unseen words", "北京 a b a"]
    encoder = NgramEncoder(word_ngrams=words, char_ngrams=lengths, min_count=min_count).fit(TEXTS)
    ours, theirs = encoder.transform(others), twin(TEXTS, others, words, lengths, min_count)
    assert ours.shape == theirs.shape and ours.nnz == theirs.nnz and ours.has_canonical_format
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Stra\u00dfe, E\u0301COLE!", "strasse \u00e9cole"),
        ("\uff26\uff55\uff4c\uff4c\u3000width\r\nline\0end", "full width line end"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("東京タワー3号", "東 京 タ ワ ー 3 号"),
        ("soft\u00adhyphen c++ \ud800", "softhyphen c + +"),
        ("Qo™ Zu℠ Xaᵀᴹ №5 20℃ Nub²", "qo tm zu sm xa t m no 5 20 ° c nub 2"),
        ("1½ 10² 5m² CO₂ 1º", "1 1 \u2044 2 10 2 5m2 co2 1o"),
        ("pass\u200bword e\u00ad\u0301t\u034fe a\u200db", "password \u00e9te ab"),
        ("\u2764\ufe0flove 1\ufe0f\u20e3st \u2605\u0301a", "\u2764 love 1 st \u2605 a"),
        ("\U0001fa77love \uf8ffpay", "\U0001fa77 love \uf8ff pay"),
        ("don\u00b4t don\u02bct don\u2019t", "don t don t don t"),
    ],
)
def test_words_in_any_script(text, words):
    assert normalised(text).split() == words.split()


@pytest.mark.parametrize(
    ("small", "capitals"),
    [
        ("k\u0131rm\u0131z\u0131 işçi", "KIRMIZI İŞÇİ"),
        ("οδός τσάι", "ΟΔΟΣ ΤΣΑΪ"),
        ("i\u0307\u0300 į\u0307\u0301", "Ì Į\u0301"),
    ],
)
def test_a_languages_own_capitals_are_its_small_letters(small, capitals):
    assert normalised(small) == normalised(capitals)
    assert len(normalised(capitals).split()) == 2


def test_every_character_is_read_alike_in_any_case_and_form_and_no_symbol_joins_a_word():
    for character in map(chr, range(sys.maxunicode + 1)):
        if (category := unicodedata.category(character)) in ("Cn", "Co", "Cs", "Lo"):
            continue
        words = normalised(text := f"qo{character}zu").split()
        for other in (text.upper(), text.lower(), unicodedata.normalize("NFD", text)):
            assert normalised(other).split() == words, ascii(character)
        if category[0] == "S":
            assert (words[0], words[-1]) == ("qo", "zu"), ascii(character)


@given(st.lists(st.text(max_size=30), min_size=1, max_size=8))
def test_a_row_never_depends_on_its_batch(texts):
    encoder = NgramEncoder().fit([*texts, "word"])
    rows = encoder.transform(texts)
    assert (scipy.sparse.vstack([encoder.transform([text]) for text in texts]) != rows).nnz == 0
    assert set(np.round(rows.power(2).sum(axis=1), 3)) <= {0, 1}


def test_blocks_and_threads_change_nothing(monkeypatch):
    whole = NgramEncoder().fit_transform(TEXTS)
    monkeypatch.setattr("manyclass.text.strings._BLOCK_LENGTH", 50)
    assert (NgramEncoder(n_jobs=2).fit_transform(iter(TEXTS)) != whole).nnz == 0


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one text", "list of texts"),
        (["a", None], "Row 1"),
        ([], "no texts"),
        (["", "!"], "No word"),
    ],
)
def test_bad_texts_are_named(texts, message):
    with pytest.raises(ValueError, match=message):
        NgramEncoder().fit(texts)


def test_among_many_texts_a_lone_word_stays_but_its_pairs_and_parts_go():
    encoder = NgramEncoder().fit(["common words"] * 5000 + ["common xq17z"])
    assert np.diff(encoder.transform(["xq17z", "xq17"]).indptr).tolist() == [1, 0]
