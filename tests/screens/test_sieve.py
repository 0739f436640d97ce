"""The sieve: its law by simulation, and the native search against its twin."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from indexes import compressed, in_signs
from problems import brute_top_k, clustered, scores64
from sklearn.preprocessing import normalize

import manyclass as mc
from manyclass import _native
from manyclass.heads.compressed import index_of
from manyclass.index.screen.sieve import COSINE_STEPS
from manyclass.index.screen.stages import Margin
from manyclass.screens.proved.laws import sign_limits
from manyclass.screens.proved.sieve import SCOUTED_COUNTS, scouting
from native import twin

DELTA = 0.01
HEAD, ROWS = clustered(5003, 100, 900, noise=1.5)
X = ROWS[600:]


@pytest.fixture(scope="module")
def index():
    return in_signs(HEAD, ROWS[:600])


def with_sieve(index, **parts):
    return index.with_screen(replace(index.screen, sieve=replace(index.screen.sieve, **parts)))


@pytest.mark.parametrize("n_dimensions", [256, 768])
def test_a_class_that_ties_the_floor_is_lost_no_more_often_than_stated(n_dimensions):
    """A rotation takes a row and a class to a uniformly random pair at their angle."""
    rng = np.random.default_rng(0)
    rows, others = rng.standard_normal((2, 20_000, n_dimensions), np.float32)
    rows = normalize(rows)
    others = normalize(others - rows * np.vecdot(rows, others)[:, None])
    largest = np.argsort(-abs(rows))[:, : n_dimensions // 2]
    rows, others = (np.take_along_axis(part, largest, axis=1) for part in (rows, others))
    for step in (0, 20, 40, 64, 90, 115):
        cosine = step / COSINE_STEPS
        turned = cosine * rows + np.sqrt(1 - cosine**2) * others
        counts = ((turned > 0) != (rows > 0)).cumsum(axis=1, dtype=np.int16)
        for budget in (
            n for n in (32, 48, 64, 96, 128, 160, 192, 256, 320, 384) if n <= len(largest.T)
        ):
            limit = sign_limits(DELTA, budget, n_dimensions)[step]
            assert np.mean(counts[:, budget - 1] > limit) <= DELTA, (cosine, budget)
            # Nor is the limit far looser than it must be.
            assert limit <= np.quantile(counts[:, budget - 1], 1 - DELTA) + 1 + budget**0.5 / 4


@pytest.mark.parametrize("delta", [1e-2, 5e-5, 1e-12])
def test_a_higher_cosine_never_has_a_looser_limit(delta):
    assert (np.diff(sign_limits(delta, 66, 512)) <= 0).all()


@pytest.mark.parametrize("cosine", [0.3, 0.45, 0.6, 0.8])
def test_over_many_rotations_the_whole_search_loses_a_tie_no_more_often_than_stated(cosine):
    """Each row's own class just reaches its `min_score`, so the floor is as high as it can be."""
    rng = np.random.default_rng(0)
    weights = normalize(rng.standard_normal((1024, 256), np.float32))
    noise = rng.standard_normal(weights.shape, np.float32)
    noise = normalize(noise - weights * np.vecdot(weights, noise)[:, None])
    rows = np.float32(cosine * weights + np.sqrt(1 - cosine**2) * noise)
    head, least = mc.LinearHead(weights), np.full(1024, cosine - 1e-5)
    lost = []
    for seed in range(12):
        index = in_signs(head, noise, DELTA, seed)
        index = index.with_screen(replace(index.screen, sieve=scouting(index.screen.sieve, 0)))
        found = index.near_best(rows, 1, 1, least, 0 * least, None)[0][:, 0]
        lost.append(np.mean(found < 0))
    assert np.mean(lost) <= DELTA


