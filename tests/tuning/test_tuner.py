"""What the tuner must choose, and on which rows. A wrong choice still gives right answers."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from problems import brute_top_k, clustered, decaying, scores64
from scipy.stats import beta

import manyclass as mc
from manyclass.heads.compressed import index_of
from manyclass.heads.promise import Promise
from manyclass.tuning.rows.split import Split


def agreement(fast, X):
    return np.mean(fast.predict(X) == brute_top_k(fast.head, X, 1)[:, 0])


def lower_bound(n_same, n_rows):
    return beta.ppf(0.05, n_same, n_rows - n_same + 1)


def deaf_directions(head):
    return np.linalg.svd(head.weights - head.weights.mean(axis=0))[2][48:]


def parts_of(X):
    """The split that `compress` makes with its default seed."""
    return Split.to_tune(len(X), Promise(0.99), None, np.random.default_rng(0))


def test_classes_in_families_are_routed_and_most_are_never_scanned():
    head, X = clustered(4096, 128, 7000)
    fast, test = mc.compress(head, X[:5000], proved=False), X[5000:]
    assert fast.report.plan.route_margin is not None
    assert index_of(fast).work(test, 1).scanned < head.n_classes / 3
    # The first buckets cannot fill so long an answer, so only later ones can raise the floor.
    routed = replace(index_of(fast), long_lists=())
    assert routed.work(test[:50], 200).scanned < 0.95 * head.n_classes
    assert agreement(fast, test) >= 0.99


@pytest.mark.parametrize("fixed", [{"agreement": 0.98}, {"shortlist": 40}])
def test_many_candidates_are_refined_so_that_few_are_verified(fixed):
    head, X = clustered(1000, 128, 3000)
    fast = mc.compress(head, X, rank=16, **fixed)
    work = index_of(fast).work(X, 1)
    assert fast.report.plan.refine
    assert work.verified < work.refined / 4


def test_one_row_at_a_time_is_given_fewer_bits_than_a_batch():
    head, X = decaying(16_000, 200, 4000, decay=0.985)
    alone, together = (mc.compress(head, X[:3000], batch_size=size) for size in (1, 1000))
    assert alone.report.plan.bits < together.report.plan.bits
    assert "in signs" in str(alone.report)
    assert agreement(alone, X[3000:]) >= 0.99


def test_certification_rows_measure_a_plan_but_do_not_shape_it():
    head, X = decaying(900, 96, 6000)
    X, spare, split = X[:4000], X[4000:], parts_of(X[:4000])

    def compressed_with_other(rows):
        changed = X.copy()
        changed[rows] = spare[: len(rows)]
        return mc.compress(head, changed, rank=24)

    fast = mc.compress(head, X, rank=24)
    other = compressed_with_other(split.certify)
    assert other.report.plan == fast.report.plan
    np.testing.assert_array_equal(other.estimate_scores(X), fast.estimate_scores(X))
    spare = spare + 3 * spare @ (ignored := deaf_directions(head)).T @ ignored
    other = compressed_with_other(split.tune)
    assert other.report.plan != fast.report.plan
    np.testing.assert_array_equal(other.estimate_scores(X), fast.estimate_scores(X))


def test_rows_that_only_certification_sees_can_refuse_every_plan():
    head, X = decaying(900, 96, 4000)
    split = parts_of(X)
    # These rows are loud where the screen is deaf, and quiet where it measures their spread.
    ignored = deaf_directions(head)
    X[split.certify] = X[split.certify] / 10 + 3 * X[split.certify] @ ignored.T @ ignored
    report = mc.compress(head, X, rank=24).report
    assert report.proved
    assert "No screen could certify 99%" in report.note


def test_the_report_is_what_the_certification_rows_showed():
    head, X = decaying(900, 96, 4000)
    fast, rows = mc.compress(head, X, shortlist=3), X[parts_of(X).certify]
    report = fast.report
    assert (report.n_rows, report.agreement) == (len(rows), agreement(fast, rows))
    assert report.agreement < 1
    expected = lower_bound(report.agreement * len(rows), len(rows))
    assert report.agreement_bound == pytest.approx(expected)


def test_a_fitted_margin_is_wider_than_rows_like_the_calibrations_need():
    head, X = decaying(900, 96, 9000)
    fast, test = mc.compress(head, X[:6000], rank=16), X[6000:]
    estimates, bounds = (
        index_of(fast).estimate(test, np.empty((3000, 900), "f4"), margin) for margin in (0, 1)
    )
    exact = scores64(head, test)
    winners = np.arange(3000), exact.argmax(axis=1)
    needs = (np.sort(exact)[:, -2] - estimates[winners]) / (bounds - estimates)[winners]
    assert 1.1 < fast.report.plan.margin / np.quantile(needs, 0.99) < 2


@pytest.mark.parametrize("request_", [{"rank": 16}, {"rank": 16, "shortlist": 30}])
def test_rows_alike_within_groups_bound_agreement_as_the_originals_would(request_):
    head, X = decaying(900, 96, 1500)
    groups = np.arange(1500).repeat(4)
    alike = X[groups] + np.random.default_rng(0).normal(size=(6000, 96)) / 200
    report = mc.compress(head, alike, groups=groups, **request_).report
    n_originals = report.n_rows / 3.5
    assert report.plan.mode == "screen"
    assert report.agreement_bound <= lower_bound(report.agreement * n_originals, n_originals) + 1e-9


def test_classes_with_near_twins_keep_the_promise():
    head, X = clustered(1000, 96, 9000, noise=3)
    noise = np.random.default_rng(0).normal(size=(4000, 96)) * head.weights.std() / 30
    twins = mc.LinearHead(np.tile(head.weights, (4, 1)) + noise, np.tile(head.bias, 4))
    fast = mc.compress(twins, X[:6000], rank=48)
    assert agreement(fast, X[6000:]) >= 0.99
    assert fast.report.plan.route_margin is not None


def test_with_very_many_classes_the_decoder_is_made_a_block_at_a_time():
    head, X = clustered(6000, 48, 5000)
    with mock.patch("manyclass.screens.factorise._MAX_DECODER_VALUES", 0):
        fast = mc.compress(head, X[:3000], proved=False)
    assert fast.report.plan == mc.compress(head, X[:3000], proved=False).report.plan
    assert fast.report.plan.route_margin is not None and agreement(fast, X[3000:]) >= 0.99
