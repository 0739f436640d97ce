"""Speed and agreement against float32 scoring, and each plan's share of the hardware limit."""

import numpy as np
from threadpoolctl import threadpool_limits

import manyclass as mc
from manyclass.heads.compressed import index_of, weights_of
from manyclass.index.index import Index
from manyclass.index.screen.encoders import TableProjector
from manyclass.index.screen.full_width import FullWidth
from manyclass.index.screen.stages import Unverified
from manyclass.runtime.moments import Moments
from manyclass.runtime.rows import is_sparse
from manyclass.tuning.measure.timing import baseline

from .clock import exact_contestants, micros, print_header, print_row, race, singles, timed

TUNED, EXACT = {"agreement": 0.99}, {"agreement": 1.0}
REQUESTS = {
    "hanzi": [TUNED, EXACT, {"rank": 48, "shortlist": 8}],
    "gpt2": [TUNED, TUNED | {"precision": "int8"}, EXACT, {"rank": 256, "shortlist": 100}],
    "xlmr": [TUNED],
    "resnet50": [TUNED],
    "clinc150": [TUNED],
    "omniglot": [TUNED, {"max_accuracy_loss": 0.01}],
    "caltech": [TUNED],
}


def run(store, names):
    rates = peak_rates()
    print("Peak multiply-adds a nanosecond: float32 {:.0f}, int8 {:.0f}".format(*rates / 1e9))
    print_header(
        "Workload", "Asked", "Plan", "Agreement", "Batch", "One row", "p99", "Share of limit"
    )
    for name in names or REQUESTS:
        workload = store.workload(name)
        head, X = workload.head, workload.test
        answers = head.classes[baseline(head, is_sparse(X))(X)]
        for request in REQUESTS.get(name, [TUNED]):
            y = workload.arrays["y_calibration"] if "max_accuracy_loss" in request else None
            fast = mc.compress(head, workload.calibration, y=y, **request, n_jobs=-1)
            ours = [(fast.predict, [X]), (fast.predict, singles(X))]
            exact_batch, exact_row, batch, row = race(exact_contestants(head, X) + ours)
            latencies = [timed(lambda: fast.predict(x))[1] for x in singles(X, 2000)]  # noqa: B023
            print_row(
                workload,
                ", ".join(f"{key} {value}" for key, value in request.items()),
                fast.report.plan,
                quality(fast.predict(X), answers, None if y is None else workload.arrays["y_test"]),
                f"{micros(batch)}, **{exact_batch / batch:.1f}×**",
                f"{micros(row)}, **{exact_row / row:.1f}×**",
                micros(np.quantile(latencies, 0.99)),
                f"{arithmetic_limit(fast, X, *rates) / batch:.0%}",
            )


def quality(found, answers, y):
    agreement = f"{np.mean(found == answers):.2%}"
    if y is None:
        return agreement
    return f"{agreement}; accuracy {np.mean(found == y):.1%} for {np.mean(answers == y):.1%}"


def peak_rates():
    """Multiply-adds a second in cache: BLAS in float32, and our scan of a wide table in int8."""
    rng = np.random.default_rng(0)
    square = rng.standard_normal((2048, 2048), np.float32)
    head = mc.LinearHead(rng.standard_normal((16_384, 1024), np.float32))
    X = rng.standard_normal((960, 1024), np.float32)
    weights = weights_of(head)
    scan = Index(weights, FullWidth(weights, Moments.of(X)).screen().keeping(Unverified()))
    with threadpool_limits(1):
        seconds = race([(lambda X: X @ square, [square]), (lambda X: scan.best(X, 1), [X])])
    return np.array([square.size, head.weights.size]) / seconds


def arithmetic_limit(fast, X, float_rate, int8_rate):
    """Seconds a row, if the plan's multiply-adds ran at peak and all else were free."""
    search = index_of(fast)
    n_values = X.nnz / X.shape[0] if is_sparse(X) else X.shape[1]
    if not search.screens(X):
        return n_values * fast.n_classes / float_rate
    work, width = search.work(X, 1), search.screen.scan.table.width
    projection = n_values * width if search.plan.rank else 0
    in_int8 = isinstance(search.screen.scan.encoder, TableProjector)
    floats = n_values * work.verified + projection * (not in_int8)
    integers = work.scanned * width + work.refined * n_values + projection * in_int8
    return floats / float_rate + integers / int8_rate
