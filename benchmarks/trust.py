"""Whether the promise holds: over many calibrations, under drift, and for rejecting rows."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import manyclass as mc
from manyclass.evaluation.metrics import agreement
from manyclass.runtime.rows import stack_rows

from .clock import print_header, print_row

N_CALIBRATIONS, N_ROWS = 40, 3000


def run(store, names):
    for name in names or ("hanzi", "unseen", "gpt2", "smollm2", "xlmr"):
        check, workload = CHECKS[name]
        check(store.workload(workload))


def repeated_calibrations(hanzi):
    """Each measured plan draws its own rows, and is judged on all the others."""
    X = np.vstack([hanzi.calibration, hanzi.test])
    answers, screened, truths = hanzi.head.predict(X, n_jobs=-1), 0, []
    for seed in range(N_CALIBRATIONS):
        drawn, others = np.split(np.random.default_rng(seed).permutation(len(X)), [N_ROWS])
        fast = mc.compress(hanzi.head, X[drawn], proved=False, random_state=seed)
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


def drift(workload):
    """Calibrated on English Wikipedia, or on nothing at all."""
    head, sets = workload.head, {"Wikipedia": workload.test[:5000]} | workload.drifted
    exact = mc.compress(head, workload.calibration[:500], agreement=1.0, n_jobs=-1)
    answers = [exact.predict(X, -1) for X in sets.values()]
    print_header(workload.name, *sets)

    def show(name, predict):
        shares = (np.mean(predict(X) == y) for X, y in zip(sets.values(), answers, strict=True))
        print_row(name, *map("{:.2%}".format, shares))

    fast = mc.compress(head, workload.calibration, n_jobs=-1)
    show("The default", partial(fast.predict, n_jobs=-1))
    measured = mc.compress(head, workload.calibration, proved=False, n_jobs=-1)
    show("proved=False", partial(measured.predict, n_jobs=-1))
    show("No rows", partial(mc.compress(head, n_jobs=-1).predict, n_jobs=-1))
    if workload.name == "gpt2":
        show("ONNX", in_onnx(fast, workload.calibration))
        print_row("Of the best fifty", *(of_fifty(fast, exact, X[:500]) for X in sets.values()))
        errors = (probability_error(fast, X[:500]) for X in sets.values())
        print_row("Error of the best probability", *errors)


def in_onnx(fast, calibration):
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        print(mc.export_onnx(fast, Path(folder, "m.onnx"), calibration).plan, file=sys.stderr)
        session = onnxruntime.InferenceSession(Path(folder, "m.onnx"))
    name = session.get_inputs()[0].name
    return lambda X: np.vstack([session.run(None, {name: x})[0] for x in np.split(X, 20)]).ravel()


def of_fifty(fast, exact, X):
    found, best = (model.top_k(X, 50, n_jobs=-1)[0] for model in (fast, exact))
    return f"{np.mean(list(map(np.isin, best, found))):.2%}"


def probability_error(fast, X):
    found = fast.top_k(X, 5, probabilities=True)[1][:, 0]
    return f"{np.abs(found - fast.predict_proba(X).max(axis=1)).mean():.4f}"


def unseen_classes(hanzi):
    """Calibrated on rows of half of the classes, and tested on rows of the others."""
    head, X = hanzi.head, np.vstack([hanzi.calibration, hanzi.test])
    y = np.concatenate([hanzi.arrays["y_calibration"], hanzi.arrays["y_test"]])
    is_shown = np.isin(y, head.classes[: head.n_classes // 2])
    for name, rows in (("on half of its classes", X[is_shown]), ("on nothing", None)):
        same = agreement(mc.compress(head, rows, n_jobs=-1), X[~is_shown], -1)
        print(f"hanzi, calibrated {name}: {same:.2%} on rows of the other half")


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
    "unseen": (unseen_classes, "hanzi"),
    "gpt2": (drift, "gpt2"),
    "smollm2": (drift, "smollm2"),
    "xlmr": (drift, "xlmr"),
    "clinc150": (rejection, "clinc150"),
}
