"""Carry a screen through an edit of its classes, with no refit.

A class that goes leaves its entry vacant. One that comes gets an entry in the appendix, which
every row scans: a router could not predict a class that it never saw.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ...runtime.rows import Array, to_float32
from ..profile import RowProfile
from ..weights.base import Weights
from .encoders import Balancer, Projector, TableProjector
from .full_width import fill_rigorously
from .newcomers import Fill, Newcomers
from .rounding import HALF_NORM, ROW_PEAK, empty_table, round_into, weights_at
from .screen import Screen
from .table import Table

_SAMPLE_CLASSES = 256
_SHRINKAGE = 0.1


def edited_screen(
    screen: Screen, weights: Weights, profile: RowProfile | None, source: Array, new: Weights | None
) -> Screen:
    """`weights` are the screen's own, and `source` is as for an `Edit`."""
    n_new = 0 if new is None else new.n_classes
    moved = np.full(weights.n_classes + n_new + 1, -1, np.int32)  # so that −1 stays −1
    moved[source] = np.arange(len(source), dtype=np.int32)
    newcomers = screen.newcomers and screen.newcomers.renumbered(moved)
    if new is not None and (fill := _filler(screen, weights, profile)):
        competing = new.bias > -np.inf
        entries = empty_table(int(np.count_nonzero(competing)), screen.scan.table.width)
        if competing.any():
            fill(entries, slice(None), to_float32(new[competing]), new.bias[competing])
            classes = moved[weights.n_classes : -1][competing]
            newcomers = replace(
                (newcomers or Newcomers.empty(entries.width)).joined_by(entries, classes), fill=fill
            )

    order, n_sources = moved.take(screen.order), weights.n_classes + n_new
    return replace(
        screen.with_scan(table=screen.scan.table.vacated(order < 0)),
        order=order,
        refinements=tuple(refine.renumbered(source, n_sources) for refine in screen.refinements),
        newcomers=newcomers,
    )


def takes_new_classes(screen: Screen, profile: RowProfile | None) -> bool:
    """If not, they are scored exactly on every row."""
    is_full_width = isinstance(screen.scan.encoder, Balancer)
    has_basis = is_full_width or (profile is not None and profile.correlation is not None)
    return has_basis and screen.scan.rule.bounds_every_class


def _filler(screen: Screen, weights: Weights, profile: RowProfile | None) -> Fill | None:
    if screen.newcomers and screen.newcomers.fill:
        return screen.newcomers.fill
    if not takes_new_classes(screen, profile):
        return None
    if isinstance(encoder := screen.scan.encoder, Balancer):
        return partial(fill_rigorously, encoder, screen.mean_class, round_into)
    assert profile is not None
    return _Regression.of(screen, weights, profile).fill


@dataclass(frozen=True, eq=False)
class _Regression:
    """Of a class's score on the pseudo-classifiers' outputs, over the calibration rows."""

    mean_class: Array
    mean_row: Array
    mean_output: Array
    covariance: Array  # of the rows
    pull: Array  # their covariance with the outputs
    loadings: Array  # from a class's weights to its coefficients
    rounding: float = 0.0  # the variance that the screen's codes add, by squared coefficient

    @classmethod
    def of(cls, screen: Screen, weights: Weights, profile: RowProfile) -> Self:
        present = np.flatnonzero(screen.order >= 0)
        entries = present[:: 1 + len(present) // _SAMPLE_CLASSES]
        sample = weights[screen.order[entries]] - screen.mean_class

        moments = profile.moments
        covariance = profile.correlations() * np.outer(
            profile.deviation.astype(float), profile.deviation
        )
        # As in the factorisation, independent features add their share of the scores' variance.
        prior = (sample**2 @ moments.variance).sum()
        share = np.vdot(sample @ covariance, sample) / prior if prior > 0 else 1
        covariance += np.diag(_SHRINKAGE * share * moments.variance)

        projection, bias = _affine(screen.scan.encoder)
        gram = projection.T @ (pull := covariance @ projection)
        row_step = max(gram.trace() / 2 / HALF_NORM**2, 4 * gram.max() / ROW_PEAK**2, 1e-60) ** 0.5
        loadings = np.linalg.solve(gram + row_step**2 / 12 * np.eye(len(gram)), pull.T).T
        outputs = to_float32(moments.mean @ projection + bias)
        covariance, pull, loadings = map(to_float32, (covariance, pull, loadings))
        regression = cls(screen.mean_class, profile.mean, outputs, covariance, pull, loadings)
        if not len(entries):
            return regression

        # The margin was tuned to the old classes' spreads, so a new one is doubted as much.
        coefficients, left_out = regression._solve(sample)
        added = screen.scan.table.spread[entries].astype(float) ** 2 - left_out
        shares = added / np.maximum(np.vecdot(coefficients, coefficients), 1e-30)
        return replace(regression, rounding=max(float(np.median(shares)), 0))

    def fill(self, table: Table, entries: slice, weights: Array, bias: Array) -> None:
        coefficients, left_out = self._solve(centred := weights - self.mean_class)
        norm, _ = round_into(table, entries, coefficients)
        table.spread[entries] = np.sqrt(left_out + self.rounding * norm**2)
        table.offset[entries] = bias + centred @ self.mean_row - coefficients @ self.mean_output

    def _solve(self, centred: Array) -> tuple[Array, Array]:
        """Return the classes' coefficients, and the variance that those leave out."""
        coefficients, variance = (
            centred @ self.loadings,
            np.vecdot(centred @ self.covariance, centred),
        )
        return coefficients, np.maximum(variance - np.vecdot(centred @ self.pull, coefficients), 0)


def _affine(encoder: object) -> tuple[Array, Array]:
    """Return the matrix and the bias that give the pseudo-classifiers' outputs."""
    if isinstance(encoder, Projector):
        return encoder.weights.astype(float), encoder.bias
    assert isinstance(encoder, TableProjector)
    table, balancer = encoder.table, encoder.balancer
    rounded = weights_at(table, np.arange(len(table.scale)))[:, : len(balancer.gain)]
    projection = (rounded * balancer.gain.astype(float)).T
    return projection, table.offset - balancer.mean @ projection
