"""Searches through screens of one head, which share what is dear to build."""

from functools import cached_property

import numpy as np

from ..heads.full_width import FourBitFullWidth, FullWidth
from ..heads.search import Search
from ..heads.stages import Refine, Scan
from ..heads.weights import Float32Weights, Weights
from ..runtime.moments import Moments
from ..runtime.rows import Array, Rows, is_sparse
from .factorise import Factors, factorise
from .int8_projection import with_int8_projection
from .low_bit import LowBit
from .low_rank import LowRank, Projected
from .ranking.tables import RankingTables
from .routing import MIN_CLASSES, Buckets

_REFINED_DEVIATIONS = 6


class Builder:
    def __init__(
        self, weights: Weights, X: Rows, rng: np.random.Generator, n_jobs: int | None = None
    ) -> None:
        """X holds the rows to build from."""
        self.weights, self.X, self.rng, self.n_jobs = weights, X, rng, n_jobs

    @cached_property
    def full_width(self) -> FullWidth:
        return FullWidth(self.weights.in_float32, self._moments)

    @cached_property
    def _moments(self) -> Moments:
        return Moments.of(self.X)

    def of_some(self, classes: Array) -> "Builder":
        weights = self.weights.in_float32
        some = Float32Weights(weights[classes], weights.bias[classes])
        return Builder(some, self.X, self.rng, self.n_jobs)

    def factors(self, rank: int) -> Factors:
        return factorise(self.weights.in_float32, self.X, rank, self.rng)

    def low_rank(self, factors: Factors, rank: int) -> LowRank:
        return LowRank(self.weights.in_float32, factors, rank)

    def low_bit(self, factors: Factors, rank: int, bits: int) -> LowBit:
        return LowBit(self.weights.in_float32, factors, rank, bits, self.rng)

    def buckets(self, factors: Factors) -> Buckets | None:
        """Return None where there are too few classes to route."""
        if self.weights.n_classes < MIN_CLASSES:
            return None
        full_width = None if is_sparse(self.X) else self.full_width
        return Buckets(self.weights.in_float32, factors, self.X, self.rng, full_width, self.n_jobs)

    def flat(self, tables: FullWidth | Projected | RankingTables) -> Search:
        return Search(self.weights, tables.screen())

    def exact_in_four_bits(self) -> Search:
        return self.refined(self.flat(FourBitFullWidth(self.weights.in_float32, self._moments)))

    def routed(self, tables: FullWidth | Projected, buckets: Buckets) -> Search:
        return Search(self.weights, buckets.route(tables.screen(buckets.order)))

    def all_in_integers(self, tables: Projected, buckets: Buckets | None) -> Search:
        """With an int8 projection, and routed if there are buckets."""
        screen = tables.screen(buckets.order if buckets else None)
        screen = with_int8_projection(screen, self._moments)
        return Search(self.weights, buckets.route(screen) if buckets else screen)

    def shortlisted(self, tables: LowRank | RankingTables, shortlist: int) -> Search:
        return Search(self.weights, tables.screen().keeping(Scan, shortlist=shortlist))

    def refined(self, search: Search) -> Search:
        assert search.screen is not None
        screen = self.full_width.refining(search.screen)
        if search.plan.rank and search.has_margin_rule:
            # A rigorous bound is √d deviations of a sum of d independent rounding errors.
            margin = min(1, _REFINED_DEVIATIONS / self.weights.n_features**0.5)
            screen = screen.keeping(Refine, margin=margin)
        return Search(self.weights, screen)
