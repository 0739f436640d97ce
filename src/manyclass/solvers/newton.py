"""Newton's method on one working set: dearer than coordinate descent, but blind to scaling."""

import numpy as np
import scipy.linalg

from ..runtime.blocks import blocks
from ..runtime.progress import checkpoint
from ..runtime.rows import Array, Rows, to_dense
from . import losses

MAX_FEATURES = 2048
_MAX_STEPS = 50


def newton(
    X: Rows, signed_costs: Array, loss: str, scorer: Array, tol: float
) -> tuple[Array, Array, float]:
    """Return the scorer, its dual variables and a lower bound on the objective."""
    labels, costs = np.sign(signed_costs), np.abs(signed_costs, dtype=float)
    spans = blocks(X.shape[0], X.shape[1], 2**20)

    def signed_rows(rows: slice) -> Array:
        return (
            np.pad(to_dense(X[rows], float), [(0, 0), (0, 1)], constant_values=1)
            * labels[rows, None]
        )

    def margins_of(scorer: Array) -> Array:
        return np.concatenate([X[rows] @ scorer[:-1] + scorer[-1] for rows in spans]) * labels

    def objective(scorer: Array, margins: Array) -> float:
        return scorer @ scorer / 2 + costs @ losses.value(loss, margins)

    scorer = scorer.astype(float)
    margins = margins_of(scorer)
    for _ in range(_MAX_STEPS):
        checkpoint()
        alpha, bends = costs * losses.pull(loss, margins), costs * losses.curvature(loss, margins)
        gradient, hessian = scorer.copy(), np.eye(len(scorer))
        for rows in spans:
            block, live = signed_rows(rows), bends[rows] > 0
            gradient -= alpha[rows] @ block
            block = block[live] * np.sqrt(bends[rows][live, None])
            hessian += block.T @ block
        step = -scipy.linalg.lu_solve(scipy.linalg.lu_factor(hessian), gradient)
        change, value = margins_of(step), objective(scorer, margins)
        bound = value - gradient @ gradient / 2
        # Rounding can keep the gradient large when no step lowers the objective any more.
        if value - bound <= tol * value or -gradient @ step <= 1e-12 * value:
            return scorer, alpha, max(bound, value * (1 - tol))
        length = 1.0
        while (
            length > 1e-12 and objective(scorer + length * step, margins + length * change) >= value
        ):
            length /= 2
        scorer, margins = scorer + length * step, margins + length * change
    return scorer, alpha, bound
