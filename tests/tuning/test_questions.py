"""Long lists and probabilities, from a screen that was certified for the best class."""

from dataclasses import replace
from functools import partial
from unittest import mock

import indexes
import numpy as np
import pytest
from indexes import projected
from problems import brute_top_k, clustered, scores64
from scipy.special import softmax

import manyclass as mc
from manyclass import _native
from manyclass.heads.compressed import index_of
from manyclass.index.links import Link
from manyclass.index.questions import Tail
from manyclass.index.screen.stages import Margin, Shortlist
from native import twin

HEAD, ROWS = clustered(4096, 192, 7000)
X = ROWS[6000:]


@pytest.fixture(scope="module")
def fast():
    return mc.compress(HEAD, ROWS[:6000], proved=False)


@pytest.fixture(scope="module")
def searches():
    build = partial(projected, HEAD, ROWS[:1000], 32, Margin(2.0))
    kinds = {"flat": build(), "routed": build(route_margin=2.0)}
    kinds["refined"] = build(route_margin=2.0, refined=True)
    with mock.patch("manyclass.screens.routing.bucket_sizes", return_value=(512, 32)):
        kinds["two levels"] = build(route_margin=2.0)
    kinds["exact"] = indexes.exact(HEAD, ROWS[:1000], bits=4)
    return {name: replace(index, tail=Tail(5, 0.3, 32)) for name, index in kinds.items()}


@pytest.mark.parametrize("k", [5, 10, 30, 50, 100])
def test_a_long_list_has_nearly_all_its_classes(fast, k):
    found, truth = fast.top_k(X, k)[0], brute_top_k(HEAD, X, k)
    assert np.mean(list(map(np.isin, truth, found))) >= 0.995
    assert np.mean(found[:, 0] == truth[:, 0]) >= 0.997


def test_a_long_list_has_margins_of_its_own(fast):
    search = index_of(fast)
    plain = replace(search, long_lists=())
    assert search.work(X, 4) == plain.work(X, 4)
    assert search.work(X, 50).collected < plain.work(X, 50).collected


def test_a_screens_refinement_verifies_fewer_and_loses_nothing(searches):
    narrow = searches["refined"]
    refine = replace(narrow.screen.refinements[0], margin=1.0)
    rigorous = narrow.with_screen(replace(narrow.screen, refinements=(refine,)))
    assert narrow.work(X, 50).verified < 0.95 * rigorous.work(X, 50).verified
    np.testing.assert_equal(narrow.best(X, 50), rigorous.best(X, 50))


def test_exact_mode_and_a_shortlist_are_refined_rigorously(searches):
    listed = projected(HEAD, ROWS[:1000], 32, Shortlist(20), refined=True)
    assert [s.screen.refinements[0].margin for s in (searches["exact"], listed)] == [1, 1]


@pytest.mark.parametrize("k", [1, 5, 50])
def test_probabilities_come_from_the_search_itself(fast, k):
    assert index_of(fast).tail is not None
    labels, found = fast.top_k(X, k, probabilities=True)
    exact = np.take_along_axis(softmax(scores64(HEAD, X), axis=1), labels, axis=1)
    assert np.abs(found - exact)[:, 0].mean() < 0.007 and (found.sum(axis=1) <= 1 + 1e-6).all()


@pytest.mark.parametrize("kind", ["flat", "routed", "refined", "two levels", "exact"])
@pytest.mark.parametrize("link", ["softmax", "ovr"])
def test_every_class_counts_once(searches, kind, link):
    """At so high a temperature all classes are alike, so the total is their number."""
    _, found = searches[kind].most_probable(X[:60], 2, Link(link, 1e12))
    np.testing.assert_allclose(1 / found, HEAD.n_classes, atol=0.01)


@pytest.mark.parametrize("link", ["softmax", "ovr"])
def test_the_total_is_the_twins(searches, link):
    search, rows, link = searches["flat"], X[:60], Link(link, 1.5)
    best = search.most_probable(rows, 5, link)
    exact, encoded = scores64(HEAD, rows), search.encode(rows)
    bounds, lifted = (twin.bounds(search.screen, rows, *encoded, margin) for margin in (2.0, 0.3))
    floors = np.take_along_axis(exact, best[0][:, -1:], axis=1)
    found = best[0], np.take_along_axis(exact, best[0], axis=1)
    errors = (
        best[1] / twin.probabilities(link, found, np.where(bounds >= floors, exact, lifted)) - 1
    )
    # The search also verifies a few early leaders.
    assert np.abs(errors).max() < 0.1 and np.median(np.abs(errors)) < 0.003


@pytest.mark.parametrize("kind", ["refined", "two levels", "exact"])
def test_probabilities_are_the_same_bits_in_any_batch_on_any_processor(searches, kind, monkeypatch):
    link = Link("softmax", 0.8)
    whole = searches[kind].most_probable(X[:20], 3, link)
    for name in _native.supported_kernels():
        monkeypatch.setenv("MANYCLASS_KERNELS", name)
        fresh = replace(searches[kind])
        alone = [fresh.most_probable(row[None], 3, link) for row in X[:20]]
        np.testing.assert_equal(tuple(map(np.vstack, zip(*alone, strict=True))), whole)
