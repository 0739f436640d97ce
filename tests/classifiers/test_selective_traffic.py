"""The promise on precision where rows recur, are miscoded, weighted or nearly copied."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.stats import beta
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

import manyclass as mc
from manyclass.confidence.near_copies import bigrams, near_copies
from manyclass.runtime.hashes import row_hashes
from manyclass.text import NgramEncoder, TextClassifier
from manyclass.tuning.certifier import Certifier

CENTRES = 3 * np.random.default_rng(0).normal(size=(6, 12))
HEAD = mc.LinearHead(CENTRES, -np.vecdot(CENTRES, CENTRES) / 2)
pytestmark = pytest.mark.filterwarnings("ignore:.*no answer is accepted")


def lda():
    return mc.DiscriminantClassifier("lda")


def rows(n_rows, seed, spread=1.0):
    y = (rng := np.random.default_rng(seed)).integers(6, size=n_rows)
    return CENTRES[y] + spread * rng.normal(size=(n_rows, 12)), y


def with_common_rows(n_rows, seed):
    """A quarter are class 0's centre, coded 65:35, and a tenth are class 2's, always coded so."""
    X, y = rows(n_rows, seed)
    draw = np.random.default_rng(seed).random(n_rows)
    X[draw < 0.25], y[draw < 0.25] = CENTRES[0], draw[draw < 0.25] < 0.25 * 0.35
    X[draw > 0.9], y[draw > 0.9] = CENTRES[2], 2
    return X, y


def words(n_words, rng):
    return ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 8)) for _ in range(n_words)]


def titles(n_rows, seed):
    """Titles that say nothing of their codes, by Zipf's law, with 3% miscoded."""
    names, rng = words(400, np.random.default_rng(0)), np.random.default_rng(seed)
    drawn = rng.choice(400, n_rows, p=(shares := 1 / np.arange(1, 401)) / shares.sum())
    y = np.where(rng.random(n_rows) < 0.03, rng.integers(8, size=n_rows), drawn % 8)
    return [f"{names[at]} clerk" for at in drawn], y


@pytest.mark.parametrize("form", [np.ndarray.tolist, pd.DataFrame, scipy.sparse.coo_array])
@pytest.mark.parametrize("model", [HEAD, lda(), FrozenEstimator(lda().fit(*rows(300, 9)))])
def test_a_common_row_is_judged_by_its_copies(model, form, tmp_path):
    X, y = with_common_rows(2000, 0)
    mc.save(sure := mc.SelectiveClassifier(model, 0.95).fit(form(X), y), tmp_path / "model")
    for copy in sure, mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(sure)):
        assert copy.predict(CENTRES[[0, 2, 3]], unknown=-1).tolist() == [-1, 2, 3]
    result = mc.evaluate(sure, *with_common_rows(2000, 1))
    assert result.precision > 0.99 and result.coverage > 0.7 and result.calibration_error < 0.05
    assert sure.report_.coverage == pytest.approx(result.coverage, abs=0.04)
    assert len(sure.acceptance_.known.hashes) == 2


def test_a_row_whose_class_is_disputed_may_still_have_a_sure_parent():
    parents = {label: f"pair {label // 2}" for label in range(6)}
    sure = mc.SelectiveClassifier(HEAD, 0.95, parents).fit(*with_common_rows(2000, 0))
    assert sure.predict(CENTRES[[0, 2]]).tolist() == ["pair 0", 2]


def test_a_disputed_row_is_refused_even_where_too_few_recur_to_certify():
    sure = mc.SelectiveClassifier(HEAD, 0.95).fit(*with_common_rows(200, 0))
    assert sure.predict(CENTRES[[0, 2]], unknown=-1).tolist() == [-1, 2]


def test_a_row_is_known_by_the_columns_that_a_pipeline_reads():
    X, y = with_common_rows(1500, 0)
    frame = pd.DataFrame(X).add_prefix("x").assign(ticket=[f"t{at}" for at in range(1500)])
    columns = make_column_transformer((StandardScaler(), list(frame)[:12]))
    sure = mc.SelectiveClassifier(make_pipeline(columns, lda())).fit(frame, y)
    assert mc.evaluate(sure, frame.assign(ticket="new"), y).precision > 0.99


@pytest.mark.parametrize(
    "model", [TextClassifier(), make_pipeline(NgramEncoder(), mc.OneVsAllClassifier())]
)
def test_titles_that_recur_are_accepted_with_true_probabilities(model):
    sure, (X, y) = mc.SelectiveClassifier(model, 0.93).fit(*titles(2000, 1)), titles(3000, 2)
    result = mc.evaluate(sure, [f" {title.upper()}!" for title in X], y)
    assert result.coverage > 0.8 and result.precision > 0.96 and result.calibration_error < 0.05
    assert mc.evaluate(sure.estimator_, X, y).calibration_error < 0.05
    unseen = [f"{word} clerk" for word in words(100, np.random.default_rng(5))]
    assert set(sure.predict(unseen, unknown=-1)) == {-1}


def test_common_rows_that_are_easy_do_not_vouch_for_rare_ones():
    (easy, y), (hard, truth) = rows(1500, 0), rows(200, 1)
    truth[::4] = (truth[::4] + 1) % 6
    X, y = np.vstack([easy.repeat(4, axis=0), hard]), np.append(y.repeat(4), truth)
    sure = mc.SelectiveClassifier(HEAD, 0.9).fit(X, y)
    assert mc.evaluate(sure, easy, y[:6000:4]).coverage == 1
    assert mc.evaluate(sure, *rows(500, 2)).coverage == 0


