"""Training time and memory, beside LIBLINEAR and scikit-learn. Every solver gets one thread."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse
from liblinear import liblinearutil
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import manyclass as mc

from .clock import print_header, print_row, timed, traced
from .workloads import first_classes

C, SAMPLED_CLASSES = 10, 6


def run(store, names):
    with threadpool_limits(1):
        for name in names or CHECKS:
            CHECKS[name](store)


def against_liblinear(name, store):
    """LIBLINEAR is timed on a few classes, with its dual and its primal solver."""
    data = store.arrays(name)
    X, y = data["X_train"], data["y_train"]
    model, seconds = timed(lambda: mc.OneVsAllClassifier(C=C, n_jobs=1).fit(X, y))
    n_classes = len(model.classes_)
    sample = np.random.default_rng(0).permutation(n_classes)[:SAMPLED_CLASSES]
    targets = [np.where(y == model.classes_[c], 1.0, -1.0) for c in sample]
    ours = [
        _objective(X, signs, model.coef_[c], model.intercept_[c])
        for c, signs in zip(sample, targets, strict=True)
    ]
    print_header(f"{name}, squared hinge", "All classes", "Ratio", "Our objective over theirs")
    print_row(
        f"manyclass, {model.score(data['test'], data['y_test']):.2%}", f"{seconds:.0f} s", "", ""
    )
    problem = liblinearutil.problem(targets[0], scipy.sparse.csr_matrix(X, dtype=float), bias=1)
    for solver in (1, 2):
        spent, excess = [], []
        for signs, own in zip(targets, ours, strict=True):
            np.ctypeslib.as_array(problem.y, signs.shape)[:] = signs
            options = liblinearutil.parameter(f"-s {solver} -c {C} -B 1 -q")
            theirs, elapsed = timed(partial(liblinearutil.train, problem, options))
            weights, bias = theirs.get_decfun(theirs.get_labels().index(1))
            spent.append(elapsed)
            excess.append(own / _objective(X, signs, np.array(weights), bias) - 1)
        total = np.mean(spent) * n_classes
        print_row(
            f"LIBLINEAR -s {solver}",
            f"{total:,.0f} s",
            f"{total / seconds:.1f}×",
            f"at most {max(excess):+.2%}",
        )


def _objective(X, signs, weights, bias):
    shortfall = np.maximum(1 - signs * (X @ weights.astype(X.dtype) + bias), 0)
    return (weights @ weights + bias**2) / 2 + C * shortfall @ shortfall


def whole_fits(store):
    """Problems that are small enough for scikit-learn to finish."""
    clinc150, hanzi = store.arrays("clinc150"), store.arrays("hanzi")
    contests = {
        "clinc150, one-vs-all": (clinc150, mc.OneVsAllClassifier(), LinearSVC()),
        "300 hanzi, one-vs-all": (
            first_classes(hanzi, 300),
            mc.OneVsAllClassifier(C=C),
            LinearSVC(C=C),
        ),
        "1,000 hanzi, softmax": (
            first_classes(hanzi, 1000),
            mc.DiscriminantClassifier(),
            LogisticRegression(),
        ),
    }
    print_header("Whole fits", "manyclass", "scikit-learn")
    for name, (data, *models) in contests.items():
        print_row(name, *(_fit_and_score(model, data) for model in models))


def defaults(store):
    """The candidates for ScoreDecompositionClassifier's default estimator."""
    candidates = {
        "lda": mc.DiscriminantClassifier("lda"),
        "softmax": mc.DiscriminantClassifier(C=10 * C),
        "ova-squared": mc.OneVsAllClassifier("squared"),
        "ova": mc.OneVsAllClassifier(C=C),
    }
    print_header("Candidates", *candidates)
    for name, data in (
        ("1,000 hanzi, dense", first_classes(store.arrays("hanzi"), 1000)),
        ("clinc150, sparse", store.arrays("clinc150")),
    ):
        print_row(name, *(_fit_and_score(model, data) for model in candidates.values()))


def _fit_and_score(model, data):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        _, seconds = timed(lambda: model.fit(data["X_train"], data["y_train"]))
    return f"{model.score(data['test'], data['y_test']):.2%} in {seconds:.2f} s"


def growth(store):
    """300 hanzi, and the same ten times over with a little noise."""
    data, rng = first_classes(store.arrays("hanzi"), 300), np.random.default_rng(0)
    few = data["X_train"], data["y_train"]
    many = np.tile(few[0], (10, 1)), np.tile(few[1], 10)
    many[0][:] += rng.standard_normal(many[0].shape, np.float32) * few[0].std() / 10
    print_header("Growth", "Ten times the rows take", "Peak memory beside the data", "Data")
    for model in (
        *map(mc.OneVsAllClassifier, ("squared_hinge", "hinge", "logistic", "squared")),
        *map(mc.DiscriminantClassifier, ("softmax", "crammer_singer", "lda")),
    ):
        short, long = (timed(partial(model.fit, *rows))[1] for rows in (few, many))
        peak = traced(partial(model.fit, *many))[1]
        sizes = (f"{n_bytes / 1e6:.0f} MB" for n_bytes in (peak, many[0].nbytes))
        print_row(model.loss, f"{long / short:.1f}× of {short:.2f} s", *sizes)


CHECKS = {
    **{name: partial(against_liblinear, name) for name in ("hanzi", "omniglot", "caltech")},
    "whole": whole_fits,
    "defaults": defaults,
    "growth": growth,
}
