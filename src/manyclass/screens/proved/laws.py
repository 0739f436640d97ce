"""How far a class may fall short of its score, by the laws that a uniform rotation gives."""

from functools import cache

import numpy as np
from scipy.special import betainc, betaincinv, gammaln, ndtr, ndtri, owens_t, stdtr

from ...index.screen.sieve import COSINE_STEPS
from ...runtime.rows import Array, frozen

RHO = 0.45  # a larger one widens the margin, and a smaller one the rows' spreads
TAU = 0.3
_TILTS = np.array(
    [1.5, 2.5]
)  # in deviations of a sample's cosine: any is valid, and these are tight
_SCORES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
_COSINES = np.arange(COSINE_STEPS) / COSINE_STEPS


@cache
def proved_margin(delta: float, n_dimensions: int) -> float:
    """Return the margin at which a class's bound from all signs is under its score with chance δ.

    The error is the rotation's (index/screen/signs.py), plus that of rounding the row at random,
    plus all other rounding. In units of the row's spread times the class's, Cauchy–Schwarz bounds
    those by √(Z² + ρ² Y² + τ²). Z has the rotation's law, and by Hoeffding P(Y > y) ≤ exp(−y² / 2).
    """
    n, shares = n_dimensions - 1, (np.arange(4000) + 0.5) / 4000
    # Y² / 2 is at most exponential. Its tail matters most, so that is sampled at a lower rate.
    halves = -np.log(shares) / (1 - RHO**2)
    weights = shares ** (RHO**2 / (1 - RHO**2)) / (1 - RHO**2)
    low, high = TAU, 20.0
    while high - low > 1e-3:
        left = ((middle := (low + high) / 2) ** 2 - TAU**2 - 2 * RHO**2 * halves) / n
        tails = np.where(left > 0, betainc((n - 1) / 2, 0.5, 1 - left.clip(0, 1)) / 2, 1)
        low, high = (middle, high) if np.mean(weights * tails) > delta else (low, middle)
    return float(np.ceil(high * 100) / 100)


@cache
def sign_limits(delta: float, n_largest: int, n_dimensions: int) -> Array:
    """For each step of the cosine, return a count that is exceeded with a chance of at most δ: of
    the row's `n_largest` coordinates, those in which a class at that cosine has the other sign.

    Let the row be a and the class s a + b, for independent normal vectors. Given the next largest
    |a|, the count is binomial. Given their own cosine, the pair is uniformly turned, and the count
    only grows as that cosine falls. So for any slope s,
        P(count > k at cosine ρ) ≤ P(count > k) / P(the pair's cosine ≤ ρ).
    """
    cotangents = _COSINES / np.sqrt(1 - _COSINES**2)
    slopes = cotangents + _TILTS[:, None] * np.sqrt((1 + cotangents**2) / n_dimensions)
    weights, counts = _WEIGHTS / _WEIGHTS.sum(), np.arange(n_largest + 1)

    differs = _chance_to_differ(slopes[..., None], n_largest, n_dimensions, ndtr(_SCORES))[
        ..., None
    ]
    logs = gammaln(n_largest + 1) - gammaln(counts + 1) - gammaln(n_largest - counts + 1)
    logs = logs + counts * np.log(differs) + (n_largest - counts) * np.log1p(-differs)
    at_least = (weights @ np.exp(logs))[..., ::-1].cumsum(axis=-1)[..., ::-1]

    # The pair's cotangent is (s |a| + z) / |b's other part|. Those two norms are a common length
    # times the roots of a beta variable and of its complement, and z over that length is Student's.
    shares = betaincinv(n_dimensions / 2, (n_dimensions - 1) / 2, ndtr(_SCORES))
    room = cotangents[:, None] * np.sqrt(1 - shares) - slopes[..., None] * np.sqrt(shares)
    is_lower = stdtr(freedom := 2 * n_dimensions - 1, np.sqrt(freedom) * room) @ weights

    limits = (at_least[..., 1:] > delta * is_lower[..., None]).sum(axis=-1).min(axis=0)
    return frozen(np.minimum.accumulate(limits))


def usual_counts(n_largest: int, n_dimensions: int) -> Array:
    """Return about the mean of that count, for each step of the cosine."""
    cotangents = _COSINES / np.sqrt(1 - _COSINES**2)
    return n_largest * _chance_to_differ(cotangents, n_largest, n_dimensions, np.array(0.5))


def _chance_to_differ(slopes: Array, n_largest: int, n_dimensions: int, quantiles: Array) -> Array:
    """In one of a's largest coordinates, where the next largest |a| is at these quantiles."""
    beyond = betaincinv(n_largest + 1, n_dimensions - n_largest, quantiles) / 2
    return (0.5 - owens_t(-ndtri(beyond), slopes) / beyond).clip(1e-12)
