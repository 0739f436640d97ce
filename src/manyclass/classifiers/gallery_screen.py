"""A gallery's screen, which is tuned on rows that are simulated from its centroids."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..heads.base import Head
from ..heads.compressed import CompressedHead, certified, index_of, request_of, weights_of
from ..heads.linear import LinearHead
from ..index.weights.base import Weights
from ..runtime.rows import Array
from ..tuning.compress import compress

_MIN_SCREENED_WEIGHTS = 2**17
_MIN_SCREENED_CLASSES = 256
_SIMULATED_ROWS = 8000
_NOISE_LEVELS = (0.25, 4.0)
_SIMULATED = "The calibration rows were simulated from the centroids: a Guard checks real ones."


def is_large(head: Head) -> bool:
    n_weights = head.n_classes * head.n_features
    return head.n_classes >= _MIN_SCREENED_CLASSES and n_weights >= _MIN_SCREENED_WEIGHTS


def screened(
    head: LinearHead,
    as_rows: Callable[[Array], Array],
    agreement: float | None,
    proved: bool | None,
    random_state: Any,
    n_jobs: int | None,
) -> CompressedHead:
    """`as_rows` turns points among the head's weights into the rows that it takes."""
    rng, X = np.random.default_rng(random_state), None
    if is_large(head):
        X = as_rows(_simulated_points(weights_of(head), rng)).astype(np.float32)
    proved = None if X is None else proved
    fast = compress(head, X, agreement=agreement, proved=proved, random_state=rng, n_jobs=n_jobs)
    index, note = index_of(fast), "The gallery is too small for a screen to pay."
    if index.profile is not None:  # real rows cannot be said to drift from these
        index = replace(index, profile=replace(index.profile, distance=None, gap=None))
        note = _SIMULATED if not index.is_proved else fast.report.note
    return certified(head, index, request_of(fast), replace(fast.report, note=note))


def _simulated_points(weights: Weights, rng: np.random.Generator) -> Array:
    """From near copies of a centroid to strangers, by white noise or the classes' own."""
    n_rows = min(_SIMULATED_ROWS, 2**26 // weights.n_features)
    mean = weights.mean(axis=0, dtype=float)

    def some_classes() -> Array:
        return weights[rng.integers(weights.n_classes, size=n_rows)] - mean

    noise: Any = sum(some_classes() * rng.choice([-0.5, 0.5], (n_rows, 1)) for _ in range(4))
    noise[::3] = rng.normal(scale=noise.std(), size=noise[::3].shape)
    levels = rng.permutation(np.geomspace(*_NOISE_LEVELS, n_rows))[:, None]
    return mean + (some_classes() + levels * noise) / np.hypot(1, np.maximum(levels - 1, 0))