def test_a_file_that_was_copied_still_certifies_new_rows():
    X, y = rows(300, 0)
    sure = mc.SelectiveClassifier(lda()).fit(np.tile(X, (4, 1)), np.tile(y, 4))
    assert mc.evaluate(sure, *rows(500, 1)).coverage > 0.9


def test_copies_within_a_group_are_one_vote():
    X, y = rows(300, 0)
    X, y, fit = X.repeat(6, axis=0), y.repeat(6), mc.SelectiveClassifier(HEAD).fit
    assert fit(X, y, np.arange(1800) // 6).acceptance_.known is None
    assert set(fit(X, y, np.arange(1800) // 2).acceptance_.known.votes) == {3}


def test_a_removed_class_takes_its_rows_hashes_along(tmp_path):
    sure = mc.SelectiveClassifier(lda()).fit(*with_common_rows(1000, 0))
    assert (hashed := row_hashes(CENTRES[2:3]).tobytes()) in pickle.dumps(sure)
    sure.estimator_.remove_classes([2])
    assert hashed not in pickle.dumps(sure)
    with pytest.raises(ValueError, match="classes have changed"):
        mc.save(sure, tmp_path / "model")


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (HEAD, "sample_weight"),
        (make_pipeline(StandardScaler(), lda()), "sample_weight"),
        (make_pipeline(StandardScaler(), lda()), "discriminantclassifier__sample_weight"),
    ],
)
def test_the_promise_is_for_the_rows_as_weighted(model, name):
    def mixed(n_easy, n_hard, seed):
        return map(
            np.concatenate, zip(rows(n_easy, seed), rows(n_hard, seed + 1, 5.5), strict=True)
        )

    weights = {name: [1] * 4000 + [8] * 500}
    sure = mc.SelectiveClassifier(model, 0.9).fit(*mixed(4000, 500, 0), **weights)
    result = mc.evaluate(sure, *mixed(5000, 5000, 2))
    assert result.coverage > 0.3 and result.precision >= 0.9


def test_rows_of_no_weight_take_no_part():
    X, y = rows(600, 0)
    weight = np.arange(600) % 2
    found = mc.SelectiveClassifier(HEAD).fit(X, np.where(weight, y, 0), sample_weight=5 * weight)
    assert found.report_ == mc.SelectiveClassifier(HEAD).fit(X[1::2], y[1::2]).report_


def test_uneven_weights_count_as_fewer_rows():
    weights = np.repeat([1.0, 10.0], [900, 100])
    bound = Certifier(np.zeros(1000), None, weights).bound(np.zeros(1000))
    assert bound == pytest.approx(beta.ppf(0.95, 1, 1900**2 / 10_900), rel=0.01)


def test_options_are_cut_to_each_fold_and_groups_reach_the_last_step():
    seen = []

    class Noting(mc.DiscriminantClassifier):
        def fit(self, X, y, groups=None, marks=None):
            seen.append(len(X) == len(groups) == len(marks))
            return super().fit(X, y)

    sure = mc.SelectiveClassifier(make_pipeline(StandardScaler(), Noting("lda")))
    sure.fit(*rows(200, 0), np.arange(200) // 2, sample_weight=None, noting__marks=[0] * 200)
    assert seen == [True] * 11
    assert get_tags(mc.SelectiveClassifier()).input_tags.sparse
    assert get_tags(mc.SelectiveClassifier(TextClassifier())).input_tags.string


@pytest.mark.parametrize("kind", ["dense", "sparse", "typos", "numbered"])
def test_near_copies_do_not_certify_each_other(kind):
    rng, model = np.random.default_rng(0), mc.CentroidClassifier()
    originals, y = np.append(np.arange(600) // 4, np.arange(150, 450)), rng.integers(30, size=450)
    X = rng.normal(size=(450, 100))[originals] + rng.normal(size=(900, 100)) / 5
    if kind == "sparse":
        X = scipy.sparse.csr_array(X * (rng.random((450, 100)) < 0.3)[originals])
    elif kind != "dense":
        texts = np.array([" ".join(words(3, rng)) for _ in y])[originals]
        slips = zip(texts, rng.integers(26, size=900), strict=True)
        X = [f"{t[:at]}x{t[at + 1 :]}" if kind == "typos" else f"{t} {at}" for t, at in slips]
        model = TextClassifier(estimator=model)
    sure = mc.SelectiveClassifier(model, 0.7).fit(X[:600], y[originals[:600]])
    assert mc.evaluate(sure, X[600:], y[150:]).coverage == 0


def test_tight_classes_with_miscoded_rows_and_titles_that_share_a_word_are_no_copies():
    rng, y = np.random.default_rng(0), np.arange(1000) % 100
    X = rng.normal(size=(100, 32))[y] + rng.normal(size=(1000, 32)) / 10
    trades = words(100, rng)
    texts = [f"{word} {trades[label]}" for word, label in zip(words(1000, rng), y, strict=True)]
    y = np.where(rng.random(1000) < 0.1, rng.integers(100, size=1000), y)
    for features in X, bigrams(texts):
        assert len(set(near_copies(features, y, np.ones(1000)))) == 1000


def test_a_hash_is_of_the_values_however_they_are_held():
    X = np.array([[0, 1.5, 0], [1.5, 0, 0], [0, 0, 0], [-0.0, 1.5, 0]])
    hashes = row_hashes(X).tolist()
    assert len(set(hashes)) == 3 and hashes[0] == hashes[3]
    for form in np.float32, scipy.sparse.csr_array, scipy.sparse.coo_matrix, np.asfortranarray:
        assert row_hashes(form(X)).tolist() == hashes
