"""Catalogues that change and rows that drift: edits, `allowed`, a gallery and the guard."""

import time
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import manyclass as mc
from manyclass.evaluation.metrics import drift

from .clock import micros, print_header, print_row, race, singles, timed

GALLERY, N_CHANGES, N_QUERIES = 100_000, 5000, 1000


def run(store, names):
    for name in names or ("edits", "gallery"):
        globals()[name](store)


def speeds(predict, X):
    return race([(predict, [X]), (predict, singles(X))])


def edits(store):
    """Four fifths of hanzi are compressed, on rows of those classes. The rest come one by one."""
    hanzi = store.workload("hanzi")
    head, X = hanzi.head, hanzi.test
    old, new = np.split(
        np.random.default_rng(0).permutation(head.n_classes), [head.n_classes * 4 // 5]
    )
    rows = hanzi.calibration[np.isin(hanzi.arrays["y_calibration"], head.classes[old])]
    fast, seconds = mc.compress(head.remove_classes(head.classes[new]), rows, n_jobs=-1), []
    for at in new[:, None]:
        add = partial(fast.add_classes, head.weights[at], head.bias[at], head.classes[at])
        fast, took = timed(add)
        seconds.append(took)
    print("An addition: median {}, p99 {}".format(*map(micros, np.quantile(seconds, [0.5, 0.99]))))
    print_header("hanzi", "Agreement", "On the added classes", "Batch", "One row")
    exact, fresh = head.predict(X, -1), mc.compress(head, hanzi.calibration, n_jobs=-1)
    for name, model in (("Edited", fast), ("Compressed afresh", fresh)):
        same = model.predict(X) == exact
        shares = same.mean(), same[np.isin(exact, head.classes[new])].mean()
        print_row(name, *map("{:.2%}".format, shares), *map(micros, speeds(model.predict, X)))


def allowed(store):
    """500 random classes, against a flat FAISS index with the faster of two selectors."""
    import faiss

    faiss.omp_set_num_threads(1)
    print_header("500 allowed", "Right", "Batch", "One row", "FAISS, batch", "FAISS, one row")
    for workload in map(store.workload, ("hanzi", "gpt2")):
        head, X = workload.head, workload.test[:N_QUERIES]
        fast = mc.compress(head, workload.calibration, n_jobs=-1)
        chosen = np.sort(np.random.default_rng(0).permutation(head.n_classes)[:500])
        ours = partial(fast.predict, allowed=head.classes[chosen])
        exact = head.classes[chosen[(X @ head.weights[chosen].T + head.bias[chosen]).argmax(1)]]
        index = faiss.IndexFlatIP(head.n_features + 1)
        index.add(np.column_stack([head.weights, head.bias]))
        selectors = faiss.IDSelectorArray(chosen), faiss.IDSelectorBatch(chosen)
        searches = (
            partial(index.search, k=1, params=faiss.SearchParameters(sel=s)) for s in selectors
        )
        theirs = [speeds(s, np.pad(X, [(0, 0), (0, 1)], constant_values=1)) for s in searches]
        times = map(micros, (*speeds(ours, X), *np.min(theirs, axis=0)))
        print_row(workload.name, f"{np.mean(ours(X) == exact):.2%}", *times)


def gallery(store):
    """Each identity has one example. Some leave and others join, and queries are noisy copies."""
    rng = np.random.default_rng(0)
    n_identities, words = GALLERY + N_CHANGES, store.workload("xlmr").head.weights
    families = rng.standard_normal((1000, 256), np.float32)[rng.integers(1000, size=n_identities)]
    print_header(
        "Gallery", "Index", "Recall", "Batch", "One row", "Build", "A change", "The slowest"
    )
    for name, vectors in {
        "xlmr's words": words[rng.permutation(len(words))[:n_identities]] - words.mean(axis=0),
        "Families": families + rng.standard_normal(families.shape, np.float32),
        "Uniform": rng.standard_normal((n_identities, 128), np.float32),
    }.items():
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        X = vectors[rng.integers(N_CHANGES, n_identities, N_QUERIES)]
        X += rng.standard_normal(X.shape, np.float32) / X.shape[1] ** 0.5
        exact = N_CHANGES + (X @ vectors[N_CHANGES:].T).argmax(axis=1)
        goal = 0.998  # or the lower of our two recalls
        for index, (searches, build, changes) in _indexes(vectors):
            least = 0 if (is_ours := index.startswith("manyclass")) else goal
            with threadpool_limits(1):
                recalls = ((search, np.mean(search(X) == exact)) for search in searches)
                search, recall = next((r for r in recalls if r[1] >= least), (None, 0))
            goal = min(recall, goal) if is_ours else goal
            times = map(micros, speeds(search, X)) if search else "––"
            print_row(name, index, f"{recall:.1%}", *times, f"{build:.1f} s", *map(micros, changes))


def _indexes(vectors):
    """Yield each one's searches from the fastest, and its seconds to build and for a change."""
    import faiss

    ids, n_features = np.arange(len(vectors)), vectors.shape[1]
    steps = list(zip(ids[:N_CHANGES].reshape(-1, 10), ids[GALLERY:].reshape(-1, 10), strict=True))
    for proved in (None, False):
        model = mc.CentroidClassifier(proved=proved, n_jobs=-1)
        _, build = timed(partial(model.fit, vectors[:GALLERY], ids[:GALLERY]))
        model.set_params(n_jobs=1)

        def change(gone, new, model=model):
            model.remove_classes(gone).partial_fit(vectors[new], new)

        changes = []
        for step in steps:  # half a minute's enrolment, in which a new screen is built
            changes.append(timed(partial(change, *step))[1])
            time.sleep(0.06)
        name = f"manyclass, proved={proved}: {model.report_.plan}"
        yield name, ([model.predict], build, (np.median(changes), max(changes)))

    def searches(index, knob):
        for value in (2**power for power in range(10)):
            faiss.ParameterSpace().set_index_parameter(
                index, knob, value * (1 + 7 * (knob != "nprobe"))
            )
            yield lambda X: index.search(X, 1)[1][:, 0] + N_CHANGES

    # FAISS is spared the changes, which its graphs and refined indexes cannot make.
    for recipe in ("IVF1024,SQ8", f"IVF1024,PQ{n_features // 2}x4fs,RFlat", "HNSW32"):
        faiss.omp_set_num_threads(2)
        index = faiss.index_factory(n_features, recipe, faiss.METRIC_INNER_PRODUCT)
        _, build = timed(lambda: (index.train(vectors[:40_000]), index.add(vectors[N_CHANGES:])))  # noqa: B023
        if "RFlat" in recipe:
            index.k_factor = 8
        faiss.omp_set_num_threads(1)
        yield recipe, (searches(index, "efSearch" if "HNSW" in recipe else "nprobe"), build, ())


def guard(store):
    gpt2 = store.workload("gpt2")
    fast, X = mc.compress(gpt2.head, gpt2.calibration, n_jobs=-1), gpt2.test
    for rows in (np.split(X[:9984], 39), singles(X, len(X))):
        plain, own = race([(fast.predict, rows), (mc.Guard(fast).predict, rows)], spell=1)
        print(
            f"{len(rows[0])} a call: {micros(plain)} a row, and guarded {own / plain - 1:.0%} more"
        )
    n_alarms, rng = 0, np.random.default_rng(0)
    for _ in range(100):
        (guarded := mc.Guard(fast)).predict(X[rng.permutation(len(X))], -1)
        n_alarms += guarded.report.n_alarms > 0
    print(f"{n_alarms} of 100 runs over {len(X):,} usual rows raised an alarm")


def drifts(store):
    hanzi, gpt2 = store.workload("hanzi"), store.workload("gpt2")
    shuffled = hanzi.test[:, np.random.default_rng(0).permutation(hanzi.head.n_features)]
    trained = mc.ScoreDecompositionClassifier().fit(
        hanzi.arrays["X_train"], hanzi.arrays["y_train"]
    )
    texts = {"test": gpt2.test} | gpt2.drifted
    print_header("Calibrated on", "Rows", "Drift")
    pictures = {"test": hanzi.test, "shuffled": shuffled}
    for name, fast, rows in (
        ("hanzi's test faces", mc.compress(hanzi.head, hanzi.calibration), pictures),
        ("hanzi's training faces", trained.compressed_, pictures),
        ("Wikipedia", mc.compress(gpt2.head, gpt2.calibration), texts),
    ):
        for kind, X in rows.items():
            print_row(name, kind, f"{drift(fast, X):.2f}")
