"""The screen for any row: signs of all coordinates, under a margin that is proved and not fitted.

A score's error is the rotation's (index/screen/signs.py), plus that of rounding the row at random,
plus float32's. In units of the row's spread times the class's, Cauchy–Schwarz bounds those by
√(Z² + ρ² Y² + τ²), where Z has the rotation's law, and Hoeffding gives P(Y > y) ≤ exp(−y² / 2).
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import betainc

from ..index.screen.encoders import Projector, SignEncoder
from ..index.screen.rounding import CHUNK, by_offset
from ..index.screen.screen import Screen
from ..index.screen.signs import N_WHOLE, SignCoder, Signs
from ..index.screen.stages import Margin, Scan
from ..index.weights.base import Weights
from ..runtime.blocks import blocks
from ..runtime.progress import track
from ..runtime.rows import LANES, Array, to_float32
from .basis import Basis

MIN_FEATURES = 64  # with fewer, the whole codes would be most of the scan
MAX_FEATURES = 4096  # with more, the rotation is too dear to draw and to apply
_RHO = 0.45  # a larger one widens the margin, and a smaller one the rows' spreads
_TAU = 0.3
_CODE_DEVIATION = 24  # leaves most classes' whole codes within the kernels' limits
_LEFT_SHARE = 0.01  # of t's energy, for what rounding leaves of the whole codes
_FLOOR_QUANTILE = 0.02  # of the classes, whose spreads the floors may raise


@cache
def proved_margin(chance: float, n_dimensions: int) -> float:
    """Return the margin at which a given class's bound is under its score with this chance."""
    n, shares = n_dimensions - 1, (np.arange(4000) + 0.5) / 4000
    # Y² / 2 is at most exponential. Its tail matters most, so that is sampled at a lower rate.
    halves = -np.log(shares) / (1 - _RHO**2)
    weights = shares ** (_RHO**2 / (1 - _RHO**2)) / (1 - _RHO**2)
    low, high = _TAU, 20.0
    while high - low > 1e-3:
        left = ((middle := (low + high) / 2) ** 2 - _TAU**2 - 2 * _RHO**2 * halves) / n
        tails = np.where(left > 0, betainc((n - 1) / 2, 0.5, 1 - left.clip(0, 1)) / 2, 1)
        low, high = (middle, high) if np.mean(weights * tails) > chance else (low, middle)
    return float(np.ceil(high * 100) / 100)


class AnyRow:
    """One rotation of a head, and its classes' signs."""

    def __init__(self, weights: Weights, basis: Basis, rng: np.random.Generator) -> None:
        self.weights, self.basis = weights, basis
        self.n_dimensions = weights.n_features + -weights.n_features % CHUNK
        self._mean_class = to_float32(weights.coarse_mean)
        # A stream of its own, so that no choice of the tuner's can be made in the light of it.
        rng = np.random.default_rng(rng.integers(2**63))
        self._dither = to_float32(rng.uniform(-0.4999, 0.4999, self.n_dimensions + N_WHOLE))

        # The whole coordinates are mixed, so that one step suits them all.
        mix = _rotation(N_WHOLE, rng)
        step = np.sqrt(basis.variances[:N_WHOLE].mean()) / _CODE_DEVIATION
        whole_rows = basis.to_rows[:, :N_WHOLE] @ mix * step
        to_whole = basis.to_classes[:, :N_WHOLE] @ mix / step
        rest = max(basis.variances[N_WHOLE:].sum(), _LEFT_SHARE * basis.variances.sum())
        gain = np.sqrt(_LEFT_SHARE * rest * 12 / N_WHOLE)
        left, others = np.split(_rotation(self.n_dimensions, rng)[: weights.n_features], [N_WHOLE])
        turned_rows = basis.to_rows[:, N_WHOLE:] @ others + whole_rows @ left / gain
        self._outputs = np.hstack([turned_rows, whole_rows])
        to_turned = np.vstack([basis.to_classes[:, N_WHOLE:] @ others, left * gain])
        parts = basis.mean_row, to_whole, to_turned, 1 / basis.gain, np.zeros(3)
        self._coder = SignCoder(*map(to_float32, parts))
        self._signs = Signs.joined(
            self._coder.signs(weights[at], weights.bias[at], self._mean_class)
            for at in track(blocks(weights.n_classes, self.n_dimensions, 2**19), "Coding")
        )

    def screen(self, n_signs: int, chance: float, order: Array | None = None) -> Screen:
        """With fewer signs than dimensions, a row's spread is estimated, and so is not proved."""
        floors = self._signs.floors(n_signs, _FLOOR_QUANTILE)
        table, kept = self._signs.table(n_signs, floors), np.r_[:n_signs, -N_WHOLE:0]
        weights = to_float32(self._outputs[:, kept])
        bias = to_float32(-self._coder.mean_row.astype(float) @ weights)
        spread_weights = to_float32((kept >= 0) * np.sqrt(self.n_dimensions / n_signs))
        projector = Projector(len(kept), weights, bias, spread_weights)
        # A lane's additions and a few more, in the head's score and in ours.
        rounding = 2 * (self.weights.n_features / LANES + 16) * np.finfo(np.float32).eps
        size_weights = to_float32(self.basis.gain * rounding / floors[2] / _TAU)
        sign_step, step = (0.5 / floors[:2] / _RHO).tolist()
        encoder = SignEncoder(projector, n_signs, self._dither[kept], sign_step, step, size_weights)
        order = by_offset(table) if order is None else order
        rule = Margin(proved_margin(chance, self.n_dimensions))
        scan = Scan(encoder, table.interleaved(order), rule)
        return Screen(self._mean_class, order, scan, coder=replace(self._coder, floors=floors))


def _rotation(size: int, rng: np.random.Generator) -> Array:
    """Uniform over all rotations and reflections, which takes the signs of R's diagonal."""
    Q, R = np.linalg.qr(rng.standard_normal((size, size)))
    return Q * np.sign(R.diagonal())
