"""A sieve's buckets and levels. They set its speed, and owe nothing to the rotation."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ...index.screen.sieve import BLOCK, BUCKET, COSINE_STEPS, Sieve
from ...index.screen.signs import Signs
from ...index.screen.table import Table
from ...index.weights.base import Weights
from ...runtime.rows import LANES, Array, pad, to_float32
from ..clusters import bisect
from .basis import Basis
from .laws import sign_limits, usual_counts

_LEVELS = np.array([32, 48, 64, 96, 128, 160, 192, 256, 320, 384, 448], np.int32)
_FEWEST_LEVELS = 5  # which leaves room for longer lists, and for harder rows than were shown
_HARDEST_SHARE = 0.03  # of the rows, for which the last level may be too short
_CLEARANCE = 3  # deviations, by which a limit must lie under an unrelated class's count
_SAMPLE_ROWS = 128
_USUAL_COSINE = 0.45  # of a winner, by which a class's norm is weighed against its offset
# By the planes that scouting counts: under one unrelated class in a hundred has so few differ.
SCOUTED_COUNTS = {0: 0, 16: 2, 32: 9}


def in_buckets(signs: Signs, basis: Basis, rng: np.random.Generator) -> Array:
    """Return an order in which neighbours need about the same cosine to win, the likeliest first.

    A bucket has one limit, which must suit its highest offset and its largest norm.
    """
    rises = signs.norms * (_USUAL_COSINE * np.sqrt(basis.variances.sum()))
    # An offset that masks its class is no more use to keep apart than any very low one.
    offsets = signs.offset.clip(np.median(signs.offset) - 100 * rises.max())
    points = np.column_stack([offsets, rises])
    points -= points.mean(axis=0)
    points, hopes = to_float32(points / np.abs(points).max().clip(1e-300)), offsets + rises

    def parts(classes: Array, size: int) -> list[Array]:
        """The one short part stays last, where the table is padded."""
        found = bisect(points, classes, size, rng)
        return sorted(found, key=lambda part: (len(part) < size, -hopes[part].max()))

    in_blocks = parts(np.arange(len(points)), BLOCK)
    return np.concatenate([b for block in in_blocks for b in parts(block, BUCKET)], dtype=np.int32)


def needed_cosines(weights: Weights, basis: Basis, signs: Signs, X: Array) -> Array:
    """For some rows, return the cosine that one class in ten would need at most, to win."""
    X, some = X[:_SAMPLE_ROWS], slice(None, None, -(-weights.n_classes // 4096))
    floors = weights.best(X, 1, None)[1] - (X @ weights.coarse_mean)[:, None]
    sizes = np.linalg.norm((X - basis.mean_row) @ basis.to_rows, axis=1, keepdims=True)
    return np.quantile(
        (floors - signs.offset[some]) / (sizes * signs.norms[some]).clip(1e-30), 0.1, 1
    )


def sieve_for(table: Table, norms: Array, cosines: Array | None, delta: float) -> Sieve:
    """Its levels share δ, since any of them may be the one that a class meets."""
    n_signs = table.n_signs
    ends = _LEVELS[: np.searchsorted(_LEVELS, n_signs / 2, "right")]  # past half, they tell little
    if cosines is not None:
        ends = ends[: max(_FEWEST_LEVELS, _levels_for(cosines, ends, delta, n_signs))]
    covered, limits = _limits(ends, delta, n_signs)
    least = -ndtri((ends[-1] + 3 * np.sqrt(ends[-1])) / n_signs / 2)
    norms = pad(to_float32(norms * 1.0001), LANES)  # for float32's sake
    return scouting(Sieve(table, norms, ends, covered, limits, min(least, 1.5), 0, limits[0]), 32)


def scouting(sieve: Sieve, n_planes: int) -> Sieve:
    """Return the sieve with a first pass of this many planes. That changes only its speed."""
    usual = np.append(n_planes, np.ceil(usual_counts(n_planes, sieve.table.n_signs)))
    limits = np.minimum(usual, SCOUTED_COUNTS[n_planes]).astype(np.int32)
    return replace(sieve, scout_planes=n_planes, scout_limits=limits)


def _limits(ends: Array, delta: float, n_signs: int) -> tuple[Array, Array]:
    covered = ends + 2 + ends // 96  # since rounding may swap a few of the row's last picks
    by_level = [sign_limits(delta / len(ends), int(n), n_signs) for n in covered]
    limits = np.column_stack([ends, by_level])  # a negative cosine proves nothing
    return covered, np.minimum(limits, ends[:, None]).astype(np.int32)


def _levels_for(cosines: Array, ends: Array, delta: float, n_signs: int) -> int:
    """Return how many levels it takes to settle all but the hardest of these rows."""
    hardest = np.clip(np.nan_to_num(np.quantile(cosines, _HARDEST_SHARE)), 0, 0.99)
    limits = _limits(ends, delta, n_signs)[1][:, 1 + int(hardest * COSINE_STEPS)]
    return 1 + int(np.sum(limits > (ends - _CLEARANCE * np.sqrt(ends)) / 2))
