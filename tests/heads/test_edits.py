"""Random edits, questions, saves and loads, against a dict of rows and brute force."""

import pickle
import tracemalloc
from functools import cache, partial

import indexes
import numpy as np
import pytest
import scipy.sparse
from indexes import projected
from problems import clustered, decaying
from scipy.special import softmax

import manyclass as mc
from manyclass.heads.compressed import index_of
from manyclass.index.screen.stages import Margin

WHOLE, X = clustered(1600, 128, 3000)
HEAD = mc.LinearHead(WHOLE.weights[:1200], WHOLE.bias[:1200], [f"c{i}" for i in range(1200)])


@cache
def model(kind):
    """Every kind is exact, or has margins so wide that it loses no winner."""
    wide = partial(projected, HEAD, X[:1000], rule=Margin(12.0))
    searches = {
        "routed": lambda: wide(32, route_margin=60.0, refined=True),
        "signs": lambda: indexes.in_signs(HEAD, X[:1000], delta=1e-12),
        "exact": lambda: indexes.exact(HEAD, X[:1000]),
        "4 bits": lambda: indexes.exact(HEAD, X[:1000], bits=4),
    }
    if kind in searches:
        return indexes.compressed(HEAD, searches[kind](), X[:1000])
    return {
        "linear": lambda: HEAD,
        "half": lambda: mc.LinearHead(HEAD.weights.astype("f2"), HEAD.bias, HEAD.classes),
        "float64": lambda: mc.LinearHead(
            HEAD.weights[:300].astype(float), None, HEAD.classes[:300]
        ),
        "plain": lambda: mc.compress(HEAD),
        "shortlist": lambda: mc.compress(HEAD, X, rank=128, shortlist=200),
    }[kind]()


def edit(fast, rows, rng, step):
    """Make one random change to both."""
    labels, some = list(rows), rng.choice(list(rows), rng.integers(1, 20), replace=False).tolist()
    match rng.integers(4):
        case 0:
            for label in some:
                del rows[label]
            return fast.remove_classes(some), rows
        case 1:
            names = {labels[0]: labels[1], labels[1]: f"a much longer name {step}"}
            return fast.rename_classes(names), {names.get(n, n): row for n, row in rows.items()}
    names = [f"new {step} {i}" for i in range(rng.integers(1, 20))] + some * (step % 2)
    drawn = rng.integers(1600, size=len(names))
    weights = WHOLE.weights[drawn] + rng.normal(size=(len(names), 128)).astype("f") / 20
    bias = np.where(rng.random(len(names)) < 0.2, -np.inf, WHOLE.bias[drawn])
    rows |= dict(zip(names, zip(weights, bias, strict=True), strict=True))
    return fast.add_classes(weights, bias, names, replace=True), rows


def ask(fast, rows, rng):
    labels, (weights, bias) = np.array(list(rows)), map(np.array, zip(*rows.values(), strict=True))
    some = X[rng.integers(len(X), size=rng.choice([1, 7, 70]))]
    scores, k, limits = some.astype(float) @ weights.T + bias, rng.choice([1, 3]), {}
    np.testing.assert_array_equal(fast.classes, labels)
    np.testing.assert_allclose(fast.decision_function(some), scores, atol=1e-3)
    if kind := rng.integers(3):
        admitted = rng.random(scores.shape[2 - kind :]) < rng.choice([0.05, 0.5, 0.95])
        limits["allowed"] = labels[admitted] if kind == 1 else [set(labels[a]) for a in admitted]
        scores = np.where(admitted, scores, -np.inf)
    if shares := "allowed" in limits and rng.random() < 0.3:
        scores = softmax(scores, axis=1)
    if rng.random() < 0.4:
        limits |= {"min_score": np.median(scores.max(axis=1)) - 0.003, "unknown": "?"}
    rows_in = scipy.sparse.csr_array(some) if rng.random() < 0.2 else some
    found, found_scores = fast.top_k(rows_in, k, shares, **limits)
    expected = -np.sort(-scores, axis=1)[:, :k]
    known = expected >= limits.get("min_score", -np.inf)
    np.testing.assert_array_equal(found != "?", known)
    np.testing.assert_allclose(found_scores[known], expected[known], atol=1e-3)
    for row, place in zip(*np.nonzero(known), strict=True):
        (own,) = scores[row, labels == found[row, place]]
        assert own == pytest.approx(expected[row, place], abs=1e-3)
    if not shares:
        np.testing.assert_array_equal(fast.predict(rows_in, **limits), found[:, 0])


