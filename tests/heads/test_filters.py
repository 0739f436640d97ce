"""`allowed` and `exclude` in every form, against brute force."""

from functools import cache

import indexes
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from problems import clustered, documents, long_tailed
from scipy.special import softmax
from texts import topics

import manyclass as mc
from manyclass.heads.compressed import index_of
from manyclass.index.screen.stages import Margin, Shortlist
from manyclass.text import TextClassifier

HEAD, ROWS = clustered(2048, 128, 1400)
X = ROWS[1000:]
FORMS = ("labels", "set", "mask", "lists", "arrays", "masks", "sparse")


@cache
def model(kind):
    """The measured plans are so narrow that they often miss, which a filtered answer must not."""
    fit = ROWS[:1000]
    searches = {
        "sieved": lambda: indexes.in_signs(HEAD, fit, delta=1e-9),
        "signs": lambda: indexes.in_signs(HEAD, None, delta=1e-9),
        "exact": lambda: indexes.exact(HEAD, fit),
        "4 bits": lambda: indexes.exact(HEAD, fit, bits=4),
        "routed": lambda: indexes.projected(HEAD, fit, 16, Margin(0.5), route_margin=0.5),
        "shortlist": lambda: indexes.projected(HEAD, fit, 16, Shortlist(2)),
    }
    if kind in searches:
        return indexes.compressed(HEAD, searches[kind](), fit)
    sparse = scipy.sparse.csr_array(HEAD.weights * (np.abs(HEAD.weights) > 0.5))
    return {
        "linear": HEAD,
        "float64": mc.LinearHead(HEAD.weights[:300].astype(float), HEAD.bias[:300]),
        "sparse": mc.LinearHead(sparse, HEAD.bias),
    }[kind]


def edited(fast, rng):
    gone = rng.choice(fast.classes, 40, replace=False)
    bias = np.where(np.arange(30) % 5, -20, -np.inf)
    return fast.remove_classes(gone).add_classes(X[:30], bias, np.arange(30) * 7 + 5000)


def in_form(form, marks, classes):
    """Return the argument, and what it marks: the first three forms speak for all rows."""
    lists = [classes[row][::-1] for row in marks]
    shared = {"labels": np.tile(lists[0], 2), "set": set(lists[0].tolist()), "mask": marks[0]}
    if form in shared:
        return shared[form], marks[:1]
    each = {"lists": [row.tolist() * 2 for row in lists], "arrays": lists, "masks": marks}
    return each.get(form, scipy.sparse.csr_array(marks * 3.0)), marks


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "kind",
    ["linear", "float64", "sparse", "sieved", "signs", "exact", "4 bits", "routed", "shortlist"],
)
def test_every_mix_of_filter_k_edit_and_plan_answers_as_brute_force_does(kind, seed):
    rng = np.random.default_rng(seed)
    fast = edited(model(kind), rng) if seed else model(kind)
    for _ in range(60):
        rows = X[rng.integers(len(X), size=rng.choice([1, 7, 70]))] * rng.choice([0.2, 1, 5])
        scores, filters = fast.decision_function(rows).astype(float), {}
        leaders = scores >= np.sort(scores, axis=1)[:, -50:-49]
        for name in [["allowed"], ["exclude"], ["allowed", "exclude"]][rng.integers(3)]:
            marks = rng.random(scores.shape) < rng.choice([0.001, 0.02, 0.1, 0.5, 0.999])
            marks = leaders if rng.random() < 0.3 else marks
            filters[name], marks = in_form(rng.choice(FORMS), marks, fast.classes)
            scores = np.where(marks == (name == "allowed"), scores, -np.inf)
        has_class, competes = (scores > -np.inf).any(axis=1), scores > -np.inf
        if shares := rng.random() < 0.3:
            scores[has_class] = softmax(scores[has_class], axis=1)
            scores[~competes] = -np.inf
        elif rng.random() < 0.3:
            filters["min_score"] = rng.uniform(-20, 10)
            scores[scores < filters["min_score"]] = -np.inf
        k = rng.choice([1, 3, 10, 100])
        given = scipy.sparse.csr_array(rows) if rng.random() < 0.15 else rows
        labels, found = fast.top_k(given, k, shares, unknown=-1, **filters)

        expected = -np.sort(-scores, axis=1)[:, :k]
        assert (expected[:, labels.shape[1] :] == -np.inf).all()
        is_filled = (expected := expected[:, : labels.shape[1]]) > -np.inf
        np.testing.assert_array_equal(labels != -1, is_filled)
        np.testing.assert_array_equal(found[~is_filled], 0 if shares else -np.inf)
        own = np.take_along_axis(scores, np.searchsorted(fast.classes, labels), axis=1)
        for values in (found, own):
            np.testing.assert_allclose(values[is_filled], expected[is_filled], atol=1.5e-3)


