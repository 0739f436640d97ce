"""Timing and printing that the benchmarks share."""

import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

from manyclass.runtime.rows import is_sparse
from manyclass.tuning.measure.timing import baseline, seconds_a_row

ROUNDS = 3


def race(contestants, spell=0.25):
    """Time (predict, batches) pairs in turns on one thread; return the best seconds a row."""
    with threadpool_limits(1):
        rounds = [[seconds_a_row(*pair, spell) for pair in contestants] for _ in range(ROUNDS)]
    return np.min(rounds, axis=0)


def singles(X, n=1000):
    return [X[i : i + 1] for i in range(min(n, X.shape[0]))]


def exact_contestants(head, X):
    """Plain scoring of a batch and of one row. It reaches its full speed with fewer rows."""
    predict = baseline(head, is_sparse(X))
    n_rows = X.shape[0] if is_sparse(X) else max(256, 2**35 // head.weights.size)
    return [(predict, [X[:n_rows]]), (predict, singles(X))]


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def traced(work):
    """Return work's result, and the most bytes that NumPy and Python held for it at once."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def micros(seconds):
    return f"{seconds * 1e6:,.{0 if seconds > 1e-4 else 1}f} µs"
