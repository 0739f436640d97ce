"""Screens of one head, which share what is dear to build."""

from functools import cached_property

import numpy as np

from ..index.screen.full_width import FourBitFullWidth, FullWidth
from ..index.screen.screen import Screen
from ..index.weights.base import Weights
from ..runtime.blocks import blocks
from ..runtime.moments import Moments
from ..runtime.rows import Array, Rows, is_sparse, to_float32
from .any_row import MAX_FEATURES, MIN_FEATURES, AnyRow
from .basis import Basis
from .factorise import Factors, StreamedDecoder, factorise
from .int8_projection import with_int8_projection
from .low_rank import low_rank
from .routing import MIN_CLASSES, Buckets

_REFINED_DEVIATIONS = 6
_POINT_RANKS = (128, 256)  # that classes are clustered by: the more, the fewer the classes
_POINT_VALUES = 2**26


class Builder:
    """Builds from these weights, and from the rows X if there are any."""

    def __init__(
        self, weights: Weights, X: Rows, rng: np.random.Generator, n_jobs: int | None = None
    ) -> None:
        self.weights, self.X, self.rng, self.n_jobs = weights.in_float32, X, rng, n_jobs
        self.has_dense_rows = X is not None and not is_sparse(X)
        # With fewer classes than this, the rotation would outweigh the head.
        fits = MIN_FEATURES <= weights.n_features <= min(MAX_FEATURES, weights.n_classes / 2)
        self.has_signs = fits and weights.by_class is None and (X is None or not is_sparse(X))

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.weights, self.X)

    @cached_property
    def any_row(self) -> AnyRow:
        return AnyRow(self.weights, self.basis, self.rng)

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

    def buckets(self, factors: Factors | None) -> Buckets | None:
        """By the factors, or else by the basis. None where there are too few classes to route."""
        if (n_classes := self.weights.n_classes) < MIN_CLASSES:
            return None
        rank = int(np.clip(_POINT_VALUES // n_classes, *_POINT_RANKS))
        if factors:
            decoder, size = factors.leading(rank)
        else:
            basis = to_float32(self.basis.to_classes[:, :rank])
            decoder = StreamedDecoder(self.weights, to_float32(self.weights.coarse_mean), basis)
            size = np.ones(basis.shape[1], np.float32)
        points = np.empty((n_classes, len(size) + 1), np.float32)
        for classes in blocks(n_classes, len(size), 2**19):
            points[classes, :-1] = decoder[classes] / np.sqrt(size)
        return Buckets(self.weights, points, self.X, self.rng)

    def exact_in_four_bits(self) -> Screen:
        return self.refined(FourBitFullWidth(self.weights, self.moments).screen())

    def proved(self, chance: float) -> Screen:
        """The screen for any row, which loses a given class with this chance."""
        return self.any_row.screen(self.any_row.n_dimensions, chance)

    def in_signs(self, n_signs: int, chance: float, buckets: Buckets | None) -> Screen:
        """Return a quicker one that is not proved, routed if there are buckets."""
        screen = self.any_row.screen(n_signs, chance, buckets.order if buckets else None)
        screen = with_int8_projection(screen, self.moments)
        return buckets.route_signs(screen, self.basis) if buckets else screen

    def projected(
        self,
        factors: Factors,
        rank: int,
        buckets: Buckets | None = None,
        int8_projection: bool = False,
        is_sketched: bool = False,
    ) -> Screen:
        """Return a screen at low rank, routed if there are buckets."""
        order, sketcher = buckets.order if buckets else None, self.rng if is_sketched else None
        screen = low_rank(self.weights, factors, rank, order, sketcher)
        if int8_projection:
            screen = with_int8_projection(screen, self.moments)
        return buckets.route(screen) if buckets else screen

    def refined(self, screen: Screen) -> Screen:
        if screen.is_proved or not screen.scan.rule.bounds_every_class:
            return self.full_width.refining(screen)
        # A rigorous bound is √d deviations of a sum of d independent rounding errors.
        margin = min(1, _REFINED_DEVIATIONS / self.weights.n_features**0.5)
        return self.full_width.refining(screen, margin)

    def toward(self, classes: Array) -> Array:
        """Return the way in which a row moves to favour each of these classes."""
        centred = to_float32(self.weights[classes] - self.weights.coarse_mean)
        if self.has_signs:
            return self.basis.toward(centred)
        return centred * to_float32(self.moments.deviation() / self.weights.moments.deviation())
