"""Speed and agreement against float32 scoring."""

import numpy as np
from threadpoolctl import threadpool_limits

import manyclass as mc
from manyclass.runtime.rows import is_sparse
from manyclass.tuning.measure.timing import baseline

from .clock import exact_contestants, micros, print_header, print_row, race, singles, timed

DEFAULT, EXACT, NO_ROWS = {"agreement": 0.99}, {"agreement": 1.0}, {"X": None}
MEASURED = {"proved": False}
REQUESTS = {
    "hanzi": [DEFAULT, MEASURED, NO_ROWS, EXACT],
    "gpt2": [DEFAULT, MEASURED, NO_ROWS, EXACT],
    "xlmr": [DEFAULT, MEASURED],
    "smollm2": [DEFAULT, MEASURED, {"precision": "int8"}],
    "clinc150": [DEFAULT],
    "omniglot": [DEFAULT, {"max_accuracy_loss": 0.01}],
}
N_ROWS = 3000


def run(store, names):
    print_header(
        "Workload", "Asked", "Plan", "Agreement", "Batch", "One row", "p99", "One row, cold"
    )
    for name in names or REQUESTS:
        workload = store.workload(name)
        head, X = workload.head, workload.test[:N_ROWS]
        answers = head.classes[baseline(head, is_sparse(X))(X)]
        for request in REQUESTS.get(name, [DEFAULT]):
            y = workload.arrays["y_calibration"] if "max_accuracy_loss" in request else None
            fast = mc.compress(head, **{"X": workload.calibration} | request, y=y, n_jobs=-1)
            plain = exact_contestants(head, X)
            exact_batch, exact_row, batch, row = race(
                [*plain, (fast.predict, [X]), (fast.predict, singles(X))]
            )
            latencies = [timed(lambda: fast.predict(x))[1] for x in singles(X, 2000)]  # noqa: B023
            exact_cold, cold = with_cold_caches([plain[1][0], fast.predict], singles(X, 40))
            print_row(
                name,
                ", ".join(f"{key} {value}" for key, value in request.items()),
                fast.report.plan,
                quality(
                    fast.predict(X),
                    answers,
                    None if y is None else workload.arrays["y_test"][:N_ROWS],
                ),
                f"{micros(batch)}, **{exact_batch / batch:.1f}×**",
                f"{micros(row)}, {exact_row / row:.1f}×",
                micros(np.quantile(latencies, 0.99)),
                f"{micros(cold)}, **{exact_cold / cold:.1f}×**",
            )


def with_cold_caches(predictors, rows):
    """Our tables may stay in cache where a head cannot. Here both start every call from memory."""
    filler = np.ones(2**25, np.float32)

    def seconds(predict, row):
        filler.sum()
        return timed(lambda: predict(row))[1]

    with threadpool_limits(1):
        return np.mean([[seconds(predict, row) for predict in predictors] for row in rows], axis=0)


def quality(found, answers, y):
    agreement = f"{np.mean(found == answers):.2%}"
    if y is None:
        return agreement
    return f"{agreement}; accuracy {np.mean(found == y):.1%} for {np.mean(answers == y):.1%}"
