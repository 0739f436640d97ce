"""Speed beside other libraries, each at its fastest setting for 99%.

Against the default, a peer must reach that on like and on drifted rows. Against `proved=False`, it
is tuned on like rows alone.
"""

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
    contracts = {"The default": (None, len(sets)), "proved=False": (False, 1)}
    ours = [
        mc.compress(head, workload.calibration, proved=proved, n_jobs=-1).predict
        for proved, _ in contracts.values()
    ]
    prepared, ratios = lru_cache(1)(lambda view: view(head, workload.calibration)), []
    print_header(workload.name, *(f"{name}: the peer's batch, row; our gain" for name in contracts))
    for peer, (view, build) in PEERS.items():
        if peer in SLOW_TO_BUILD and head.n_classes > MANY_CLASSES:
            continue
        queries = list(map((data := prepared(view)).queries, sets))
        # For each contract, the peer's seconds and ours: a batch, one row.
        best = np.tile([np.inf, 0], (len(contracts), 2, 1))
        for searches in build(data):
            for (_, n_sets), predict, own in list(zip(contracts.values(), ours, best, strict=True))[
                ::-1
            ]:
                asked = queries[:n_sets], answers[:n_sets], min(own[0, 0], exact[0])
                if (at := first_to_pass(searches, *asked)) is None:
                    break
                searches = searches[at:]
                pairs = [(searches[0], queries[0]), (predict, sets[0])]
                calls = [(ask, [X[:500]]) for ask, X in pairs], [(a, singles(X)) for a, X in pairs]
                found = np.array([race(both, 0.1) for both in calls])
                own[:] = np.where(found[:, :1] < own[:, :1], found, own)
        with np.errstate(divide="ignore"):
            ratios.append(best[..., 0] / best[..., 1])
        print_row(peer, *map(cell, best[..., 0], ratios[-1]))
    own = np.reshape(race([(p, X) for p in ours for X in ([sets[0]], singles(sets[0]))]), (-1, 2))
    print_row("Exact scoring", *(cell(exact, exact / seconds) for seconds in own))
    print_row(
        "**manyclass**, and over the best", *map(cell, own, np.min([*ratios, exact / own], 0))
    )


def cell(seconds, ratios):
    if np.isinf(seconds[0]):
        return "–"
    return "{}, {}; {:.1f}×, {:.1f}×".format(*map(micros, seconds), *ratios)


def first_to_pass(searches, queries, answers, seconds_to_beat):
    """Return its place. A sweep stops once it is well behind that time a row."""
    with threadpool_limits(1):
        for at, search in enumerate(searches):
            found, seconds = timed(lambda: search(queries[0]))  # noqa: B023
            others = (search(X) for X in queries[1:])
            is_right = np.mean(found == answers[0]) >= GOAL
            if is_right and all(
                np.mean(f == y) >= GOAL for f, y in zip(others, answers[1:], strict=True)
            ):
                return at
            if seconds / len(found) > 2 * seconds_to_beat:
                return None
    return None
