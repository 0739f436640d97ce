from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from indexes import projected
from problems import brute_top_k, decaying, scores64

from manyclass import _native
from manyclass.index.index import Index
from manyclass.index.screen.rounding import weights_at
from manyclass.index.screen.table import Table
from native import twin

# Classes, features, rank and rows: with a short chunk, one whole chunk and several.
SHAPES = [(50, 41, 40, 1), (200, 170, 160, 7), (333, 300, 290, 100)]


def built(shape, bits):
    n_classes, n_features, rank, n_rows = shape
    head, X = decaying(n_classes, n_features, 600, decay=0.99)
    return head, projected(head, X, rank, bits=bits, int8_projection=True), X[:n_rows]


@pytest.fixture(scope="module", params=[(s, b) for s in SHAPES for b in (8, 4, 2)], ids=str)
def case(request):
    return built(*request.param)


def estimates(search, X, margin=0.0):
    out = np.empty((X.shape[0], search.weights.n_classes), np.float32)
    return replace(search).estimate(X, out, margin)  # a copy takes the kernels afresh


def test_the_int8_projection_matches_the_twin(kernels, case):
    _, search, X = case
    expected, step, expected_spreads = twin.encode(search.screen, X)
    for rows in (X, scipy.sparse.csr_array(X)):
        rounded, spreads = replace(search).encode(rows)
        assert np.mean(abs(rounded - expected) > 0.01 * step[:, None]) < 0.01
        np.testing.assert_allclose(spreads, expected_spreads, rtol=5e-3)


def test_the_packed_scan_matches_the_twin(kernels, case):
    _, search, X = case
    expected = twin.bounds(search.screen, X, *search.encode(X), 2.5)
    np.testing.assert_allclose(estimates(search, X, 2.5), expected, atol=1e-5 * abs(expected).max())
    table = search.screen.scan.table
    unpacked = weights_at(table, np.arange(len(table.scale)))
    np.testing.assert_allclose(unpacked, twin.class_codes(table) * table.scale[:, None], rtol=1e-6)
    assert twin.half_norms(twin.class_codes(table)).max() <= 181


def test_every_instruction_set_gives_the_same_bits_in_any_batch(monkeypatch, case):
    _, search, X = case
    expected = estimates(search, X, 1.0)
    for name in _native.supported_kernels():
        monkeypatch.setenv("MANYCLASS_KERNELS", name)
        for n_rows in range(1, 8):
            np.testing.assert_array_equal(estimates(search, X[:n_rows], 1.0), expected[:n_rows])


@pytest.mark.parametrize("bits", [4, 2])
def test_the_largest_codes_do_not_overflow_the_sums(kernels, bits):
    _, search, _ = built(SHAPES[1], bits)
    scan = search.screen.scan
    codes = scan.table.codes.copy()
    codes[:, : 128 * bits // 32] = 255
    encoder = replace(
        scan.encoder, table=replace(scan.encoder.table, offset=np.full(160, 1e6, "f4"))
    )
    screen = search.screen.with_scan(table=replace(scan.table, codes=codes), encoder=encoder)
    search, X = replace(search, screen=screen), np.ones((2, 170), np.float32)
    expected = twin.bounds(screen, X, *search.encode(X), 0)
    np.testing.assert_allclose(estimates(search, X), expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize(("bits", "largest_error"), [(4, 0.08), (2, 0.25)])
def test_estimates_are_unbiased_and_spreads_are_their_deviations(bits, largest_error):
    head, search, X = built((1000, 160, 160, 600), bits)
    exact, found = scores64(head, X), estimates(search, X)
    spreads, centred = estimates(search, X, 1.0) - found, exact - exact.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    assert np.std(found - exact) < largest_error * centred.std()
    assert abs(np.vdot(found - exact, centred) / np.vdot(centred, centred)) < 0.005
    assert 0.75 < np.std((found - exact) / spreads) < 1.25


def test_a_row_too_large_to_round_is_answered_exactly(case):
    head, search, X = case
    rows = X[:3] * np.float32(1e31)
    np.testing.assert_array_equal(search.best(rows, 2)[0], brute_top_k(head, rows, 2))


@pytest.mark.parametrize(
    ("packed", "bits"), [(128, 3), (128, 8), (0, 4), (64, 4), (1024, 2), (-128, 2)]
)
def test_a_packing_that_does_not_fit_is_refused(packed, bits):
    _, search, _ = built(SHAPES[0], 4)
    table = Table(*search.screen.scan.table.arrays, packed, bits)
    with pytest.raises(ValueError, match="Packed codes"):
        Index(search.weights, search.screen.with_scan(table=table)).checked()
