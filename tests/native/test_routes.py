"""Routing in two levels, on a head whose last buckets are short."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from problems import clustered, scores64
from sklearn.preprocessing import normalize

import manyclass as mc
from manyclass.heads.compressed import certified, index_of, request_of
from manyclass.index.index import Index
from manyclass.index.screen.stages import Margin
from manyclass.index.weights.validation import weights_for
from manyclass.screens.builder import Builder, LowRank
from manyclass.screens.routing import bucket_sizes
from manyclass.tuning.candidates import scores as candidates
from native import twin

HEAD, ROWS = clustered(20_100, 64, 5000)
X = ROWS[4000:]


two_levels = mock.patch("manyclass.screens.routing._MIN_TWO_LEVEL_CLASSES", 0)


@pytest.fixture(scope="module")
def fast():
    all_routes = mock.patch.object(candidates, "_variants", lambda _context, screen, _: [screen])
    with two_levels, all_routes:
        return mc.compress(HEAD, ROWS[:4000], rank=48)


def test_a_coarse_route_that_does_not_pay_is_left_out():
    """Families that have nothing in common share the larger buckets, so none can be ruled out."""
    rng = np.random.default_rng(0)
    families = normalize(rng.standard_normal((640, 96), np.float32)).repeat(32, axis=0)
    members = families + 0.02 * rng.standard_normal(families.shape, np.float32)
    rows = members[rng.integers(len(members), size=3000)] + 0.15 * rng.normal(size=(3000, 96))
    with two_levels:
        search = index_of(mc.compress(mc.LinearHead(members), rows, proved=False))
    assert [route.bucket_size for route in search.screen.routes] == [32]


@pytest.mark.parametrize("sizes", [(32,), (512, 32)])
def test_a_clear_match_spares_a_row_most_other_buckets(sizes):
    rng = np.random.default_rng(0)
    members = normalize(rng.standard_normal((32_768, 96), np.float32))
    copies = members[:1500] + 0.03 * rng.standard_normal((1500, 96), np.float32)
    builder = Builder(weights_for(members, np.zeros(len(members), np.float32)), copies[300:], rng)
    with mock.patch("manyclass.screens.routing.bucket_sizes", return_value=sizes):
        buckets = builder.buckets(factors := builder.factors(96))
    screen = builder.projected(factors, LowRank(96), buckets).keeping(Margin(9.0)).routed_at(14.0)
    unordered = tuple(replace(route, order_margin=None) for route in screen.routes)
    ordered, as_they_lie = (
        Index(builder.weights, s) for s in (screen, replace(screen, routes=unordered))
    )
    assert ordered.work(copies[:300], 1).visits < 0.7 * as_they_lie.work(copies[:300], 1).visits
    np.testing.assert_array_equal(ordered.winners(copies[:300]), np.arange(300))


def test_the_promise_holds_and_most_of_the_second_route_is_skipped(fast, tmp_path):
    search = index_of(fast)
    assert [route.bucket_size for route in search.screen.routes] == [512, 32]
    assert np.mean(fast.predict(X) == HEAD.predict(X)) >= 0.99
    narrow = replace(search, screen=search.screen.routed_at(0.0))
    assert narrow.work(X, 1).scanned < HEAD.n_classes / 32
    mc.save(fast, tmp_path / "model")
    np.testing.assert_equal(mc.load(tmp_path / "model").top_k(X, 12), fast.top_k(X, 12))


@pytest.mark.parametrize("margin", [0.0, 2.0, 1e3])
def test_a_winner_that_every_level_admits_is_found(fast, margin):
    screen = index_of(fast).screen.routed_at(margin).keeping(Margin(1e3))
    search, scores = replace(index_of(fast), screen=screen), scores64(HEAD, X[:300])
    winners, rivals = twin.best(scores, 2).T
    rounded, spreads = search.encode(X[:300])
    floors = scores[np.arange(300), rivals] - X[:300] @ screen.mean_class
    places, admitted = np.argsort(screen.order)[winners], np.ones(300, bool)
    for route in screen.routes:
        bounds = twin.scan(route.table, rounded, spreads, margin)
        admitted &= bounds[np.arange(300), places // route.bucket_size] > floors + 1e-3
    found = search.winners(X[:300])
    assert admitted.sum() > 20 and np.array_equal(found[admitted], winners[admitted])
    np.testing.assert_equal([search.winners(row)[0] for row in X[:300, None]], found)


def test_routes_in_the_wrong_order_are_refused(fast):
    screen = index_of(fast).screen
    swapped = replace(screen, routes=screen.routes[::-1])
    with pytest.raises(ValueError, match="whole lanes"):
        replace(index_of(fast), screen=swapped).checked()


@pytest.mark.parametrize("n_classes", [2**17, 10**6, 10**8])
def test_bucket_sizes_nest(n_classes):
    coarse, fine = bucket_sizes(n_classes)
    assert coarse % (16 * fine) == 0 == fine % 16 and coarse < n_classes / 64


def test_in_an_older_file_a_row_unlike_the_tuning_rows_skips_no_bucket(fast, tmp_path):
    most = float(index_of(fast).encode(X)[1].max())
    older = index_of(fast).with_screen(index_of(fast).screen.with_scan(max_spread=most))
    mc.save(certified(HEAD, older, request_of(fast), fast.report), tmp_path / "model")
    search = index_of(mc.load(tmp_path / "model"))
    narrow = replace(search, screen=search.screen.routed_at(0.0))
    assert narrow.work(5 * X[:50], 1).scanned > HEAD.n_classes
    np.testing.assert_array_equal(narrow.winners(5 * X[:50]), HEAD.predict(5 * X[:50]))
