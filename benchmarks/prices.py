"""Refit the rates in manyclass/tuning/prices.py to this machine.

Many searches of many heads are timed in batches, and the rates are fitted to their bills by
non-negative least squares on relative errors. Named workloads join the synthetic heads.
"""

import numpy as np
import scipy.sparse
from scipy.optimize import nnls

from manyclass.heads.compressed import weights_of
from manyclass.index.index import Index
from manyclass.index.screen.stages import Margin, shortlist_of
from manyclass.index.weights.validation import weights_for
from manyclass.screens.builder import Builder, LowRank
from manyclass.tuning.prices import RATES, bill

from .clock import print_header, print_row, race

# Classes, features and non-zeros a row, on both sides of the cache's size.
DENSE = [(300, 64), (2000, 128), (1500, 1024), (8000, 256), (20_000, 768), (60_000, 128)]
SPARSE = [(150, 5000, 10), (1000, 2000, 60), (600, 60_000, 300), (2500, 8000, 40)]
FLOAT64 = [(20, 50), (300, 16), (250, 250)]
RANKS, N_ROWS = (32, 128, 384), 768
_PULL = 0.05  # toward today's rates, which decides what the timings cannot tell apart


def run(store, names):
    real = ((weights_of(w.head), w.test[:N_ROWS]) for w in map(store.workload, names))
    bills, nanoseconds = [], []
    for heads in (synthetic_heads(), real):
        for weights, X in heads:
            for search in searches(weights, X):
                bills.append(bill(search, X, 1, N_ROWS))
                nanoseconds.append(1e9 * race([(lambda X: search.best(X, 1), [X])], 0.03)[0])  # noqa: B023
    today = np.array(list(RATES.values()))
    shares = np.array([[b.get(item, 0) for item in RATES] for b in bills]) * today
    shares /= np.array(nanoseconds)[:, None]
    scale, factors = fit(shares)

    print_header("Item", "Today", "Fitted, in today's units", "Largest share of a search")
    for item, rate, factor, share in zip(RATES, today, factors, shares.T, strict=True):
        print_row(
            item, f"{rate:.3g}", f"{rate * factor:.3g}", f"{(share * factor * scale).max():.0%}"
        )
    print(f"\nOne unit is {scale:.2f} ns here. Over {len(bills)} searches, prices are off by:")
    for name, prices in (("today", shares.sum(axis=1)), ("fitted", shares @ factors)):
        errors = np.exp(np.quantile(abs(np.log(prices * scale)), [0.5, 0.9])) - 1
        print("{}: {:.0%} at the median, and {:.0%} at the ninth decile".format(name, *errors))


def fit(shares):
    """shares[search, item] is a price over a time. Return their common scale, and each factor."""
    scale = 1 / np.median(shares.sum(axis=1))
    n_searches, n_items = shares.shape
    matrix = np.vstack([shares * scale, _PULL * np.eye(n_items)])
    return scale, nnls(matrix, np.append(np.ones(n_searches), np.full(n_items, _PULL)))[0]


def synthetic_heads():
    """Scores with a falling spectrum, as trained heads have."""
    rng = np.random.default_rng(0)

    def weights(n_classes, n_features):
        rank = min(n_features, 512)
        classes = rng.standard_normal((n_classes, rank)) / np.arange(1, rank + 1) ** 0.7
        return classes.astype("f4") @ rng.standard_normal((rank, n_features), "f4")

    for shape in DENSE:
        yield weights_for(weights(*shape)), rng.standard_normal((N_ROWS, shape[1]), "f4")
    for *shape, n_values in SPARSE:
        X = scipy.sparse.random_array(
            (N_ROWS, shape[1]), density=n_values / shape[1], format="csr", dtype="f4", rng=rng
        )
        yield weights_for(weights(*shape)), X
    for shape in FLOAT64:
        yield weights_for(weights(*shape).astype(float)), rng.standard_normal((N_ROWS, shape[1]))


def searches(weights, X):
    yield Index(weights)
    if weights.dtype == np.float64:
        return
    builder, dense = Builder(weights, X, np.random.default_rng(0)), isinstance(X, np.ndarray)
    buckets = builder.buckets(factors := builder.factors(RANKS[-1]))
    if dense:
        yield Index(weights, builder.full_width.screen())
    if not builder.obstacle_to_proof:
        proved = builder.proved(5e-4)
        yield from (Index(weights, screen) for screen in (proved, builder.refined(proved)))
    for rank in sorted({min(rank, factors.rank) for rank in RANKS}):
        routed = builder.projected(factors, LowRank(rank), buckets).keeping(Margin(4.0))
        screens = [routed.routed_at(None).keeping(shortlist_of(size)) for size in (0, 10, 100)]
        screens += [routed.routed_at(margin) for margin in (None, 2.0)[: 1 + bool(buckets)]]
        screens += map(builder.refined, screens[2:] if dense else [])
        yield from (Index(weights, screen) for screen in screens)
