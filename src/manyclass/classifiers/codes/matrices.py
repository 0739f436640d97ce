"""Code matrices, (n_classes, n_bits) of −1, 0 and 1: rows are distinct, columns have both signs."""

import math
from collections.abc import Callable

import numpy as np

from ...runtime.blocks import blocks
from ...runtime.rows import Array, Rows
from ..affinity import eigenmap

_DRAW_WORK = 2**33  # multiply-adds spent on comparing draws
_MAX_DRAWS = 200
_LEARNING_STEPS = 60
_SEPARATION = 1.0


def default_bits(n_classes: int, sparse: bool = False) -> int:
    """The lengths of Allwein, Schapire and Singer, 2000."""
    return math.ceil((15 if sparse else 10) * math.log2(n_classes))


def dense(n_classes: int, n_bits: int, rng: np.random.Generator) -> Array:
    return _best_draw(lambda: rng.choice([-1, 1], (n_classes, n_bits)), rng)


def sparse(n_classes: int, n_bits: int, rng: np.random.Generator) -> Array:
    return _best_draw(lambda: _ternary(rng.standard_normal((n_classes, n_bits))), rng)


def hadamard(n_classes: int, n_bits: int | None, rng: np.random.Generator) -> Array:
    """Sylvester's matrix without its constant column: any two rows differ in half of its size."""
    order = (n_classes - 1).bit_length()
    # The columns at powers of two spell a row's index, so they alone keep the rows distinct.
    spelling = 1 << np.arange(order)
    others = rng.permutation(np.setdiff1d(np.arange(1, 2**order), spelling))
    columns = np.sort(np.concatenate([spelling, others])[:n_bits]).astype(np.uint32)
    parity = np.bitwise_count(np.arange(n_classes, dtype=np.uint32)[:, None] & columns) % 2
    return 1 - 2 * parity.astype(np.int8)


def spectral(affinity: Rows, n_bits: int, rng: np.random.Generator) -> Array:
    """Zhang, Liang and Shum, 2009: the signs of the normalised Laplacian's eigenvectors."""
    return repaired(np.where(eigenmap(affinity, n_bits, rng) > 0, 1, -1), rng)


def learned_sparse(affinity: Rows, n_bits: int, rng: np.random.Generator) -> Array:
    """After Zhao and Xing, 2013: projected descent on `sparse_objective`, half zeros in a row."""
    points = eigenmap(affinity, n_bits, rng)
    code = _ternary(points @ rng.standard_normal((points.shape[1], n_bits)))
    affinity = affinity * (len(code) / (affinity.sum() or 1.0))
    value, share = sparse_objective(code, affinity), 0.5
    for _ in range(_LEARNING_STEPS):
        # A row's length is fixed, so what only pushes on that is left out.
        squares = np.square(code).sum(axis=1, keepdims=True)
        push = code @ (code.T @ code) - code * squares * (1 + (len(code) - 1) / n_bits)
        target = _ternary(affinity @ code - 2 * _SEPARATION * push / len(code) + code / 2)
        trial = np.where(rng.random((len(code), 1)) < share, target, code)
        if (trial_value := sparse_objective(trial, affinity)) < value:
            code, value = trial, trial_value
        else:
            share /= 1.5
    return repaired(code, rng)


def sparse_objective(code: Array, affinity: Rows) -> float:
    """Confused classes should agree, and all pairs of rows, and of columns, should not."""
    overlap = np.square(code.T @ code).sum() / len(code)
    return float(_SEPARATION * overlap - np.vdot(code, affinity @ code))


def minimum_distance(code: Array) -> float:
    """The least Hamming distance between two rows, where a zero on either side counts ½."""
    code, closest = code.astype(np.float32), -np.inf
    for rows in blocks(len(code), len(code)):
        agreement = code[rows] @ code[rows.start :].T
        np.fill_diagonal(agreement, -np.inf)
        closest = max(closest, float(agreement.max()))
    return (code.shape[1] - closest) / 2


def repaired(code: Array, rng: np.random.Generator) -> Array:
    """Change as few entries as chance allows to make the matrix a code."""
    code = code.astype(np.int8, order="C")
    while True:
        for sign in (1, -1):
            lacking = np.flatnonzero(~np.any(code == sign, axis=0))
            for column in lacking:
                others = np.flatnonzero(code[:, column] == -sign)
                free = np.setdiff1d(np.arange(len(code)), others if len(others) == 1 else [])
                code[rng.choice(free), column] = sign
        seen = {bytes(code.shape[1])}
        for row in code:
            while row.tobytes() in seen:
                row[rng.integers(len(row))] = rng.choice([-1, 1])
            seen.add(row.tobytes())
        if has_both_signs(code).all():
            return code


def has_both_signs(code: Array) -> Array:
    return np.any(code > 0, axis=0) & np.any(code < 0, axis=0)


def _ternary(values: Array) -> Array:
    """Keep the signs of each row's larger half."""
    ranks = np.abs(values).argsort(axis=1).argsort(axis=1)
    return np.sign(values) * (ranks >= values.shape[1] // 2)


def _best_draw(draw: Callable[[], Array], rng: np.random.Generator) -> Array:
    first = repaired(draw(), rng)
    n_draws = min(_MAX_DRAWS, _DRAW_WORK // (first.size * len(first)))
    if n_draws < 2:
        return first
    return max([first, *(repaired(draw(), rng) for _ in range(n_draws - 1))], key=minimum_distance)
