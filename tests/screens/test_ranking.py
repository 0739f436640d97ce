import numpy as np
import pytest
import scipy.linalg
from problems import bags, scores64
from scipy.special import softmax
from scipy.stats import multivariate_normal

import manyclass as mc
from manyclass.heads.compressed import index_of
from manyclass.index.screen.encoders import RoundedProjector
from manyclass.screens.ranking import descent, discriminant, space, tables
from manyclass.screens.ranking.choice import best_solution
from manyclass.screens.ranking.discriminant import Cloud, Discriminant, Recipe
from manyclass.screens.ranking.space import ScoreSpace


@pytest.fixture(scope="module")
def problem():
    return bags(200, 600, 5000)


def cloud_of(head, X, y=None):
    own = ScoreSpace(index_of(head), X, np.random.default_rng(0))
    return own, Cloud(own, own.points(X, y, None))


def accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


def test_the_directions_solve_equation_14_on_sharpened_responses(monkeypatch):
    monkeypatch.setattr(discriminant, "_PRIOR_SHARE", 0)
    head, X, _ = bags(8, 40, 600)
    A = scores64(head, X)
    gap = np.median(np.diff(np.sort(A)[:, -2:]))
    P = softmax(A / (0.3 * gap), axis=1)
    A -= A.mean(axis=0)
    A -= A.mean(axis=1, keepdims=True)
    T, means = A.T @ A / 600, P.T @ A / P.sum(axis=0)[:, None]
    B = means.T * P.mean(axis=0) @ means
    expected = scipy.linalg.eigh(B, T + 0.5 * T.trace() / 8 * np.eye(8))[1][:, :-4:-1]

    solution = Discriminant(cloud_of(head, X)[1], Recipe(0.3, ridge=0.5, prior_rows=0), 3)
    found = solution.whitener @ solution.axes
    np.testing.assert_allclose(found * np.sign(np.vecdot(found.T, expected.T)), expected, atol=0.02)


def test_classes_are_decoded_as_gaussians_with_one_covariance():
    head, X, y = bags(8, 40, 4000)
    cloud = cloud_of(head, X, y)[1]
    rater = Discriminant(cloud, Recipe(None, prior_rows=0), 3).rater(3)
    U = cloud.points.Z @ rater.combinations
    means = np.stack([U[y == c].mean(axis=0) for c in range(8)])
    within = np.cov((U - means[y]).T)
    densities = np.stack([multivariate_normal(mean, within).pdf(U) for mean in means], axis=1)
    expected = densities * np.bincount(y)
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(softmax(rater.logits(cloud.points.Z), axis=1), expected, atol=0.01)


@pytest.mark.parametrize("max_direct_side", [1000, 1])
def test_scorers_on_features_give_the_points_coordinates(max_direct_side, monkeypatch):
    monkeypatch.setattr(space, "MAX_DIRECT_SIDE", max_direct_side)
    head, X, _ = bags(12, 40, 200)
    own, cloud = cloud_of(head, X)
    mix = np.random.default_rng(0).normal(size=(own.dimensions, 3))
    found = (X.toarray() - own.mean_row) @ own.on_features(mix)
    np.testing.assert_allclose(found, cloud.points.Z @ mix, atol=1e-4)
    scores = scores64(head, X)
    estimates = own.mean_scores + cloud.points.Z @ own.directions.T
    np.testing.assert_allclose(np.diff(estimates), np.diff(scores), atol=1e-3)


@pytest.mark.parametrize("max_columns", [4096, 150])
def test_the_discriminative_fit_parts_classes_that_the_gaussians_confuse(max_columns, monkeypatch):
    """Families lie far apart, so the eigenproblem spends every direction on them."""
    monkeypatch.setattr(descent, "_MAX_COLUMNS", max_columns)
    rng, y = np.random.default_rng(0), np.arange(4000) % 200
    families = 12 * rng.normal(size=(20, 8)).repeat(10, axis=0)
    centres = np.hstack([families, 3 * rng.normal(size=(200, 8))])
    head = mc.LinearHead(np.float32(centres), -np.vecdot(centres, centres) / 2)
    X = np.float32(centres[y] + rng.normal(size=(4000, 16)))
    own, cloud = cloud_of(head, X[:3000], y[:3000])
    fresh, start = own.points(X[3000:], y[3000:], None), Discriminant(cloud, Recipe(None), 5)
    fitted = descent.descend(start, 5, rng)
    assert fitted.mean_log_place(fresh) < 0.7 * start.rater(5).mean_log_place(fresh)