def test_a_mask_that_is_changed_in_place_is_read_again():
    fast, mask = model("exact"), np.ones(HEAD.n_classes, bool)
    for best in HEAD.top_k(X[:1], 100)[0][0]:
        assert fast.predict(X[:1], allowed=mask) == best
        mask[best] = False


def test_a_row_with_too_few_classes_gets_unknown_for_the_rest():
    head = mc.LinearHead(np.eye(4), classes=list("abcd"))
    row, mask = [[4, 3, 2, 1]], np.array([False, True, False, True])
    for filters in ({"allowed": mask}, {"exclude": ~mask}, {"exclude": ["c", "a"]}):
        labels, scores = head.top_k(row, 3, unknown="?", **filters)
        assert labels.tolist() == [["b", "d", "?"]] and scores.tolist() == [[3, 1, -np.inf]]
    assert head.predict(row, allowed=pd.Series(mask), exclude="b") == ["d"]


def test_bools_stay_labels_where_the_labels_are_bools():
    head = mc.LinearHead(np.eye(2), classes=np.array([True, False]))
    assert head.predict([[1, 0]], allowed=np.array([False, False])).tolist() == [False]
    assert head.predict([[1, 0]], exclude=[True]).tolist() == [False]


def test_a_label_stands_for_every_class_that_bears_it():
    head = mc.LinearHead(np.eye(5), classes=[7, 8, 7, 9, 8])
    rows = np.tile([5, 1, 4, 2, 3], (2, 1))
    assert head.predict(rows, exclude=[7]).tolist() == [8, 8]
    assert head.top_k(rows, 2, exclude=[[8, 9], [7, 8]], unknown=0)[1].tolist() == [
        [5, 4],
        [2, -np.inf],
    ]


def test_a_stored_zero_in_a_sparse_matrix_marks_nothing():
    seen = scipy.sparse.csr_matrix(([0.0, 1, 1], [0, 1, 1], [0, 3]), (1, 3))
    assert mc.LinearHead(np.eye(3)).top_k([[3, 2, 1]], 2, exclude=seen)[0].tolist() == [[0, 2]]
    assert seen.nnz == 3


@pytest.mark.parametrize("name", ["allowed", "exclude"])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([3, 2048], "the label 2048"),
        (np.array([-1]), "the label -1"),
        (np.array([2**63 - 1]), "the label 9223372036854775807"),
        (["3"], "the label '3'"),
        ([[1], [2.5]], "the label 2.5"),
        (np.ones(2047, bool), "mask of 2,047 values, but there are 2,048 classes"),
        (np.ones((2, 5), bool), "a column for each of the 2,048 classes"),
        (scipy.sparse.csr_array((3, 2048)), "a row for each of X's 2"),
        ([[1], [2], [3]], "3 sets, but X has 2 rows"),
    ],
)
def test_a_mistake_is_named(name, given, message):
    with pytest.raises(ValueError, match=f"{name} .*{message}"):
        HEAD.predict(X[:2], **{name: given})


def test_estimators_and_text_take_filters():
    rows, y = documents(30, 200, 10)
    texts, codes = topics(6, 200)
    for fitted, given in (
        (mc.OneVsAllClassifier().fit(rows, y), rows),
        (mc.CentroidClassifier(metric="euclidean").fit(rows.toarray(), y), rows.toarray()),
        (mc.CentroidClassifier().fit(rows, y), rows),
        (TextClassifier().fit(texts, np.ravel(codes)), texts),
    ):
        best, scores = fitted.top_k(given, 3)
        np.testing.assert_allclose(fitted.top_k(given, 2, exclude=best[:, :1])[1], scores[:, 1:])
        only = fitted.classes_ == best[0, 2]
        assert set(fitted.predict(given, allowed=only)) == {best[0, 2]}


@pytest.mark.parametrize("n_features", [32, 64, 100])
@pytest.mark.parametrize("has_rows", [True, False])
def test_classes_of_small_norm_are_never_read(n_features, has_rows):
    head, rows = long_tailed(30_000, n_features, 400)
    fast = mc.compress(head, rows[:300] if has_rows else None, agreement=1.0)
    assert index_of(fast).work(rows[300:], 10).scanned < head.n_classes / 3
    for k in (1, 10, 100):
        np.testing.assert_equal(fast.top_k(rows, k), head.top_k(rows, k))
    # Far from the other rows, and straight at a class of small norm.
    small = head.weights[np.argsort(np.linalg.norm(head.weights, axis=1))[::600]]
    odd = np.vstack([small * 1e4, small, -rows[:50] * 100, 0 * rows[:1]])
    np.testing.assert_equal(fast.top_k(odd, 5), head.top_k(odd, 5))
