"""Ranking screens of one head, at any rank."""

import numpy as np

from ...index.screen.encoders import Projector, RoundedProjector
from ...index.screen.rounding import by_offset, empty_table, round_into
from ...index.screen.screen import Screen
from ...index.screen.stages import Scan, Unverified
from ...index.weights.by_feature import round_by_feature
from ...runtime.rows import LANES, Array, pad, to_float32
from .choice import finished
from .discriminant import Cloud, Discriminant, Rater
from .space import Points, ScoreSpace

_SAMPLE_ROWS = 256
_MAX_FLOAT_VALUES = 2**18  # of a sparse row's projection: more would miss the second-level cache


class Rankings:
    """One solution's screens. `unseen` rows, if there are any, set their scale."""

    def __init__(
        self, space: ScoreSpace, solution: Discriminant, unseen: Points, rng: np.random.Generator
    ) -> None:
        self.space, self.solution, self.unseen, self._rng = space, solution, unseen, rng

    def refitted(self) -> "Rankings":
        """Return those of the same recipe that have learned from the unseen rows too."""
        cloud = Cloud(self.space, self.solution.cloud.points + self.unseen)
        solution = Discriminant(cloud, self.solution.recipe, self.solution.rank)
        return Rankings(self.space, solution, self.unseen[:0], self._rng)

    def screen(self, rank: int) -> Screen:
        rater = finished(self.solution, rank, self._rng)
        n_classes, rank = rater.decoder.shape
        encoder, scale = self._encoder(rater.combinations), self._scale(rater)
        table = empty_table(n_classes, len(encoder.bias))
        round_into(table, slice(None), rater.decoder * scale)
        table.offset[:], table.spread[:] = rater.offset * scale, 0
        order = by_offset(table)
        scan = Scan(encoder, table.interleaved(order, table.width), Unverified(), ranks=True)
        return Screen(to_float32(self.space.weights.coarse_mean), order, scan)

    def _encoder(self, combinations: Array) -> Projector | RoundedProjector:
        rank, weights = combinations.shape[1], self.space.on_features(combinations)
        bias = pad(to_float32(-self.space.mean_row @ weights), LANES)
        if self.space.has_sparse_rows and weights.size > _MAX_FLOAT_VALUES:
            return RoundedProjector(rank, *round_by_feature(weights.T), bias)
        return Projector(rank, pad(weights, LANES), bias, np.zeros_like(bias))

    def _scale(self, rater: Rater) -> float:
        """Makes the usual gap at the top the head's, so that a softmax is about as sure."""
        sample = (self.unseen if len(self.unseen) else self.solution.cloud.points)[:_SAMPLE_ROWS]
        gaps = np.diff(np.partition(rater.logits(sample.Z), -2)[:, -2:])
        found, wanted = np.median(gaps), np.median(sample.scores[:, 0] - sample.scores[:, 1])
        return float(wanted / found) if found > 0 and wanted > 0 else 1.0
