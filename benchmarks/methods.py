"""The classic methods beside scikit-learn's and napkinXC's."""

import math
import tempfile
from functools import partial

import numpy as np
import scipy.sparse
from sklearn import multiclass
from sklearn.svm import LinearSVC

import manyclass as mc
from manyclass.classifiers.catalogue import METHODS, make
from manyclass.datasets.dataset import Dataset
from manyclass.evaluation import comparison

from .clock import micros, print_header, print_row, race, singles, timed
from .workloads import first_classes


def run(store, names):
    for name in names or CHECKS:
        CHECKS[name](store)


def reductions(store):
    data = store.arrays("clinc150")
    X, y = data["test"], data["y_test"]
    models = {
        "One-vs-one": mc.OneVsOneClassifier(),
        "One-vs-one, DAG": mc.OneVsOneClassifier("dag"),
        "One-vs-one, scikit-learn": multiclass.OneVsOneClassifier(LinearSVC()),
        "45 bits": mc.OutputCodeClassifier(n_bits=45),
        "45 bits, scikit-learn": multiclass.OutputCodeClassifier(
            LinearSVC(), code_size=0.3, random_state=0
        ),
    }
    print_header("clinc150", "Accuracy", "Training", "One row")
    for name, model in models.items():
        _, seconds = timed(partial(model.fit, data["X_train"], data["y_train"]))
        one_row = race([(model.predict, singles(X))])[0]
        print_row(name, f"{model.score(X, y):.2%}", f"{seconds:.1f} s", micros(one_row))


def every_method(store):
    """What `manyclass compare` runs, tested on faces that are not trained on."""
    data = first_classes(store.arrays("hanzi"), 1000)
    parts = Dataset(data["X_train"], data["y_train"]), Dataset(data["test"], data["y_test"])
    results, seconds = timed(lambda: list(comparison.compare(*parts, list(METHODS), n_jobs=-1)))
    header, *rows = comparison.as_table(results)
    print_header(*header)
    for row in rows:
        print_row(*row)
    print(*comparison.notes(results), f"In all, {seconds:.0f} s", sep="\n")


def trees(store):
    from napkinxc.models import HSM, PLT

    data = first_classes(store.arrays("hanzi"), 1000)
    classes, y = np.unique(data["y_train"], return_inverse=True)
    X, test = data["X_train"], data["test"]
    print_header("1,000 hanzi", "Accuracy", "A row")

    def report(name, predict, rows):
        accuracy = np.mean(classes[np.ravel(predict(rows))] == data["y_test"])
        print_row(name, f"{accuracy:.1%}", micros(race([(predict, [rows])])[0]))

    for method in ("tree-spectral", "tree-probabilistic"):
        model = make(method, X, n_jobs=-1).fit(X, y)
        for beam in (1, 4):
            report(f"{method}, beam {beam}", model.set_params(beam=beam, n_jobs=1).predict, test)
    for kind in (PLT, HSM):
        for shape in ({}, {"arity": math.isqrt(len(classes)) + 1}):
            with tempfile.TemporaryDirectory() as folder:
                model = kind(folder, seed=0, threads=2, **shape)
                model.fit(scipy.sparse.csr_matrix(X), y[:, None].tolist())
                model.set_params(threads=1)
                predict = partial(model.predict, top_k=1)
                report(
                    f"napkinXC {kind.__name__} {shape or ''}",
                    predict,
                    scipy.sparse.csr_matrix(test),
                )


CHECKS = {"reductions": reductions, "all": every_method, "trees": trees}