def test_it_keeps_what_the_twin_keeps(kernels, index):
    """With one level, a fixed floor and no other stage, the sieve alone decides."""
    sieve, n_dropped = index.screen.sieve, 0
    exact = scores64(HEAD, X[:40])
    for level in (1, len(sieve.ends) - 1):
        one = {n: getattr(sieve, n)[level : level + 1] for n in ("ends", "covered", "limits")}
        # Tighter limits than the law's drop some classes that do reach the floor.
        one["limits"] = (one["limits"] - int(sieve.ends[level] ** 0.5 * 1.5)).clip(0)
        one["covered"] = one["covered"] + 20
        alone = with_sieve(index, **one, scout_planes=0)
        alone = alone.with_screen(alone.screen.keeping(Margin(1e3)))
        floors = np.sort(exact)[:, -12] - 1e-3
        found = alone.near_best(X[:40], 64, 64, floors, 0 * floors, None)[0]
        same = []
        for x, scores, floor, ours in zip(X, exact, floors, found, strict=False):
            kept = np.zeros(HEAD.n_classes, bool)
            kept[index.screen.order] = twin.sifted(alone.screen, x, floor)[0]
            reaching = np.flatnonzero(scores >= floor)
            same += list(kept[reaching] == np.isin(reaching, ours))
            n_dropped += np.sum(~kept[reaching])
        assert np.mean(same) > 0.93  # the search widens its bins for rounding, and may scan a block
    assert n_dropped > 100


@pytest.mark.parametrize("n_planes", SCOUTED_COUNTS)
@pytest.mark.parametrize("k", [1, 7, 100])
def test_lists_are_found_with_any_scouting_and_hold_no_class_twice(index, n_planes, k):
    index = index.with_screen(replace(index.screen, sieve=scouting(index.screen.sieve, n_planes)))
    found = index.best(X, k)[0]
    assert np.mean(found == brute_top_k(HEAD, X, k)) > 0.995
    assert (np.diff(np.sort(found)) > 0).all()


def test_every_instruction_set_does_the_same_work_in_any_batch(monkeypatch, index):
    expected, work = index.best(X, 3), index.work(X, 3)
    assert work.planes > 0 and work.scanned + work.records < HEAD.n_classes / 2
    for name in _native.supported_kernels():
        monkeypatch.setenv("MANYCLASS_KERNELS", name)
        fresh = replace(index)
        np.testing.assert_equal(fresh.best(X, 3), expected)
        alone = np.mean([fresh.work(row[None], 3) for row in X], axis=0)
        np.testing.assert_allclose(alone, work)


@pytest.mark.parametrize("kind", ["the mean", "one feature", "huge", "tiny"])
def test_a_row_with_nothing_to_pick_is_scanned(index, kind):
    mean = index.screen.coder.mean_row
    row = {"the mean": mean, "one feature": mean + np.eye(100)[3], "huge": X[0] * 1e31}
    row = np.float32(row.get(kind, mean + 1e-7))[None]
    np.testing.assert_array_equal(index.best(row, 3)[0], brute_top_k(HEAD, row, 3))


def test_no_row_reads_much_more_than_a_scan_of_all_signs(index):
    strangers = np.random.default_rng(0).standard_normal(X.shape, np.float32) * np.arange(100)
    work, n_signs = index.work(np.float32(strangers), 50), index.screen.scan.table.n_signs
    n_known_tokens = work.planes * 512 + (work.scanned + work.records) * n_signs
    assert n_known_tokens < 1.6 * HEAD.n_classes * n_signs


def test_edits_keep_the_proof_and_a_saved_sieve_owes_nothing_to_a_removed_class(index, tmp_path):
    gone = np.unique(HEAD.predict(X))[::2]
    new = np.float32(X[:50] / 2)
    fast = compressed(HEAD, index, ROWS[:600]).remove_classes(gone).add_classes(new)
    assert fast.report.proved and index_of(fast).screen.sieve is index.screen.sieve
    assert np.mean(fast.predict(X) == fast.head.predict(X)) >= 0.99
    mc.save(fast, tmp_path / "model")
    for again in (mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(fast))):
        screen = index_of(again).screen
        vacant = np.flatnonzero(screen.order < 0)
        assert len(vacant) == len(gone) and not screen.sieve.norms[vacant].any()
        assert not screen.sieve.table.codes_at(vacant).any()
        np.testing.assert_equal(again.top_k(X, 3), fast.top_k(X, 3))


@pytest.mark.parametrize(
    "parts",
    [
        {"ends": np.int32([32, 32, 64, 96, 128])},
        {"covered": np.int32([34, 50, 66, 99, 999])},
        {"limits": np.full((5, COSINE_STEPS + 1), -1, np.int32)},
        {"norms": np.ones(16, np.float32)},
        {"scout_planes": 48},
        {"least_magnitude": float("nan")},
    ],
    ids=lambda parts: next(iter(parts)),
)
def test_parts_that_do_not_fit_are_refused(index, parts):
    with pytest.raises(ValueError, match=r"sieve|shapes"):
        with_sieve(index, **parts).checked()
