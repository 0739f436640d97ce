"""Indexes of any design, built without the tuner."""

from dataclasses import replace
from unittest import mock

import numpy as np

from manyclass.heads.certificate import Certificate
from manyclass.heads.compressed import weights_of
from manyclass.heads.promise import Request
from manyclass.index.index import Index
from manyclass.screens.builder import Builder, LowRank
from manyclass.tuning.context import TuningContext
from manyclass.tuning.measure.figures import measured
from manyclass.tuning.policy import POLICY


def policy(**constants):
    """Change the tuner's policy for a while."""
    return mock.patch.dict(vars(POLICY), constants)


def builder_of(head, X):
    return Builder(weights_of(head), X, np.random.default_rng(0))


def projected(head, X, rank, rule=None, *, route_margin=None, refined=False, **design):
    """`design` is for `LowRank`."""
    factors = (builder := builder_of(head, X)).factors(rank)
    buckets = None if route_margin is None else builder.buckets(factors)
    screen = builder.projected(factors, LowRank(rank, **design), buckets).routed_at(route_margin)
    screen = screen.keeping(rule) if rule else screen
    return Index(weights_of(head), builder.refined(screen) if refined else screen)


def in_signs(head, X, delta=5e-4, seed=0):
    """The screen for any row. With rows, or with few features, it has a sieve."""
    builder = Builder(weights_of(head), X, np.random.default_rng(seed))
    return Index(weights_of(head), builder.proved(delta))


def exact(head, X, bits=8):
    builder = builder_of(head, X)
    screen = builder.full_width.screen() if bits == 8 else builder.exact_in_four_bits()
    return Index(weights_of(head), screen)


def with_scan(index, **parts):
    return replace(index, screen=index.screen.with_scan(**parts))


def compressed(head, index, X):
    context = TuningContext(weights_of(head), builder_of(head, X), Request())
    return measured(head, index, context, Certificate(), None)