def test_the_recipe_is_chosen_on_the_held_out_rows(problem):
    head, X, y = problem
    own, cloud = cloud_of(head, X[:400], y[:400])
    held_out = own.points(X[400:1400], y[400:1400], None)
    chosen = best_solution(cloud, held_out, 12, 12, np.random.default_rng(0))
    first = Discriminant(cloud, Recipe(None), 12)
    assert chosen.rater(12).mean_log_place(held_out) < first.rater(12).mean_log_place(held_out)


@pytest.mark.parametrize("sparse", [True, False])
def test_ranking_beats_the_papers_screen_and_labels_help_it(problem, sparse):
    head, X, y = problem
    X = X if sparse else X.toarray()
    papers, unlabelled, labelled = (
        accuracy(mc.compress(head, X[:3000], rank=8, shortlist=0, **kind), X[3000:], y[3000:])
        for kind in ({}, {"screen": "ranking"}, {"screen": "ranking", "y": y[:3000]})
    )
    assert papers + 0.2 < unlabelled < labelled - 0.01


def test_a_class_that_no_row_prefers_is_still_found(problem):
    head, X, y = problem
    seen = (y >= 40) & (head.predict(X) >= 40)
    fast = mc.compress(head, X[seen], rank=32, shortlist=5, screen="ranking")
    assert accuracy(fast, X[y < 40], y[y < 40]) > accuracy(head, X[y < 40], y[y < 40]) - 0.1


def test_a_large_projection_of_sparse_rows_is_int8_and_answers_alike(problem, monkeypatch):
    head, X, _ = problem
    request = {"rank": 20, "shortlist": 3, "screen": "ranking"}
    in_float = mc.compress(head, X[:2000], **request)
    monkeypatch.setattr(tables, "_MAX_FLOAT_VALUES", 0)
    rounded = mc.compress(head, X[:2000], **request)
    assert isinstance(index_of(rounded).screen.scan.encoder, RoundedProjector)
    assert rounded.report.screen_bytes < 0.5 * in_float.report.screen_bytes
    assert accuracy(rounded, X, in_float.predict(X)) > 0.98


def test_a_verified_ranking_gives_exact_scores_and_probabilities(problem):
    head, X, _ = problem
    head = mc.LinearHead(head.weights, link="softmax", temperature=0.05)
    fast = mc.compress(head, X[:2000], rank=8, shortlist=5, screen="ranking")
    labels, found = fast.top_k(X[:50], 3, probabilities=True)
    np.testing.assert_allclose(fast.estimate_scores(X[:50]), scores64(head, X[:50]), atol=1e-4)
    exact = np.take_along_axis(head.predict_proba(X[:50]), labels, axis=1)
    np.testing.assert_allclose(found, exact, atol=1e-4)


def test_an_added_class_competes_with_a_leader_that_has_no_other_rival(problem):
    head, X, y = problem
    fast = mc.compress(
        head, X[:2000], y=y[:2000], max_accuracy_loss=0.05, screen="ranking", rank=16
    )
    assert fast.dot_products(X) < 17
    assert set(fast.add_classes(head.weights[:1], [100], [200]).predict(X)) == {200}


def test_an_unverified_ranking_says_what_its_scores_are(problem):
    head, X, _ = problem
    fast = mc.compress(head, X[:2000], rank=24, shortlist=0, screen="ranking")
    assert "not estimates of the head's" in str(fast.report)
    own, exact = (np.median(np.diff(model.top_k(X, 2)[1])) for model in (fast, head))
    assert own == pytest.approx(exact, rel=0.3)
    with pytest.raises(ValueError, match="give calibration"):
        fast.add_classes(head.weights[:1])
    more = fast.add_classes(head.weights[:1] + 1e-3, calibration=X[:500])
    assert (more.n_classes, more.report.plan) == (201, fast.report.plan)
