"""Screens of one head, which share what is dear to build."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..index.screen.full_width import FourBitFullWidth, FullWidth
from ..index.screen.screen import Screen
from ..index.weights.base import Weights
from ..runtime.moments import Moments
from ..runtime.rows import Rows, is_sparse
from .factorise import Factors, factorise
from .int8_projection import with_int8_projection
from .low_bit import low_bit
from .low_rank import low_rank
from .proved.any_row import MAX_FEATURES, MIN_FEATURES, for_any_row
from .proved.basis import Basis
from .routing import MIN_CLASSES, Buckets

_REFINED_DEVIATIONS = 6


@dataclass(frozen=True)
class LowRank:
    """The design of a screen whose margins are to be fitted."""

    rank: int
    bits: int = 8  # of most coordinates of a class
    projection: Literal["float32", "int8"] = "float32"


class Builder:
    """Builds from these weights, and from the rows X if there are any."""

    def __init__(
        self, weights: Weights, X: Rows, rng: np.random.Generator, n_jobs: int | None = None
    ) -> None:
        self.weights, self.X, self.rng, self.n_jobs = weights.in_float32, X, rng, n_jobs
        self.has_dense_rows = X is not None and not is_sparse(X)

    @property
    def obstacle_to_proof(self) -> str:
        """Why no screen can be proved, or nothing if one can."""
        n_classes, n_features = self.weights.shape
        if self.weights.by_class is not None or (self.X is not None and is_sparse(self.X)):
            return "No screen is proved for sparse rows or weights."
        if not MIN_FEATURES <= n_features <= MAX_FEATURES:
            return f"A proved screen takes {MIN_FEATURES} to {MAX_FEATURES:,} features."
        if n_classes < 2 * n_features:  # the rotation would outweigh the head
            return "A proved screen takes twice as many classes as features."
        return ""

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.weights, self.X)

    @cached_property
    def full_width(self) -> FullWidth:
        return FullWidth(self.weights, self.moments)

    @cached_property
    def moments(self) -> Moments:
        """Without rows, each feature is taken to move the scores alike."""
        if self.X is None:
            return Moments(self.basis.mean_row, self.weights.moments.deviation() ** -2)
        return Moments.of(self.X)

    def factors(self, rank: int) -> Factors:
        return factorise(self.weights, self.X, rank, self.rng)

    def buckets(self, factors: Factors) -> Buckets | None:
        """Return None where there are too few classes to route."""
        if self.weights.n_classes < MIN_CLASSES:
            return None
        full_width = self.full_width if self.has_dense_rows else None
        return Buckets(self.weights, factors, self.X, self.rng, full_width, self.n_jobs)

    def exact_in_four_bits(self) -> Screen:
        return self.refined(FourBitFullWidth(self.weights, self.moments).screen())

    def proved(self, delta: float, with_residual: bool = False) -> Screen:
        """The screen for any row, which loses a given class with a chance of at most δ."""
        return for_any_row(self.weights, self.basis, self.X, delta, self.rng, with_residual)

    def projected(
        self, factors: Factors, design: LowRank, buckets: Buckets | None = None
    ) -> Screen:
        """Return a screen of this design, routed if there are buckets."""
        order = buckets.order if buckets else None
        if design.bits == 8:
            screen = low_rank(self.weights, factors, design.rank, order)
        else:
            screen = low_bit(self.weights, factors, design.rank, design.bits, order, self.rng)
        if design.projection == "int8":
            screen = with_int8_projection(screen, self.moments)
        return buckets.route(screen) if buckets else screen

    def refined(self, screen: Screen) -> Screen:
        if screen.is_proved or not screen.scan.rule.bounds_every_class:
            return self.full_width.refining(screen)
        # A rigorous bound is √d deviations of a sum of d independent rounding errors.
        margin = min(1, _REFINED_DEVIATIONS / self.weights.n_features**0.5)
        return self.full_width.refining(screen, margin)
