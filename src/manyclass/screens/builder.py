"""Screens of one head, which share what is dear to build."""

from functools import cached_property

import numpy as np

from ..index.screen.full_width import FourBitFullWidth, FullWidth
from ..index.screen.screen import Screen
from ..index.weights.base import Weights
from ..index.weights.dense import Float32Weights
from ..runtime.moments import Moments
from ..runtime.rows import Array, Rows, is_sparse
from .factorise import Factors, factorise
from .int8_projection import with_int8_projection
from .low_bit import LowBit
from .low_rank import LowRank
from .routing import MIN_CLASSES, Buckets

_REFINED_DEVIATIONS = 6


class Builder:
    """Builds from these weights, and from the rows X if there are any."""

    def __init__(
        self, weights: Weights, X: Rows, rng: np.random.Generator, n_jobs: int | None = None
    ) -> None:
        self.weights, self.X, self.rng, self.n_jobs = weights.in_float32, X, rng, n_jobs
        self.has_dense_rows = X is not None and not is_sparse(X)

    @cached_property
    def full_width(self) -> FullWidth:
        return FullWidth(self.weights, self._moments)

    @cached_property
    def _moments(self) -> Moments:
        return Moments.of(self.X)

    def of_some(self, classes: Array) -> "Builder":
        some = Float32Weights(self.weights[classes], self.weights.bias[classes])
        return Builder(some, self.X, self.rng, self.n_jobs)

    def factors(self, rank: int) -> Factors:
        return factorise(self.weights, self.X, rank, self.rng)

    def buckets(self, factors: Factors) -> Buckets | None:
        """Return None where there are too few classes to route."""
        if self.weights.n_classes < MIN_CLASSES:
            return None
        full_width = self.full_width if self.has_dense_rows else None
        return Buckets(self.weights, factors, self.X, self.rng, full_width, self.n_jobs)

    def exact_in_four_bits(self) -> Screen:
        return self.refined(FourBitFullWidth(self.weights, self._moments).screen())

    def projected(
        self,
        factors: Factors,
        rank: int,
        bits: int = 8,
        buckets: Buckets | None = None,
        int8_projection: bool = False,
    ) -> Screen:
        """Return a screen at low rank, routed if there are buckets."""
        tables = (
            LowRank(self.weights, factors, rank)
            if bits == 8
            else LowBit(self.weights, factors, rank, bits, self.rng)
        )
        screen = tables.screen(buckets.order if buckets else None)
        if int8_projection:
            screen = with_int8_projection(screen, self._moments)
        return buckets.route(screen) if buckets else screen

    def refined(self, screen: Screen) -> Screen:
        if not (screen.scan.encoder.rank and screen.scan.rule.bounds_every_class):
            return self.full_width.refining(screen)
        # A rigorous bound is √d deviations of a sum of d independent rounding errors.
        margin = min(1, _REFINED_DEVIATIONS / self.weights.n_features**0.5)
        return self.full_width.refining(screen, margin)
