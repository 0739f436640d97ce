"""Scans of 4, 2 and 1 bits a code, and the projection in int8."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import stored
from indexes import exact, in_signs, projected
from problems import brute_top_k, decaying, scores64

import manyclass as mc
from manyclass import _native
from manyclass.heads.compressed import index_of
from manyclass.index.index import Index
from manyclass.index.screen.rounding import weights_at
from manyclass.index.screen.table import Table
from native import twin

# Classes, features and rows: with a short chunk, one that is more than whole, and several.
SHAPES = [(150, 65, 1), (400, 170, 7), (777, 300, 100)]
KINDS = {
    "int8": lambda head, X: projected(head, X, X.shape[1] - 10, projection="int8"),
    "2 bits": lambda head, X: projected(head, X, X.shape[1] - 10, bits=2, projection="int8"),
    "4 bits": lambda head, X: exact(head, X, bits=4),
    "signs": in_signs,
    "signs, no rows": lambda head, X: in_signs(head, None),
}
STORED = {"stored signs": "releases/4c5e634/no-rows", "stored 2 bits": "format-2/2-bits"}


def built(shape, kind):
    if kind in STORED:
        model = mc.load(stored.FOLDER / f"{STORED[kind]}.safetensors")
        fast = getattr(model, "compressed_", model)
        return fast.head, index_of(fast), np.float32(stored.rows_for(fast))
    head, X = decaying(*shape[:2], 600, decay=0.99)
    return head, KINDS[kind](head, X), X[: shape[2]]


CASES = [(shape, kind) for shape in SHAPES for kind in KINDS] + [(None, kind) for kind in STORED]


@pytest.fixture(scope="module", params=CASES, ids=str)
def case(request):
    return built(*request.param)


def estimates(search, X, margin=0.0):
    out = np.empty((X.shape[0], search.weights.n_classes), np.float32)
    return replace(search).estimate(X, out, margin)  # a copy takes the kernels afresh


def test_rows_are_encoded_as_the_twin_does(kernels, case):
    _, search, X = case
    encoder = search.screen.scan.encoder
    if search.plan.bits == 1:
        expected, steps, expected_spreads = twin.encode_signs(encoder, X)
    else:
        expected, step, expected_spreads = twin.encode(search.screen, X)
        steps = step[:, None]
    for rows in (X, scipy.sparse.csr_array(X))[: 1 + encoder.takes_sparse_rows]:
        rounded, spreads = replace(search).encode(rows)
        assert np.mean(abs(rounded - expected) > 0.01 * steps) < 0.01
        np.testing.assert_allclose(spreads, expected_spreads, rtol=5e-3)


def test_the_scan_matches_the_twin(kernels, case):
    _, search, X = case
    expected = twin.bounds(search.screen, X, *search.encode(X), 2.5)
    np.testing.assert_allclose(estimates(search, X, 2.5), expected, atol=1e-5 * abs(expected).max())
    table = search.screen.scan.table
    unpacked = weights_at(table, np.arange(len(table.scale)))
    np.testing.assert_allclose(unpacked, twin.class_weights(table), rtol=1e-6)
    whole = unpacked[:, table.packed :] if table.bits == 1 else twin.class_codes(table)
    assert not whole.size or twin.half_norms(whole).max() <= 181


def test_every_instruction_set_gives_the_same_bits_in_any_batch(monkeypatch, case):
    _, search, X = case
    expected = estimates(search, X, 1.0)
    for name in _native.supported_kernels():
        monkeypatch.setenv("MANYCLASS_KERNELS", name)
        for n_rows in range(1, 8):
            np.testing.assert_array_equal(estimates(search, X[:n_rows], 1.0), expected[:n_rows])


@pytest.mark.parametrize("kind", ["4 bits", "2 bits", "signs"])
def test_the_largest_codes_do_not_overflow_the_sums(kernels, kind):
    _, search, X = built(SHAPES[1], kind)
    scan, X = search.screen.scan, np.ones_like(X[:2])
    codes, encoder = scan.table.codes.copy(), scan.encoder
    codes[:, : scan.table.packed * scan.table.bits // 32] = 255
    # Every value of the query is made the same.
    if kind == "signs":
        ones = np.ones_like(encoder.projector.codes)
        alike = replace(encoder.projector, codes=ones, scale=np.ones_like(encoder.projector.scale))
        encoder = replace(encoder, projector=alike)
    elif kind == "2 bits":
        offset = np.full_like(encoder.table.offset, 1e6)
        encoder = replace(encoder, table=replace(encoder.table, offset=offset))
    else:
        encoder = replace(encoder, mean=0 * X[0], gain=X[0])
    screen = search.screen.with_scan(table=replace(scan.table, codes=codes), encoder=encoder)
    search = replace(search, screen=screen)
    expected = twin.bounds(screen, X, *search.encode(X), 0)
    np.testing.assert_allclose(estimates(search, X), expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("kind", ["signs", "signs, no rows"])
def test_estimates_are_unbiased_and_spreads_are_their_deviations(kind):
    head, search, X = built((1000, 256, 600), kind)
    scores, found = scores64(head, X), estimates(search, X)
    spreads, centred = estimates(search, X, 1.0) - found, scores - scores.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    assert abs(np.vdot(found - scores, centred) / np.vdot(centred, centred)) < 0.03
    assert 0.75 < np.std((found - scores) / spreads) < 1.05


def test_a_row_too_large_to_round_is_answered_exactly(case):
    head, search, X = case
    rows = X[:3] * np.float32(1e31)
    np.testing.assert_array_equal(search.best(rows, 2)[0], brute_top_k(head, rows, 2))


@pytest.mark.parametrize(
    ("packed", "bits"), [(128, 3), (128, 8), (0, 4), (64, 4), (1024, 2), (-128, 2), (128, 1)]
)
def test_a_packing_that_does_not_fit_is_refused(packed, bits):
    _, search, _ = built(SHAPES[0], "4 bits")
    with pytest.raises(ValueError, match=r"Packed codes|[Ss]igns"):
        table = Table(*search.screen.scan.table.arrays, packed, bits)
        Index(search.weights, search.screen.with_scan(table=table)).checked()
