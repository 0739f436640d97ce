import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from problems import decaying

import manyclass as mc
from manyclass.heads.compressed import weights_of
from manyclass.tuning.rows.repeats import distinct_rows

HEAD, X = decaying(2000, 96, 4000)


@pytest.mark.parametrize(
    "form", [np.asarray, scipy.sparse.csr_array, lambda X: da.from_array(X, (700, -1))]
)
def test_repeated_rows_certify_nothing_more(form):
    report = mc.compress(HEAD, form(np.tile(X[:100], (50, 1))), proved=False).report
    assert report.plan.mode != "screen" and report.n_repeats == 4900
    assert "not 100. Another 4,900 rows repeat" in report.note


def test_the_bound_counts_distinct_rows_and_the_report_says_so():
    report = mc.compress(HEAD, np.tile(X[:2000], (3, 1)), proved=False).report
    assert report.n_rows == 1000 and "Repeated rows  4,000" in repr(report)


def test_rows_that_differ_in_their_last_bits_are_repeats():
    noise = 1 + 3e-7 * np.random.default_rng(0).normal(size=(5000, 96))
    assert len(distinct_rows(np.tile(X[:100], (50, 1)) * noise, weights_of(HEAD))) < 120


@pytest.mark.parametrize("change", [lambda X: X + 1000, lambda X: X * np.r_[1e6, np.ones(95)]])
def test_an_offset_or_a_unit_makes_no_rows_alike(change):
    head = mc.LinearHead(HEAD.weights / change(X).std(axis=0))
    assert len(distinct_rows(change(X), weights_of(head))) == len(X)


def test_added_classes_are_certified_with_their_groups():
    fast, groups = mc.compress(HEAD, X, proved=False), np.arange(4000) // 1000
    report = fast.add_classes(X[:1], calibration=X, groups=groups).report
    assert report.plan.mode != "screen" and "Too few groups" in report.note


def test_rows_that_are_sorted_by_label_are_not_runs_but_scenes_are():
    rng, y = np.random.default_rng(0), np.arange(4000) // 8
    rows = X[y] + rng.normal(size=X.shape).astype(np.float32)
    assert not mc.compress(HEAD, rows, y=y).report.n_groups
    assert mc.compress(HEAD, rows, y=y // 10).report.n_groups
