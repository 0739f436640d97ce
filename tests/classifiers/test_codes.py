from itertools import combinations

import numpy as np
import pytest
import scipy.sparse
from problems import blobs
from scipy.special import log_expit
from sklearn import multiclass
from sklearn.svm import LinearSVC

import manyclass as mc
from manyclass.classifiers.codes import matrices
from manyclass.classifiers.codes.output_code import CODES
from manyclass.solvers.scorers import Scorers

X, y = blobs(20, 12, 30, spread=1.0)


def test_a_code_decodes_as_scikit_learns_with_the_same_learner_and_matrix():
    theirs = multiclass.OutputCodeClassifier(LinearSVC(), random_state=0).fit(X, y)
    ours = mc.OutputCodeClassifier(theirs.code_book_, loss="squared", estimator=LinearSVC())
    np.testing.assert_array_equal(ours.fit(X, y).predict(X), theirs.predict(X))


@pytest.mark.parametrize("code", CODES)
def test_rows_are_distinct_and_columns_have_both_signs(code):
    model = mc.OutputCodeClassifier(code).fit(X, y)
    matrix = model.code_.astype(float)
    assert len(np.unique(matrix, axis=0)) == 20
    assert (matrix.max(axis=0) == 1).all() and (matrix.min(axis=0) == -1).all()
    distances = [np.sum(1 - a * b) / 2 for a, b in combinations(matrix, 2)]
    assert model.minimum_distance_ == min(distances)
    # One seed's accuracy varies by two points either way.
    models = (mc.OutputCodeClassifier(code, random_state=seed).fit(X, y) for seed in range(16))
    assert np.mean([model.score(X, y) for model in models]) > 0.6


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("seed", range(3))
def test_every_code_learns_classes_that_a_plane_can_split_any_way(code, seed):
    X, y = blobs(20, 64, 40, spread=1.0)
    model = mc.OutputCodeClassifier(code, random_state=seed).fit(X[200:], y[200:])
    assert model.score(X[:200], y[:200]) > 0.9


@pytest.mark.parametrize("code", ["dense", "sparse"])
@pytest.mark.parametrize("decoding", ["hamming", "loss"])
def test_decoding_equals_brute_force(code, decoding):
    model = mc.OutputCodeClassifier(code, decoding=decoding).fit(X, y)
    margins = model.scorers_.scores(X)[:, None] * model.code_
    losses = (1 - np.sign(margins)) / 2 if decoding == "hamming" else (1 - margins).clip(0) ** 2
    np.testing.assert_array_equal(model.predict(X), losses.sum(axis=2).argmin(axis=1))


@pytest.mark.parametrize(("code", "n_classes"), [("hadamard", 16), ("dense", 5)])
def test_every_pattern_of_few_enough_errors_is_corrected(code, n_classes):
    model = mc.OutputCodeClassifier(code, 15, "hamming").fit(
        np.eye(n_classes, 15), range(n_classes)
    )
    model.scorers_ = Scorers(np.eye(15), np.zeros(15))  # a row is now its own received word
    assert model.correctable_errors_ >= 3
    for n_errors in range(model.correctable_errors_ + 1):
        for wrong in combinations(range(15), n_errors):
            received = model.code_.astype(float)
            received[:, wrong] *= -1
            assert model.predict(received).tolist() == list(range(n_classes))


def test_verification_takes_the_best_one_vs_all_score_on_the_shortlist():
    plain, verified = (mc.OutputCodeClassifier(n_bits=6, shortlist=k).fit(X, y) for k in (None, 5))
    shortlist = plain.top_k(X, 5)[0]
    scores = np.take_along_axis(verified.verifiers_.scores(X), shortlist, axis=1)
    expected = shortlist[np.arange(len(X)), scores.argmax(axis=1)]
    np.testing.assert_array_equal(verified.predict(X), expected)
    assert verified.score(X, y) > plain.score(X, y)
    assert verified.dot_products(X) == 11


def test_a_learned_code_beats_random_ones_on_its_objective():
    rng, family = np.random.default_rng(0), np.arange(40) // 5
    affinity = scipy.sparse.csr_array(((family[:, None] == family) - np.eye(40)) / 4)
    learned = matrices.learned_sparse(affinity, 24, rng).astype(float)
    random = matrices.sparse(40, 24, rng).astype(float)
    assert matrices.sparse_objective(learned, affinity) < matrices.sparse_objective(
        random, affinity
    )


def test_attributes_sum_log_probabilities_and_find_classes_without_examples():
    rng = np.random.default_rng(0)
    attributes = np.unique(rng.integers(2, size=(30, 10)), axis=0)
    labels = np.arange(len(attributes)).repeat(30)
    rows = 2 * attributes[labels] + 0.3 * rng.normal(size=(len(labels), 10))
    seen = labels % 5 > 0
    model = mc.AttributeClassifier(attributes, classes=range(len(attributes)))
    model.fit(rows[seen], labels[seen])
    assert model.score(rows[~seen], labels[~seen]) > 0.95
    sums = log_expit(model.scorers_.scores(rows)[:, None] * (2 * attributes - 1)).sum(axis=2)
    differences = model.decision_function(rows) - sums
    np.testing.assert_allclose(differences - differences[:, :1], 0, atol=1e-3)


@pytest.mark.parametrize(
    ("code", "message"),
    [([[1, 1], [1, 1], [-1, -1]], "same row"), ([[1, -1], [-1, 1]], "a row for each")],
)
def test_a_bad_matrix_is_refused(code, message):
    with pytest.raises(ValueError, match=message):
        mc.OutputCodeClassifier(code).fit(np.eye(3), [0, 1, 2])
