"""Whether the promise holds: over many calibrations, under drift, and for rejecting rows."""

from functools import partial

import numpy as np

import manyclass as mc
from manyclass.evaluation.metrics import agreement
from manyclass.runtime.rows import stack_rows

N_CALIBRATIONS, N_ROWS = 100, 3000


def run(store, names):
    for name in names or CHECKS:
        check, workload = CHECKS[name]
        check(store.workload(workload))


def repeated_calibrations(hanzi):
    """Each calibration draws its own rows, and is judged on all the others."""
    X = np.vstack([hanzi.calibration, hanzi.test])
    answers, screened, truths = hanzi.head.predict(X, n_jobs=-1), 0, []
    for seed in range(N_CALIBRATIONS):
        drawn, others = np.split(np.random.default_rng(seed).permutation(len(X)), [N_ROWS])
        fast = mc.compress(hanzi.head, X[drawn], random_state=seed)
        screened += fast.report.plan.mode == "screen"
        truths.append(np.mean(fast.predict(X[others], n_jobs=-1) == answers[others]))
    print(
        f"hanzi, {N_CALIBRATIONS} calibrations on {N_ROWS:,} rows: {screened} chose a screen, "
        f"{np.sum(np.less(truths, 0.99))} fell below 99%; lowest {min(truths):.2%}, "
        f"median {np.median(truths):.2%}"
    )


def accuracy_promise(workload, n_calibrations, n_rows):
    """The same for a loss of at most one point."""
    X = stack_rows([workload.calibration, workload.test])
    y = np.concatenate([workload.arrays["y_calibration"], workload.arrays["y_test"]])
    head, screened, losses = workload.head, 0, []
    is_right = head.predict(X, n_jobs=-1) == y
    for seed in range(n_calibrations):
        drawn, others = np.split(np.random.default_rng(seed).permutation(len(y)), [n_rows])
        fast = mc.compress(head, X[drawn], y=y[drawn], max_accuracy_loss=0.01, random_state=seed)
        screened += fast.report.plan.mode == "screen"
        losses.append(is_right[others].mean() - np.mean(fast.predict(X[others]) == y[others]))
    print(
        f"{workload.name}, {n_calibrations} calibrations on {n_rows:,} rows: {screened} chose a "
        f"screen, {np.sum(np.greater(losses, 0.01))} lost over a point; most {max(losses):.2%}, "
        f"median {np.median(losses):.2%}"
    )


def drift(gpt2):
    fast = mc.compress(gpt2.head, gpt2.calibration)
    for text in ("test", "drifted_queries", "drifted_manual"):
        print(
            f"gpt2, calibrated on Wikipedia, {text}: {agreement(fast, gpt2.arrays[text], -1):.2%}"
        )


def rejection(clinc150):
    """Reject below the probability that keeps 90% of the exact head's in-scope queries."""
    head, foreign = clinc150.head, clinc150.arrays["out_of_scope"]
    threshold = np.quantile(head.predict_proba(clinc150.calibration).max(axis=1), 0.1)
    for name, model in (
        ("exact", head),
        ("rank 64", mc.compress(head, clinc150.calibration, rank=64)),
    ):
        recall, lost = (
            np.mean(model.top_k(X, 1, True)[1] < threshold) for X in (foreign, clinc150.test)
        )
        print(f"clinc150, {name}: rejects {recall:.1%} out of scope, and {lost:.1%} in scope")


CHECKS = {
    "hanzi": (repeated_calibrations, "hanzi"),
    "hanzi-accuracy": (partial(accuracy_promise, n_calibrations=100, n_rows=N_ROWS), "hanzi"),
    "omniglot": (partial(accuracy_promise, n_calibrations=10, n_rows=8000), "omniglot"),
    "gpt2": (drift, "gpt2"),
    "clinc150": (rejection, "clinc150"),
}