KINDS = ["linear", "half", "float64", "plain", "exact", "4 bits", "shortlist", "routed", "signs"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_any_history_answers_as_brute_force_does(kind, seed, tmp_path):
    rng, fast = np.random.default_rng(seed), model(kind)
    head = getattr(fast, "head", fast)
    pairs = zip(head.weights, head.bias, strict=True)
    history = [(fast, dict(zip(head.classes.tolist(), pairs, strict=True)))]
    for step in range(30):
        fast, rows = history[-1 if rng.random() < 0.8 else rng.integers(len(history))]
        fast, rows = edit(fast, dict(rows), rng, step)
        if step % 11 == 5:
            mc.save(fast, tmp_path / str(step))
            fast = mc.load(tmp_path / str(step), mmap=bool(seed))
        elif step % 11 == 10:
            fast = pickle.loads(pickle.dumps(fast))
        history.append((fast, rows))
        ask(fast, rows, rng)
    for fast, rows in history:  # no edit has reached back into an earlier head
        ask(fast, rows, rng)


def test_new_classes_join_the_screen_and_are_found():
    whole, rows = decaying(4000, 128, 7000)
    fast = mc.compress(
        mc.LinearHead(whole.weights[:3000], whole.bias[:3000]), rows[:4000], proved=False
    )
    before, exact = fast.dot_products(rows), whole.predict(rows[4000:])
    for weights, bias in zip(whole.weights[3000:, None], whole.bias[3000:, None], strict=True):
        fast = fast.add_classes(weights, bias)
    assert fast.report.plan.rank and fast.dot_products(rows) < 1.2 * before
    assert np.mean(fast.predict(rows[4000:])[exact >= 3000] == exact[exact >= 3000]) >= 0.99
    assert fast.report.promise == 0.99 and "holds for any row" in fast.report.note
    probabilities = fast.top_k(rows[:200], 1, probabilities=True)[1][:, 0]
    assert np.abs(probabilities - whole.predict_proba(rows[:200]).max(axis=1)).mean() < 0.01


def test_an_edit_does_not_copy_the_head():
    fast = model("routed").add_classes(X[:1], classes=["first"])
    tracemalloc.start()
    fast.add_classes(X[:1], classes=["c7"], replace=True).remove_classes(["c8"]).predict(X[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < HEAD.weights.nbytes / 2


def test_the_report_says_what_is_still_promised():
    head, rows = decaying(2000, 128, 3000)
    fast = mc.compress(head, rows, agreement=0.98, proved=False)
    assert fast.rename_classes({0: "zero"}).report.promise == 0.98
    fewer = fast.remove_classes(5)
    assert fewer.report.promise == 0.98 and fewer.report.agreement is None
    fixed = mc.compress(head, rows, shortlist=20).remove_classes(5).report
    assert (fixed.promise, fixed.promise_before_edits) == (None, 0.99)
    assert fewer.add_classes(rows[:1], calibration=rows).report.promise == 0.98
    assert model("exact").remove_classes(["c1"]).report.agreement_bound == 1


@pytest.mark.parametrize("kind", ["routed", "exact", "half"])
def test_a_file_keeps_no_trace_of_a_removed_class(kind, tmp_path):
    fast = model(kind)
    traces = [getattr(fast, "head", fast).weights[7].astype("f2" if kind == "half" else "f4")]
    if kind == "routed":
        traces.append(index_of(fast).screen.stages[-1].table.codes[7])
    for own, is_there in ((fast, True), (fast.remove_classes(["c7"]), False)):
        mc.save(own, tmp_path / "model")
        for stored in ((tmp_path / "model").read_bytes(), pickle.dumps(own)):
            assert [trace.tobytes() in stored for trace in traces] == [is_there] * len(traces)


@pytest.mark.parametrize(
    "request_",
    [{}, {"agreement": 1.0}, {"rank": 32, "shortlist": 9}, {"agreement": 0.9, "precision": "int8"}],
)
def test_a_barred_class_never_wins(request_, tmp_path):
    head, rows = decaying(1500, 96, 2500)
    barred = np.unique(head.predict(rows[:300]))
    head = mc.LinearHead(head.weights, np.where(np.isin(head.classes, barred), -np.inf, head.bias))
    mc.save(mc.compress(head, rows, **request_), tmp_path / "model")
    fast = mc.load(tmp_path / "model")
    assert np.mean(fast.predict(rows) == head.predict(rows)) > 0.95
    for own in (head, fast):
        everyone, probabilities = own.top_k(rows[:3], 1500, probabilities=True)
        assert everyone.shape[1] == 1500 - len(barred) and not np.isin(everyone, barred).any()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-3)
    assert np.isneginf(fast.estimate_scores(rows[:2])[:, barred]).all()
    assert not fast.predict_proba(rows[:2])[:, barred].any()


def test_labels_cannot_be_changed_in_place():
    fitted = mc.OneVsOneClassifier().fit(X[:9], list("abc") * 3)
    for labels in (
        HEAD.classes,
        pickle.loads(pickle.dumps(model("plain"))).classes,
        pickle.loads(pickle.dumps(fitted)).classes_,
    ):
        with pytest.raises(ValueError, match="read-only"):
            labels[1] = "a long name"


def test_one_label_may_stand_for_several_classes():
    head = mc.LinearHead(np.eye(4), classes=["crane", "owl", "crane", "wren"])
    assert head.predict([[0, 2, 1, 0.5]], allowed=["crane", "wren"]).tolist() == ["crane"]
    assert head.remove_classes("crane").classes.tolist() == ["owl", "wren"]
    replaced = head.add_classes([[1, 1, 1, 1]], classes=["crane"], replace=True)
    assert replaced.classes.tolist() == ["crane", "owl", "wren"]


def test_unknown_keeps_its_own_type():
    head = mc.LinearHead(np.eye(2))
    for unknown in ("?", -1, None):
        assert head.predict([[1, 0], [0, 0.1]], min_score=0.5, unknown=unknown).tolist() == [
            0,
            unknown,
        ]
    labels, scores = head.top_k([[1, 0], [1, 0]], allowed=[[1], []], unknown=-1)
    assert labels.tolist() == [[1], [-1]] and scores.tolist() == [[0], [-np.inf]]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda head: head.remove_classes(["nobody"]), "no class 'nobody'"),
        (lambda head: head.remove_classes(head.classes[1:]), "at least two"),
        (lambda head: head.rename_classes({"c1": "c2"}), "Two classes"),
        (lambda head: head.add_classes(X[:2], classes=["x", "x"]), "another class"),
        (lambda head: head.add_classes(X[:1], [np.inf], ["x"]), "bias"),
        (lambda head: head.add_classes(X[:1], classes=["x"], groups=[1]), "calibration"),
        (lambda head: head.predict(X[:1], allowed=["nobody"]), "'nobody'"),
        (lambda head: head.predict(X[:1], allowed=head.classes[1:] == "c1"), "mask"),
        (lambda head: head.predict(X[:1], allowed=[]), "no class"),
        (lambda head: head.predict(X[:3], allowed=[["c1"], ["c2"]]), "2 sets"),
        (lambda head: head.predict(X[:1], min_score=np.nan), "min_score"),
        (lambda head: head.predict(X[:1] * np.nan, allowed=["c1"]), "NaN"),
        (lambda head: mc.LinearHead(np.eye(2), [-np.inf] * 2), "Every class"),
    ],
)
def test_a_mistake_is_named(action, message):
    with pytest.raises(ValueError, match=message):
        action(model("routed"))
