"""One-vs-all under the squared loss, with LIBLINEAR's C and its penalised intercept:

min ½ |w|² + ½ b² + C Σ weight_i (y_i − w·x_i − b)²,  y_i = ±1.
"""

import numpy as np
import scipy.linalg

from ..blocks import blocks, track
from ..rows import Array
from .data import Examples, Statistics
from .normal_equations import Design, wide_solver


def from_statistics(statistics: Statistics, C: float) -> tuple[Array, Array]:
    """Return weights (n_classes, n_features) and biases (n_classes,)."""
    means = np.column_stack([statistics.means, np.ones(len(statistics.counts))])
    sums = means * statistics.counts[:, None]
    gram = means.T @ sums + np.eye(means.shape[1]) / (2 * C)
    gram[:-1, :-1] += statistics.scatter
    solution = scipy.linalg.lu_solve(scipy.linalg.lu_factor(gram), (2 * sums - sums.sum(axis=0)).T)
    return solution[:-1].T, solution[-1]


def from_wide_rows(examples: Examples, C: float) -> tuple[Array, Array]:
    root = np.sqrt(examples.weight)[:, None]
    design = Design(examples.X, 1.0, lambda outputs: root * outputs, lambda outputs: root * outputs)
    solve = wide_solver(design, 1 / (2 * C))
    # The target is twice a class's indicator less a constant, whose solution all classes share.
    shared = solve(design.transpose_times(root))
    weights = np.empty((examples.n_classes, examples.X.shape[1]), np.float32)
    bias = np.empty(examples.n_classes)
    for classes in track(blocks(examples.n_classes, max(examples.X.shape), 2**22), "Training"):
        indicators = examples.y[:, None] == np.arange(classes.start, classes.stop)
        solution = 2 * solve(design.transpose_times(root * indicators)) - shared
        weights[classes], bias[classes] = solution[:-1].T, solution[-1]
    return weights, bias
