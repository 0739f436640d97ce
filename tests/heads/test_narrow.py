import pickle

import numpy as np
import pytest
import scipy.sparse
from ml_dtypes import bfloat16
from problems import decaying
from safetensors.numpy import save_file

import manyclass as mc
from manyclass.heads.compressed import weights_of
from manyclass.screens.int8_weights import in_int8

HEAD, X = decaying(700, 75, 3000)
halves = pytest.mark.parametrize("dtype", [np.float16, bfloat16])


@halves
def test_every_finite_half_is_widened_as_numpy_does(kernels, dtype):
    bits = np.arange(2**16, dtype=np.uint16)
    largest = np.array(np.inf, dtype).view(np.uint16)
    values = bits[bits & 0x7FFF < largest].view(dtype).reshape(2, -1)
    head = mc.LinearHead(values)
    assert head.weights.tobytes() == values.astype(np.float32).tobytes()
    assert weights_of(head)[:].tobytes() == head.weights.tobytes()


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.int8])
def test_narrow_weights_answer_as_their_float32_values(kernels, dtype):
    stored = in_int8(weights_of(HEAD), X) if dtype is np.int8 else HEAD.weights.astype(dtype)
    narrow = mc.LinearHead(stored, HEAD.bias)
    wide, own = mc.LinearHead(narrow.weights.copy(), narrow.bias), weights_of(narrow)
    for index in (slice(None), np.array([[3, 1], [9, 9]]), np.s_[:, 5:9]):
        np.testing.assert_array_equal(own[index], wide.weights[index])
    pairs = [(narrow, wide)]
    pairs.append([mc.compress(head, X[:400], rank=75, shortlist=30) for head in pairs[0]])
    for ours, theirs in pairs:
        for rows in (X[:1], X[:40], scipy.sparse.csr_array(X[:9] * (X[:9] > 1))):
            np.testing.assert_equal(ours.top_k(rows, 3), theirs.top_k(rows, 3))
            np.testing.assert_allclose(ours.predict_proba(rows), wide.predict_proba(rows), 1e-4)


@halves
def test_half_precision_stays_half_everywhere(dtype, tmp_path):
    save_file({"fc.weight": HEAD.weights.astype(dtype)}, tmp_path / "checkpoint.safetensors")
    head = mc.load_head(tmp_path / "checkpoint.safetensors")
    fast = mc.compress(head, X).add_classes(HEAD.weights[:2].astype(dtype))
    assert fast.report.head_bytes == 700 * 75 * 2 + 2 * 75 * 4
    mc.save(head, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 0.56 * HEAD.weights.nbytes
    for again in (mc.load(tmp_path / "model"), pickle.loads(pickle.dumps(head))):
        assert weights_of(again).nbytes == HEAD.weights.nbytes / 2
        np.testing.assert_equal(again.top_k(X, 2), head.top_k(X, 2))
    # A float32 class is not rounded to fit in.
    np.testing.assert_equal(fast.add_classes(HEAD.weights[:1]).head.weights[-1], HEAD.weights[0])
    with pytest.raises(ValueError, match="read-only"):
        head.weights[0] = 1


@halves
@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, -np.nan])
@pytest.mark.parametrize("others", [-1, 1])
def test_halves_that_are_not_finite_are_refused(dtype, value, others):
    with pytest.raises(ValueError, match="NaN"):
        mc.LinearHead(np.array([[others, value], [others, others]], dtype))
