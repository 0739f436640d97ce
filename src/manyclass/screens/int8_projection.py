"""Pseudo-classifiers in int8, for dense rows."""

import numpy as np

from ..index.screen.encoders import Balancer, Projector, TableProjector
from ..index.screen.rounding import ERROR_WEIGHT, empty_table, round_into, weights_at
from ..index.screen.screen import Screen
from ..runtime.moments import Moments
from ..runtime.rows import LANES, to_float32

_SAMPLE_CLASSES = 256


def with_int8_projection(screen: Screen, rows: Moments) -> Screen:
    projector, classes = screen.scan.encoder, screen.scan.table
    assert isinstance(projector, Projector)
    weights, (n_features, width) = projector.weights.T, projector.weights.shape
    size = np.sqrt(np.mean(np.square(weights, dtype=float), axis=0))
    # A feature that no pseudo-classifier reads must not use up the row's range.
    gain = to_float32(np.sqrt(size / rows.deviation()).clip(1e-30, 1e30))
    table = empty_table(width, n_features + -n_features % LANES)
    round_into(table, slice(None), weights / gain)
    table.offset[:], table.spread[:] = projector.bias + weights @ rows.mean, 0

    # Both sides' errors spread over all features, and reach a class by its weights on them.
    sample = np.arange(0, len(screen.order), -(-len(screen.order) // _SAMPLE_CLASSES))
    reach = np.linalg.norm(weights_at(classes, sample) @ (weights / gain).astype(float), axis=1)
    share = np.median(reach / np.maximum(classes.spread[sample], 1e-30))
    encoder = TableProjector(
        projector.rank,
        Balancer(to_float32(rows.mean), gain, ERROR_WEIGHT),
        table.interleaved(np.arange(width), table.width),
        projector.spread_weights,
        float(share / ERROR_WEIGHT / np.sqrt(n_features)),
    )
    return screen.with_scan(encoder=encoder)
