"""Speed for more than the best label: its probability, and lists under a filter."""

from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

import manyclass as mc

from .clock import micros, print_header, print_row, race, singles
from .indexes import doubling

N_ROWS, GOAL, N_MASKS = 1000, 0.99, 10


def run(store, names):
    names = names or ("ocr", "hanzi", "gpt2", "books")
    if others := [name for name in names if name != "books"]:
        print_header("", "predict", "With its probability", "Ratio", "Error", "Drifted, at worst")
    for name in others:
        probability(store.workload(name))
    if "books" in names:
        books = store.workload("books")
        fast = mc.compress(books.head, books.calibration, n_jobs=-1)
        print(f"\nbooks: {fast.report.plan}")
        print_header("books", "The other: a batch, one row", "manyclass", "Ratio", "Our recall")
        for compare in (less_those_seen, beside_faiss, within_a_category):
            compare(books, fast)


def both_ways(ask, X):
    return [(ask, [X]), (ask, singles(X))]


def probability(workload):
    fast, X = mc.compress(workload.head, workload.calibration, n_jobs=-1), workload.test[:N_ROWS]
    ask = partial(fast.top_k, k=1, probabilities=True)
    label, both = race(both_ways(fast.predict, X) + both_ways(ask, X)).reshape(2, 2)

    def error(X):
        return np.abs(ask(X)[1][:, 0] - workload.head.predict_proba(X).max(axis=1)).mean()

    # With no drifted set of its own, a workload gets blends of two rows, which are far flatter.
    drifted = workload.drifted or {"blends": (X + X[::-1]) / 2}
    worst = max(error(rows[:N_ROWS]) for rows in drifted.values())
    times = (", ".join(map(micros, seconds)) for seconds in (label, both))
    ratios = "{:.1f}, {:.1f}".format(*both / label)
    print_row(workload.name, *times, ratios, f"{error(X):.4f}", f"{worst:.4f}")


def show(name, theirs, ours, recall):
    times = (", ".join(map(micros, seconds)) for seconds in (theirs, ours))
    print_row(name, *times, ", ".join(map("{:.1f}×".format, theirs / ours)), f"{recall:.2%}")


def recall_of(found, scores, last):
    """By each row's last wanted score, since books with the same readers tie."""
    return np.mean((np.take_along_axis(scores, found, axis=1) >= last - 1e-6) & (found >= 0))


def less_those_seen(books, fast):
    from implicit.cpu.als import AlternatingLeastSquares

    X, seen = books.test[:N_ROWS], books.arrays["seen"][:N_ROWS]
    model = AlternatingLeastSquares(factors=X.shape[1], num_threads=1)
    model.user_factors, model.item_factors = X, books.arrays["weights"]

    readers, seen = np.arange(N_ROWS), csr_matrix(seen)
    shelves = {at: seen[[at]] for at in readers} | {None: seen}

    def theirs(some):
        alone = len(some) == 1
        return model.recommend(some[0] if alone else some, shelves[some[0] if alone else None])

    def ours(some):
        return fast.top_k(X[some], 10, exclude=shelves[some[0] if len(some) == 1 else None])

    scores = np.where(seen.toarray(), -np.inf, X @ model.item_factors.T)
    times = race(both_ways(theirs, readers) + both_ways(ours, readers)).reshape(2, 2)
    recall = recall_of(ours(readers)[0], scores, np.partition(scores, -10, axis=1)[:, [-10]])
    show("The best ten less those seen, and implicit", *times, recall)


def faiss_ladders(weights):
    """Yield each index's name, and its ever slower, ever surer searches."""
    import faiss

    def search(index, settings, k, X):
        faiss.omp_set_num_threads(1)
        return index.search(X, k, params=settings)[1]

    def refined(factor, probes=None):
        base = {"base_index_params": faiss.SearchParametersIVF(nprobe=probes)} if probes else {}
        return faiss.IndexRefineSearchParameters(k_factor=factor, **base)

    width = weights.shape[1]
    probes = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256]
    kinds = {"HNSW32": [[faiss.SearchParametersHNSW(efSearch=n) for n in doubling(16, 2048)]]}
    for n_lists in (256, 1024):
        kinds[f"IVF{n_lists},Flat"] = [[faiss.SearchParametersIVF(nprobe=n) for n in probes]]
        for code in (f"PQ{width // 2}x4fsr", f"PQ{width}x4fsr"):
            ladders = [[refined(factor, n) for n in probes] for factor in (2, 4, 8)]
            kinds[f"IVF{n_lists},{code},RFlat"] = ladders
    for code in (f"PQ{width // 2}x4fs", f"PQ{width}x4fs"):
        kinds[f"{code},RFlat"] = [[refined(factor) for factor in doubling(2, 64)]]
    for name, ladders in kinds.items():
        faiss.omp_set_num_threads(2)
        index = faiss.index_factory(width, name, faiss.METRIC_INNER_PRODUCT)
        index.train(weights)
        index.add(weights)
        for ladder in ladders:
            yield name, [partial(search, index, settings) for settings in ladder]


def beside_faiss(books, fast):
    """FAISS is tuned on the rows that judge it, for a batch and for one row separately."""
    X, weights = books.test[: N_ROWS // 2], books.arrays["weights"]
    scores, ladders = X @ weights.T, list(faiss_ladders(weights))
    for k in (10, 100):
        last, passed = np.partition(scores, -k, axis=1)[:, [-k]], []
        for name, searches in ladders:
            for search in (partial(one, k) for one in searches):
                if recall_of(search(X), scores, last) >= GOAL:
                    passed.append((race(both_ways(search, X), 0.03), name, search))
                    break
        (_, name, batch), (_, _, row) = (min(passed, key=lambda p: p[0][at]) for at in (0, 1))
        ours = partial(fast.top_k, k=k)
        times = race([(batch, [X]), (row, singles(X)), *both_ways(ours, X)]).reshape(2, 2)
        show(f"The best {k}, and FAISS's {name}", *times, recall_of(ours(X)[0], scores, last))


def within_a_category(books, fast):
    """One request at a time, while the categories take turns. NumPy has a table for each."""
    X, weights = books.test[:N_ROWS], books.arrays["weights"]
    categories = np.random.default_rng(0).integers(N_MASKS, size=len(weights))
    masks = [categories == category for category in range(N_MASKS)]
    tables = [(np.flatnonzero(mask), weights[mask]) for mask in masks]

    def theirs(at):
        items, table = tables[at[0] % N_MASKS]
        best = np.argpartition(scores := table @ X[at[0]], -10)[-10:]
        return items[best[np.argsort(-scores[best])]]

    def ours(at):
        return fast.top_k(X[at], 10, allowed=masks[at[0] % N_MASKS])[0][0]

    requests = singles(np.arange(N_ROWS))
    recall = np.mean([np.isin(theirs(at), ours(at)) for at in requests])
    times = race([(theirs, requests), (ours, requests)]).reshape(2, 1)
    show("The best ten of a tenth, and NumPy", *times, recall)
