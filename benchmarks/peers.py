"""Speed against agreement, beside other libraries. Writes peers.png to the cache folder."""

import json
from functools import lru_cache
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter
from threadpoolctl import threadpool_limits

import manyclass as mc
from manyclass.tuning.measure.timing import baseline, seconds_a_row

from .clock import exact_contestants, print_header, print_row, race, singles, timed
from .indexes import PEERS, Turned

WORKLOADS = ("hanzi", "gpt2", "xlmr")
PROMISES = (0.95, 0.99, 0.999)


def run(store, names):
    results = {}
    for name in names or WORKLOADS:
        results[name] = ladders = measure(store.workload(name))
        (store.cache / f"peers-{name}.json").write_text(json.dumps(ladders))
        print_table(name, ladders)
    plot(results).savefig(store.cache / "peers.png", dpi=110)


def measure(workload):
    """Return each method's ladders of (agreement, batch speed-up, one-row speed-up)."""
    head = workload.head
    X = workload.test[: max(1000, min(5000, 10**8 // head.n_classes))]
    answers, exact = baseline(head, sparse=False)(X), race(exact_contestants(head, X))

    def point(search, rows):
        with threadpool_limits(1):
            found, seconds = timed(lambda: search(rows))
            if seconds < 0.2:
                seconds = min(seconds, timed(lambda: search(rows))[1])
            one_row = seconds_a_row(search, singles(rows), 0.06)
        return [np.mean(found == answers), exact[0] * len(rows) / seconds, exact[1] / one_row]

    by_index = mc.LinearHead(head.weights, head.bias)
    ours = [
        mc.compress(by_index, workload.calibration, agreement=a, n_jobs=-1).predict
        for a in PROMISES
    ]
    results = {"manyclass": [[point(search, X) for search in ours]]}
    goal = min(0.998, results["manyclass"][0][PROMISES.index(0.99)][0])
    prepared = lru_cache(1)(lambda view: view(head, workload.calibration))
    for peer, (view, build) in PEERS.items():
        queries = (data := prepared(view)).queries(X)
        results[peer] = ladders = []
        for searches in build(data):
            ladders.append([])
            for search in searches:
                to_beat = max(1, speed_at(goal, ladders, 1))
                ladders[-1].append(point(search, queries))
                if ladders[-1][-1][0] >= goal or ladders[-1][-1][1] < 0.7 * to_beat:
                    break
    return results


def speed_at(agreement, ladders, column):
    """The best speed-up at this agreement. Mixing two settings reaches any point between them."""
    speeds = [point[column] for ladder in ladders for point in ladder if point[0] >= agreement]
    for low, high in (pair for ladder in ladders for pair in pairwise(ladder)):
        if low[0] < agreement < high[0]:
            share = (agreement - low[0]) / (high[0] - low[0])
            speeds.append(1 / ((1 - share) / low[column] + share / high[column]))
    return max(speeds, default=0)


def print_table(name, results):
    agreement, batch, one_row = results["manyclass"][0][PROMISES.index(0.99)]
    equal = min(agreement, 0.998)
    print_header(name, f"Batch at {equal:.1%}", "One row", "Batch at a bare 99%", "One row")
    print_row("manyclass, asked for 99%", f"{batch:.1f}×", f"{one_row:.1f}×", "", "")
    for peer in PEERS:
        speeds = [speed_at(a, results[peer], column) for a in (equal, 0.99) for column in (1, 2)]
        print_row(peer, *(f"{speed:.1f}×" if speed else "–" for speed in speeds))


def plot(results):
    figure = Figure((4 * len(results), 4.6), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False, sharey=True)[0]
    for axes, (name, methods) in zip(panels, results.items(), strict=True):
        for method, ladders in methods.items():
            front = []
            for agreement, speed, _ in sorted(
                (p for ladder in ladders for p in ladder), reverse=True
            ):
                if not front or speed > front[-1][1]:
                    front.append((max(1 - agreement, 5e-4), speed))
            style = {"color": "black", "linewidth": 2.5} if method == "manyclass" else {}
            style |= {"linestyle": "--"} if method in PEERS and PEERS[method][0] is Turned else {}
            axes.loglog(*zip(*front, strict=True), marker=".", label=method, **style)
        axes.set(title=name, xlabel="Agreement with exact scoring", xlim=(0.12, 4e-4))
        axes.set_xticks([0.1, 0.03, 0.01, 0.003, 0.001], ["90%", "97%", "99%", "99.7%", "99.9%"])
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g×"))
        axes.grid(alpha=0.3)
    panels[0].set(ylabel="Batch speed-up over NumPy, one thread", ylim=(0.5, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
