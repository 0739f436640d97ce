"""L-BFGS (Nocedal, 1980) on many convex problems at once, so that they share each pass over X.

There is no line search, whose length would differ between problems. A step that fails still
gives a valid curvature pair, and that problem's next step is shorter.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from ..runtime.progress import checkpoint, track
from ..runtime.rows import Array
from .problems import Solution

_WINDOW = 4  # steps
_STALLED = 20  # steps


def minimise(
    evaluate: Callable[[Array], tuple[Array, Array]],
    points: Array,
    precondition: Callable[[Array], Array],
    tol: float,
    max_steps: int,
    memory: int = 8,
) -> Solution:
    """Return the minima, a row a problem.

    `evaluate` returns values and gradients. `precondition` applies a rough inverse Hessian.
    """
    values, gradients = evaluate(points)
    pairs: deque[tuple[Array, Array, Array]] = deque(maxlen=memory)
    scale, length, history = np.ones(len(points)), np.ones(len(points)), [values]
    converged = np.zeros(len(points), bool)
    for _ in track(range(max_steps), "Training"):
        checkpoint()
        steps = -_inverse_hessian_times(gradients, pairs, scale, precondition)
        expected = -_dots(gradients, steps)
        converged |= expected <= 1e-12 * values
        if len(history) > _WINDOW:
            converged |= np.maximum(history[-1 - _WINDOW] - values, expected) <= tol * values
        if len(history) > _STALLED:  # at the limit of the floating-point format
            converged |= history[-1 - _STALLED] == values
        if converged.all():
            break

        steps *= length[:, None]
        trial_values, trial_gradients = evaluate(points + steps)
        changes = trial_gradients - gradients
        bends = _dots(steps, changes)
        curved = bends > 0
        pairs.append((steps, changes, _ratio(1, bends, curved, 0)))
        scale = _ratio(bends, _dots(changes, precondition(changes)), curved, scale)

        better = trial_values < values
        np.add(points, steps, out=points, where=better[:, None])
        np.copyto(gradients, trial_gradients, where=better[:, None])
        length = np.where(better, np.minimum(1, 4 * length), length / 3)
        history.append(values := np.where(better, trial_values, values))
    return Solution(points, converged, len(history))


def _inverse_hessian_times(
    vectors: Array,
    pairs: deque[tuple[Array, Array, Array]],
    scale: Array,
    precondition: Callable[[Array], Array],
) -> Array:
    def column(numbers: Array) -> Array:
        return numbers.astype(vectors.dtype)[:, None]

    vectors, shares = vectors.copy(), []
    for steps, changes, inverse_bends in reversed(pairs):
        shares.append(inverse_bends * _dots(steps, vectors))
        vectors -= column(shares[-1]) * changes
    vectors = column(scale) * precondition(vectors)
    for steps, changes, inverse_bends in pairs:
        vectors += column(shares.pop() - inverse_bends * _dots(changes, vectors)) * steps
    return vectors


def _dots(a: Array, b: Array) -> Array:
    return np.vecdot(a, b).astype(float)


def _ratio(top: Array | float, bottom: Array, valid: Array, otherwise: Array | float) -> Array:
    valid = valid & (bottom > 1e-300)
    return np.where(valid, top / np.where(valid, bottom, 1), otherwise)
