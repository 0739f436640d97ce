"""Speed beside other libraries, each at its fastest setting for 99% on like and drifted rows."""

from functools import lru_cache

import numpy as np
from threadpoolctl import threadpool_limits

import manyclass as mc
from manyclass.tuning.measure.timing import baseline

from .clock import exact_contestants, micros, print_header, print_row, race, singles, timed
from .indexes import PEERS

N_ROWS, GOAL = 1000, 0.99
# On more classes than this, these take many minutes to build.
SLOW_TO_BUILD, MANY_CLASSES = ("FAISS HNSW", "LoRANN"), 100_000


def run(store, names):
    for name in names or ("hanzi", "gpt2", "xlmr"):
        measure(store.workload(name))


def measure(workload):
    head, drifted = mc.LinearHead(workload.head.weights, workload.head.bias), workload.drifted
    sets = [workload.test[:N_ROWS]]
    if drifted:
        sets.append(np.vstack([X[: N_ROWS // len(drifted)] for X in drifted.values()]))
    answers, exact = (
        list(map(baseline(head, sparse=False), sets)),
        race(exact_contestants(head, sets[0])),
    )
    ours = mc.compress(head, workload.calibration, n_jobs=-1).predict
    prepared, ratios = lru_cache(1)(lambda view: view(head, workload.calibration)), []
    print_header(workload.name, "Batch", "One row", "We are faster by, batch", "One row")
    for peer, (view, build) in PEERS.items():
        if peer in SLOW_TO_BUILD and head.n_classes > MANY_CLASSES:
            continue
        queries = list(map((data := prepared(view)).queries, sets))
        best = np.array([[np.inf, 0], [np.inf, 0]])  # its seconds and ours: a batch, one row
        for searches in build(data):
            if search := first_to_pass(searches, queries, answers, min(best[0, 0], exact[0])):
                pairs = [(search, queries[0]), (ours, sets[0])]
                calls = [(ask, [X[:500]]) for ask, X in pairs], [(a, singles(X)) for a, X in pairs]
                found = np.array([race(both, 0.1) for both in calls])
                best = np.where(found[:, :1] < best[:, :1], found, best)
        if best[0, 1]:
            ratios.append(best[:, 0] / best[:, 1])
            print_row(peer, *map(micros, best[:, 0]), *map("{:.1f}×".format, ratios[-1]))
        else:
            print_row(peer, *"––––")
    own = race([(ours, [sets[0]]), (ours, singles(sets[0]))])
    print_row("Exact scoring", *map(micros, exact), *map("{:.1f}×".format, exact / own))
    least = np.min([*ratios, exact / own], axis=0)
    print_row(
        "**manyclass**, and over the best", *map(micros, own), *map("**{:.1f}×**".format, least)
    )


def first_to_pass(searches, queries, answers, seconds_to_beat):
    """A sweep stops once it is well behind that time a row."""
    with threadpool_limits(1):
        for search in searches:
            found, seconds = timed(lambda: search(queries[0]))  # noqa: B023
            others = (search(X) for X in queries[1:])
            is_right = np.mean(found == answers[0]) >= GOAL
            if is_right and all(
                np.mean(f == y) >= GOAL for f, y in zip(others, answers[1:], strict=True)
            ):
                return search
            if seconds / len(found) > 2 * seconds_to_beat:
                return None
    return None
