import numpy as np
import pytest
from scipy.stats import binomtest

from manyclass.decomposition import certify


@pytest.mark.parametrize(("n_same", "n_rows"), [(299, 299), (995, 1000), (3, 10), (0, 5)])
def test_the_bound_is_clopper_and_pearsons(n_same, n_rows):
    expected = binomtest(n_same, n_rows, alternative="greater").proportion_ci(0.95).low
    assert certify.lower_bound(n_same, n_rows) == pytest.approx(expected)


def test_99_percent_takes_299_rows():
    assert certify.rows_to_certify(0.99) == 299


def test_the_bound_covers_the_truth_when_misses_come_in_groups():
    rng, groups, n_wrong = np.random.default_rng(0), np.arange(60).repeat(50), 0
    for _ in range(200):
        gaps = rng.normal(size=60)[groups] * 0.6 + rng.normal(size=3000) * 0.8
        n_wrong += certify.agreement_bound(gaps > -1.6449, groups, gaps) > 0.95
    assert n_wrong <= 20


@pytest.mark.parametrize("groups", [None, np.arange(3000) // 30])
def test_no_row_or_group_serves_two_purposes(groups):
    split = certify.Split.to_tune(3000, 0.99, groups, np.random.default_rng(0))
    owner = np.arange(3000) if groups is None else groups
    parts = [set(owner[rows]) for rows in (split.fit, split.tune, split.certify)]
    assert all(parts)
    assert sum(map(len, parts)) == len(set.union(*parts))
