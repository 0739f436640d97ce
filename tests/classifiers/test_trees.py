import numpy as np
import pytest
import scipy.sparse
from problems import blobs, documents
from scipy.special import log_softmax
from sklearn.neighbors import KNeighborsClassifier

import manyclass as mc
from manyclass.classifiers import affinity
from manyclass.classifiers.base import multiply_adds
from manyclass.classifiers.learner import Learner, NonLinearScorers
from manyclass.classifiers.trees import joint, splits
from manyclass.classifiers.trees.label_tree import METHODS
from manyclass.classifiers.trees.tree import edge_scores
from manyclass.solvers.data import Examples
from manyclass.solvers.problems import Objective
from manyclass.solvers.scorers import Scorers

X, y = blobs(27, 16, 40, spread=1.0)


def leaves(tree, node):
    if node < 0:
        return frozenset([~node])
    return frozenset().union(*(leaves(tree, child) for child in tree.children(node)))


@pytest.mark.parametrize("method", METHODS)
def test_a_planted_hierarchy_is_recovered(method):
    rng = np.random.default_rng(0)
    n_families = 2 if method == "relaxed" else 5
    family = rng.permutation(np.arange(30) % n_families)
    centres = 4 * rng.normal(size=(n_families, 20))[family] + 0.4 * rng.normal(size=(30, 20))
    labels = np.arange(30).repeat(40)
    rows = centres[labels] + rng.normal(size=(len(labels), 20))
    tree = mc.LabelTreeClassifier(method, n_families, 2).fit(rows, labels).tree_
    found = [leaves(tree, child) for child in tree.children(0)]
    for members in (set(np.flatnonzero(family == f)) for f in range(n_families)):
        # A probabilistic tree may add a few classes to a second child.
        assert any(
            members <= child and len(child - members) <= 2 * (method == "probabilistic")
            for child in found
        )


@pytest.mark.parametrize("split", [splits.fast_balanced, splits.probabilistic, splits.relaxed])
def test_alternating_loses_fewer_fresh_rows_than_the_first_division(split):
    n_families = 2 if split is splits.relaxed else 3
    X, y = blobs(24, 4, 45, spread=0.3)
    X += 5 * np.eye(4)[y % n_families]
    first = np.arange(24) % n_families
    first[:6] = np.roll(first[:6], 1)  # a quarter of the classes start in the wrong family
    examples, learner = Examples(X[:810], y[:810], np.ones(810), 24), Learner(Objective(tol=1e-4))

    def lost(node):
        children = edge_scores(node.scorers.scores(X[810:])).argmax(axis=1)
        return np.mean(~node.members[children, y[810:]])

    # With next to no overlap, only a better division can help.
    before = splits.independent(examples, first, learner)
    assert lost(split(examples, first, learner, 1.01)) < 0.2 * lost(before)


def test_a_round_that_makes_the_objective_worse_is_not_kept():
    objectives = iter([3.0, 2.0, 2.5, 1.0])
    assert splits._alternate(lambda state: (state + 1, next(objectives)), np.array(0)) == 2


def test_joint_training_lowers_the_worst_sibling_margin_loss():
    model = mc.LabelTreeClassifier(branching=3).fit(X, y)
    examples = Examples(X.astype(np.float32), y, np.ones(len(y)), 27)
    trained = joint.train_jointly(model.tree_, model.scorers_, examples, Objective())
    loss = joint.TreeLoss(model.tree_, examples, 1.0)
    before, after = (
        loss.value(np.column_stack([scorers.weights, scorers.bias]).ravel())
        for scorers in (model.scorers_, trained)
    )
    assert after < 0.95 * before


def test_confused_labels_are_embedded_close_together_and_their_rows_near_them():
    family = np.arange(27) % 3
    confused = scipy.sparse.csr_array((family == family[:, None]) - np.eye(27))
    rows, rng = X + 20 * np.eye(16)[family[y]], np.random.default_rng(0)
    embedding = joint.embedding(Examples(rows, y, np.ones(len(y)), 27), confused, 2, 1.0, rng)
    points = embedding.scores(rows)
    centres = np.stack([points[family[y] == f].mean(axis=0) for f in range(3)])
    np.testing.assert_allclose(centres @ centres.T, 1.5 * np.eye(3) - 0.5, atol=0.15)


