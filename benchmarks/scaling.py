"""The cost of compressing, and how it and prediction grow with classes and threads."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import manyclass as mc
from manyclass.evaluation.metrics import agreement
from manyclass.tuning.measure.timing import baseline

from .clock import ROUNDS, micros, print_header, print_row, race, timed, traced


def run(store, names):
    parts = {"files": files, "threads": threads, "million": million, "classes": classes}
    for name in names or ("files", "threads", "million"):
        parts[name](store)


def files(store):
    head, X = (smollm2 := store.workload("smollm2")).head, smollm2.calibration
    print_header("smollm2", "File / head", *smollm2.drifted)
    for precision in (None, "int8"):
        fast = mc.compress(head, X, precision=precision, n_jobs=-1)
        with tempfile.TemporaryDirectory() as folder:
            mc.save(fast, Path(folder, "model"))
            size = Path(folder, "model").stat().st_size / head.weights.nbytes
        same = (
            np.mean(fast.predict(X, -1) == head.predict(X, -1)) for X in smollm2.drifted.values()
        )
        print_row(precision or "float32", f"{size:.2f}", *map("{:.2%}".format, same))


def threads(store):
    print_header("Gain from a second thread", "manyclass", "BLAS")
    for workload in map(store.workload, ("hanzi", "gpt2")):
        head, X = workload.head, workload.test
        fast = mc.compress(head, workload.calibration)
        exact, few = baseline(head, sparse=False), X[: 2**35 // head.weights.size]

        def seconds(n_threads, fast=fast, X=X, exact=exact, few=few):
            with threadpool_limits(n_threads):
                ours = min(timed(lambda: fast.predict(X, n_threads))[1] for _ in range(2 * ROUNDS))
                return np.array([ours, min(timed(lambda: exact(few))[1] for _ in range(ROUNDS))])

        print_row(workload.name, *(f"{gain:.2f}×" for gain in seconds(1) / seconds(2)))


def million(store):
    classes(store, [None])


def classes(store, sizes=(25_000, 80_000, 250_000, None)):
    print_header("Classes", "Build", "Peak memory", "Plan", "Agreement", "A row")
    xlmr = store.workload("xlmr")
    for n_classes in sizes:
        head = store.workload("million").head if n_classes is None else _part(xlmr.head, n_classes)
        build = partial(mc.compress, head, xlmr.calibration, n_jobs=-1)
        (fast, seconds), peak = traced(partial(timed, build))
        print_row(
            f"{head.n_classes:,}",
            f"{seconds:.0f} s",
            _size(peak),
            fast.report.plan,
            f"{agreement(fast, xlmr.test[:1000], -1):.2%}",
            micros(race([(fast.predict, [xlmr.test])])[0]),
        )


def _part(head, n_classes):
    chosen = np.sort(np.random.default_rng(0).permutation(head.n_classes)[:n_classes])
    return mc.LinearHead(head.weights[chosen], head.bias[chosen])


def _size(n_bytes):
    return f"{n_bytes / 1e9:.2f} GB"
