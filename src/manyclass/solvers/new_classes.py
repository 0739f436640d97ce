"""Scorers for new classes, on the scale of any head, from a few examples of each.

Each is an SVM of its examples against all other rows, among them the old classes' means. Its
margins of −1 and 1 are then mapped to the head's usual runner-up and to a usual win.
"""

import numpy as np

from ..heads.compressed import weights_of
from ..heads.linear import LinearHead
from ..runtime.rows import Array, stack_rows, to_dense
from .bank import solve
from .class_means import ClassMeans, leading_scores, median_levels
from .data import Examples
from .problems import Bank, Objective


def scorers_for(
    head: LinearHead, class_means: ClassMeans, examples: Examples, n_jobs: int | None
) -> tuple[Array, Array]:
    """Class 0 of `examples` is any old class. Return the other classes' weights and biases."""
    if not (n_old := class_means.means.shape[0]):
        raise ValueError("This model saw too few rows to learn more classes: give their weights.")
    mean_weights, mean_bias = weights_of(head).mean(axis=0), head.bias[head.bias > -np.inf].mean()
    levels = class_means.levels
    median_best, median_rival = median_levels(head, class_means.means) if levels is None else levels
    counts = np.maximum(examples.counts(), 1)
    to_beat = (
        np.bincount(examples.y, leading_scores(head, examples.X, n_jobs)[:, 0])[1:] / counts[1:]
    )
    win = np.maximum(median_best, to_beat + (median_best - median_rival) / 2)

    n_new = examples.n_classes - 1
    X = stack_rows([class_means.means, examples.X])
    # On centred rows of about unit length, one C suits all data.
    sample = to_dense(X[:: max(1, X.shape[0] * X.shape[1] // 2**22)], float)
    spread = sample.var(axis=0).sum() or 1.0
    everything = Examples(X, np.pad(examples.y, (n_old, 0)), np.ones(X.shape[0]), n_new + 1)
    bank = Bank.of(2 * np.eye(n_new + 1)[1:] - 1)
    svm = solve(everything, bank, Objective(C=10 / spread), n_jobs)
    gain, level = (win - median_rival) / 2, (win + median_rival) / 2
    return mean_weights + gain[:, None] * svm.weights, mean_bias + gain * svm.bias + level