def test_an_embedded_node_counts_against_a_sparse_rows_non_zeros():
    rows, labels = documents(16, 5000, 10)
    model = mc.LabelTreeClassifier("embedding", 2, n_components=6).fit(rows, labels)
    n_values = rows.nnz / rows.shape[0]
    assert multiply_adds(model, rows) == pytest.approx(6 * n_values + 4 * 6)
    assert model.dot_products(rows) == pytest.approx(6 + 4 * 6 / n_values)


def test_the_fast_balanced_tree_trains_no_flat_classifier(monkeypatch):
    monkeypatch.delattr(affinity, "_flat_head")
    assert mc.LabelTreeClassifier("fast_balanced").fit(X[200:], y[200:]).score(X, y) > 0.8


def path_scores(model, row, node=0, greedy=False):
    """Each class's log-probability, by plain recursion."""
    tree = model.tree_
    if node < 0:
        return {~node: 0.0}
    scores = model.scorers_.scores(row[None])[:, tree.node_scorers(node)]
    edges = log_softmax(edge_scores(scores)[0] / tree.temperature)
    taken = [edges.argmax()] if greedy else range(len(edges))
    below = {at: path_scores(model, row, tree.children(node)[at], greedy) for at in taken}
    return {c: edges[at] + score for at in taken for c, score in below[at].items()}


@pytest.mark.parametrize("branching", [2, 3, 6])
def test_greedy_and_wide_searches_equal_recursion(branching):
    model, rows = mc.LabelTreeClassifier(branching=branching).fit(X, y), X[:40]
    greedy = [next(iter(path_scores(model, row, greedy=True))) for row in rows]
    assert model.predict(rows).tolist() == greedy
    expected = [[scores[c] for c in range(27)] for scores in (path_scores(model, r) for r in rows)]
    found = model.set_params(beam=27).decision_function(rows)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_balanced_binary_tree_asks_log2_of_the_classes():
    rows, labels = blobs(32, 16, 10)
    assert mc.LabelTreeClassifier(branching=2).fit(rows, labels).dot_products(rows) == 5


def test_a_users_hierarchy_is_followed_and_checked():
    hierarchy = {"low": [[0, 1], 2], "high": list(range(3, 27))}
    tree = mc.LabelTreeClassifier(hierarchy=hierarchy).fit(X, y).tree_
    assert [leaves(tree, child) for child in tree.children(0)] == [{0, 1, 2}, set(range(3, 27))]
    with pytest.raises(ValueError, match="holds 3 0 times"):
        mc.LabelTreeClassifier(hierarchy=[[0, 1], 2]).fit(X, y)


def test_any_binary_classifier_can_stand_in_but_cannot_be_saved(tmp_path):
    model = mc.LabelTreeClassifier(estimator=KNeighborsClassifier(1)).fit(X, y)
    assert model.score(X, y) == 1
    head = mc.OneVsAllClassifier(estimator=KNeighborsClassifier(1)).fit(X[:54], y[:54]).scorers_
    np.testing.assert_array_equal(head.predict(X[:54]), y[:54])
    with pytest.raises(ValueError, match="non-linear"):
        mc.save(model, tmp_path / "m")


class Row:
    def __init__(self, weights, bias):
        self.decision_function = lambda X: X @ weights + bias


@pytest.mark.parametrize("sparse", [False, True])
def test_native_spans_and_the_dag_equal_their_numpy_twin(kernels, sparse):
    rng = np.random.default_rng(0)
    rows = documents(5, 37, 6)[0].astype(np.float32)
    rows = scipy.sparse.csr_array(rows) if sparse else rows.toarray()
    native = Scorers(rng.standard_normal((45, 37), np.float32), rng.standard_normal(45))
    twin = NonLinearScorers(list(map(Row, native.weights, native.bias)))
    starts = rng.choice([0, 7, 26], (30, 2))
    counts = np.where(starts == 7, 19, 3)
    np.testing.assert_allclose(
        native.spans(rows, starts, counts), twin.spans(rows, starts, counts), atol=1e-5
    )
    np.testing.assert_array_equal(native.eliminate(rows, 10), twin.eliminate(rows, 10))
