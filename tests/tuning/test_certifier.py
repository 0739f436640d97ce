import numpy as np
import pytest
from scipy.stats import binomtest

from manyclass.heads.promise import Promise
from manyclass.tuning.certifier import Certifier, mean_bound, rows_to_certify
from manyclass.tuning.rows.split import Split


def misses(n_missed, n_rows):
    return np.arange(n_rows) < n_missed


@pytest.mark.parametrize(("n_missed", "n_rows"), [(0, 299), (5, 1000), (7, 10), (5, 5)])
def test_the_bound_on_misses_is_clopper_and_pearsons(n_missed, n_rows):
    expected = binomtest(n_missed, n_rows, alternative="less").proportion_ci(0.95).high
    assert mean_bound(misses(n_missed, n_rows), n_rows) == pytest.approx(expected)


def test_99_percent_takes_299_rows():
    assert rows_to_certify(0.99) == 299


LOSSES = {
    "gains and losses": (lambda rng: rng.choice([-1, 0, 1], 400, p=[0.03, 0.93, 0.04]), 0.01),
    "a rare large loss": (
        lambda rng: rng.choice([0, 0.01, 1], 400, p=[0.5, 0.495, 0.005]),
        0.00995,
    ),
    "a continuous loss": (lambda rng: rng.beta(1, 9, 150), 0.1),
}


@pytest.mark.parametrize("name", LOSSES)
def test_any_loss_is_covered_and_not_by_far(name):
    (draw, mean), rng = LOSSES[name], np.random.default_rng(0)
    samples = [draw(rng) for _ in range(100)]
    bounds = np.array([mean_bound(losses, len(losses)) for losses in samples])
    assert np.mean(bounds < mean) <= 0.08
    assert np.median(bounds) < mean + 0.035


def test_a_loss_above_one_is_refused():
    with pytest.raises(ValueError, match="at most 1"):
        mean_bound(np.array([0, 1.5]), 2)


def test_the_bound_covers_the_truth_when_misses_come_in_groups():
    rng, groups, n_wrong = np.random.default_rng(0), np.arange(60).repeat(50), 0
    for _ in range(200):
        gaps = rng.normal(size=60)[groups] * 0.6 + rng.normal(size=3000) * 0.8
        n_wrong += Certifier(gaps, groups).bound(gaps < -1.6449) < 0.05
    assert n_wrong <= 20


def test_close_calls_show_that_rows_are_alike_where_nothing_was_missed():
    groups = np.arange(100).repeat(30)
    certifier = Certifier(np.random.default_rng(0).random(100)[groups], groups)
    assert certifier.bound(misses(0, 3000)) == pytest.approx(1 - 0.05 ** (1 / 100))


def test_certification_stops_at_the_first_failure_even_if_a_later_one_would_pass():
    certifier = Certifier(np.zeros(1000))
    passed = certifier.certify([0, 2, 30, 1], lambda n_missed: misses(n_missed, 1000), 0.01)
    assert passed == [0, 2]


@pytest.mark.parametrize("groups", [None, np.arange(3000) // 30])
def test_no_row_or_group_serves_two_purposes(groups):
    split = Split.to_tune(3000, Promise(0.99), groups, np.random.default_rng(0))
    owner = np.arange(3000) if groups is None else groups
    parts = [set(owner[rows]) for rows in (split.fit, split.tune, split.certify)]
    assert all(parts)
    assert sum(map(len, parts)) == len(set.union(*parts))
