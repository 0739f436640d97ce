from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manyclass.screens.clusters import grouped_clusters


@given(st.integers(1, 1500), st.sampled_from([16, 64, 2000]), st.sampled_from([1, 3, 5000]))
def test_every_point_is_in_one_cluster_and_only_one_is_short(n_points, group_size, n_distinct):
    rng = np.random.default_rng(n_points)
    points = rng.standard_normal((n_distinct, 5), np.float32)[rng.integers(0, n_distinct, n_points)]
    groups = grouped_clusters(points, 8, group_size, rng)
    clusters = list(chain(*groups))
    np.testing.assert_array_equal(np.sort(np.concatenate(clusters)), np.arange(n_points))
    for parts, size in ((clusters, 8), (list(map(np.concatenate, groups)), group_size)):
        expected = np.bincount(np.arange(n_points) // size)
        assert sorted(map(len, parts), reverse=True) == expected.tolist()


@pytest.mark.parametrize("group_size", [256, 4096])
def test_families_that_a_bisection_cuts_come_together_again(group_size):
    rng = np.random.default_rng(0)
    family = rng.permutation(4096) // 8
    points = rng.normal(size=(512, 48))[family] + 0.3 * rng.normal(size=(4096, 48))
    clusters = chain(*grouped_clusters(points.astype(np.float32), 32, group_size, rng))
    pieces_a_family = sum(len(set(family[cluster])) for cluster in clusters) / 512
    assert pieces_a_family < 1.5
