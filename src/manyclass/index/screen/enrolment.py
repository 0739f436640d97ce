"""Carry a screen through an edit of its classes, with no refit.

A class that goes leaves its entry vacant. One that comes is coded from its own weights, under a
bound that holds whatever it looks like: in signs if the scan has them, and otherwise in int8.
"""

from dataclasses import replace

import numpy as np

from ...runtime.rows import LANES, Array, to_float32
from ..profile import RowProfile
from ..weights.base import Weights
from .added_classes import AddedClasses
from .encoders import Balancer
from .full_width import balancer_for, fill_rigorously
from .rounding import empty_table, round_into
from .screen import Screen
from .table import Table


def renumbered(screen: Screen, source: Array, n_sources: int) -> Screen:
    """Class c was number `source[c]`. New ones were numbered after the old, and get no entry."""
    moved = np.full(n_sources + 1, -1, np.int32)  # so that −1 stays −1
    moved[source] = np.arange(len(source), dtype=np.int32)
    order = moved.take(screen.order)
    return replace(
        screen.with_scan(table=screen.scan.table.vacated(order < 0)),
        order=order,
        refinements=tuple(refine.renumbered(source, n_sources) for refine in screen.refinements),
        added_classes=screen.added_classes and screen.added_classes.renumbered(moved),
    )


def enrolled(screen: Screen, weights: Weights, profile: RowProfile | None, new: Array) -> Screen:
    """Give these classes entries, where the screen can. Any others are verified for every row."""
    new, before = new[weights.bias[new] > -np.inf], screen.added_classes
    if not (len(new) and screen.scan.rule.bounds_every_class):
        return screen
    if screen.coder:
        entries, encoder = screen.entries_for(to_float32(weights[new]), weights.bias[new]), None
    elif encoder := _balancer(screen, weights, profile):
        if before and not before.encoder:  # an earlier release coded them by regression
            new, before = np.append(before.order[before.order >= 0], new), None
        entries = _in_int8(encoder, screen.mean_class, to_float32(weights[new]), weights.bias[new])
    else:
        return screen
    joined = before.joined_by(entries, new) if before else AddedClasses.of(entries, new, encoder)
    return replace(screen, added_classes=joined)


def _balancer(screen: Screen, weights: Weights, profile: RowProfile | None) -> Balancer | None:
    for part in (screen.added_classes, screen.scan, *screen.refinements):
        if part and isinstance(part.encoder, Balancer) and part.table.bits == 8:
            return part.encoder
    return balancer_for(weights, profile.moments) if profile and not profile.is_sparse else None


def _in_int8(balancer: Balancer, mean_class: Array, weights: Array, bias: Array) -> Table:
    entries = empty_table(len(weights), weights.shape[1] + -weights.shape[1] % LANES)
    fill_rigorously(balancer, mean_class, round_into, entries, slice(None), weights, bias)
    return entries
