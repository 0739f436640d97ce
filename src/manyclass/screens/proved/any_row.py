"""A sieve and a scan of signs, under limits and a margin that are proved and not fitted.

Over the rotation, a given class is lost with a chance of at most δ, whatever the row. Rows choose
only the basis and the buckets, and those are fixed before the rotation is drawn.
"""

from dataclasses import replace

import numpy as np

from ...index.screen.encoders import SignEncoder
from ...index.screen.rounding import CHUNK, by_offset
from ...index.screen.screen import Screen
from ...index.screen.signs import N_WHOLE, SignCoder, Signs
from ...index.screen.stages import Margin, Scan
from ...index.weights.base import Weights
from ...runtime.blocks import blocks
from ...runtime.progress import track
from ...runtime.rows import LANES, Array, to_float32
from .basis import Basis
from .int16_projection import int16_projector
from .laws import RHO, TAU, proved_margin
from .residual import Residuals
from .sieve import in_buckets, needed_cosines, sieve_for

MIN_FEATURES = 16
MAX_FEATURES = 4096  # with more, the rotation is too dear to draw and to apply
_MIN_SIEVED = 256  # dimensions: a narrower head is turned into these, for more large ones to pick
_SIEVE_SHARE = 3 / 4  # of δ, which its levels share. The scan and any residual signs have the rest.
_CODE_DEVIATION = 24  # leaves most classes' whole codes within the kernels' limits
_LEFT_SHARE = 0.01  # of t's energy, for what rounding leaves of the whole codes
_FLOOR_QUANTILE = 0.02  # of the classes, whose spreads the floors may raise


def for_any_row(
    weights: Weights,
    basis: Basis,
    X: Array | None,
    delta: float,
    rng: np.random.Generator,
    with_residual: bool = False,
) -> Screen:
    """Return the screen that loses a given class with a chance of at most δ, on any rows.

    It is quickest on rows like X. A sieve needs the classes' usual scores, so a basis that must
    keep some coordinates whole gets only the scan.
    """
    # A stream of its own, so that no choice of the tuner's can be made in the light of it.
    own_rng = np.random.default_rng(rng.integers(2**63))
    is_sieved, mean_class = not basis.n_whole, to_float32(weights.coarse_mean)
    n_signs = max(weights.n_features + -weights.n_features % CHUNK, _MIN_SIEVED * is_sieved)
    outputs, gain, coder = _turned(basis, n_signs, own_rng)
    coded, residuals = [], []
    for at in track(blocks(weights.n_classes, n_signs, 2**19), "Coding"):
        some, turned = coder.coded(weights[at], weights.bias[at], mean_class, n_signs)
        coded.append(some)
        residuals += [Residuals.of(turned, some.scale)] if with_residual else []
    signs = Signs.joined(coded)
    floors = signs.floors(_FLOOR_QUANTILE)
    table = signs.table(floors)
    table = table.interleaved(
        order := in_buckets(signs, basis, rng) if is_sieved else by_offset(table)
    )

    # A lane's additions and a few more, in the class's score and in the mean class's.
    rounding = (weights.n_features / LANES + 16) * np.finfo(np.float32).eps
    sign_step, step = (0.5 / floors[:2] / RHO).tolist()
    encoder = SignEncoder(
        int16_projector(outputs, coder.mean_row, gain, n_signs, floors),
        n_signs,
        to_float32(own_rng.uniform(-0.4999, 0.4999, table.width)),
        sign_step,
        step,
        to_float32(gain * rounding / floors[2] / TAU),
    )
    margin = proved_margin(delta * (1 - _SIEVE_SHARE * is_sieved) / (1 + with_residual), n_signs)
    screen = Screen(
        mean_class, order, Scan(encoder, table, Margin(margin)), coder=replace(coder, floors=floors)
    )
    if with_residual:
        joined = Residuals(*map(np.concatenate, zip(*residuals, strict=True)))
        screen = replace(screen, residual=joined.stage(signs, floors, order, margin))
    if not is_sieved:
        return screen
    cosines = None if X is None else needed_cosines(weights, basis, signs, X)
    return replace(
        screen, sieve=sieve_for(table, signs.norms[order], cosines, delta * _SIEVE_SHARE)
    )


def _turned(
    basis: Basis, n_dimensions: int, rng: np.random.Generator
) -> tuple[Array, Array, SignCoder]:
    """Return the rows' projection, the size of each feature's weights in it, and the classes'."""
    n_whole, variances = basis.n_whole, basis.variances
    to_rows, to_classes = basis.to_rows[:, n_whole:], basis.to_classes[:, n_whole:]
    whole_rows, to_whole, gain = to_rows[:, :0], to_classes[:, :0], 1.0
    if n_whole:  # which are mixed, so that one step suits them all
        mix, step = _rotation(n_whole, n_whole, rng), variances[:n_whole].mean() ** 0.5
        whole_rows = basis.to_rows[:, :n_whole] @ mix * (step / _CODE_DEVIATION)
        to_whole = basis.to_classes[:, :n_whole] @ mix / (step / _CODE_DEVIATION)
        rest = max(variances[n_whole:].sum(), _LEFT_SHARE * variances.sum())
        gain = np.sqrt(_LEFT_SHARE * rest * 12 / N_WHOLE)
    to_rows = np.hstack([whole_rows / gain, to_rows])
    sizes = to_float32(np.linalg.norm(to_rows, axis=1).clip(1e-30, 1e30))
    rotation = _rotation(len(variances), n_dimensions, rng)
    to_turned = np.vstack([to_classes @ rotation[n_whole:], rotation[:n_whole] * gain])
    parts = basis.mean_row, to_whole, to_turned, 1 / sizes, np.zeros(4)
    return np.hstack([to_rows @ rotation, whole_rows]), sizes, SignCoder(*map(to_float32, parts))


def _rotation(n_rows: int, size: int, rng: np.random.Generator) -> Array:
    """Some rows of a uniformly random rotation or reflection, which takes R's diagonal's signs."""
    Q, R = np.linalg.qr(rng.standard_normal((size, n_rows)))
    return (Q * np.sign(R.diagonal())).T
