"""A head never changes, and keeps what was asked of it."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from problems import blobs, decaying

import manyclass as mc

HEAD, X = decaying(600, 96, 1500)


def sealed(array):
    array = array.view()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("form", [np.asarray, sealed, memoryview, lambda array: array[:, :]])
def test_the_callers_arrays_can_change_afterwards(form, dtype):
    weights, bias, labels = HEAD.weights.astype(dtype), HEAD.bias.copy(), np.arange(600)
    head = mc.LinearHead(form(weights[:500]), bias[:500], labels[:500])
    head = head.add_classes(form(weights[500:]), bias[500:], labels[500:])
    before = head.top_k(X, 2)
    weights[:], bias[:], labels[:] = weights[::-1], 9, 0
    np.testing.assert_equal(head.top_k(X, 2), before)


def test_what_is_read_only_already_is_not_copied(tmp_path):
    np.save(tmp_path / "weights.npy", HEAD.weights)
    mc.save(HEAD, tmp_path / "head")
    mapped = np.load(tmp_path / "weights.npy", mmap_mode="r")
    for weights in (HEAD.weights, mapped, mc.load(tmp_path / "head").weights):
        assert np.shares_memory(mc.LinearHead(weights).weights, weights)


def heads():
    fast = mc.compress(HEAD, X, rank=16, shortlist=9)
    sparse = mc.LinearHead(scipy.sparse.csr_array(HEAD.weights))
    trained = mc.DiscriminantClassifier("lda").fit(*blobs(5, 3, 4)).head_
    made = [HEAD, fast, fast.remove_classes([1]), sparse, trained]
    return made + pickle.loads(pickle.dumps(made))


@pytest.mark.parametrize("head", heads())
def test_nothing_of_a_head_can_be_set_or_written(head):
    for name in ("weights", "bias", "classes", "link", "temperature", "head", "report"):
        with pytest.raises(AttributeError, match="never changes"):
            setattr(head, name, None)
    exact = getattr(head, "head", head)
    weights = exact.weights.data if scipy.sparse.issparse(exact.weights) else exact.weights
    for array in (weights, exact.bias, head.classes):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize(
    "asked",
    [
        {"rank": 40},
        {"shortlist": 50, "agreement": 0.9},
        {"batch_size": 1000, "agreement_at": 2},
        {"screen": "ranking", "agreement": 0.9, "rank": 16},
    ],
)
def test_compressing_again_keeps_the_request(asked, tmp_path):
    fewer = mc.compress(mc.LinearHead(HEAD.weights[:590], HEAD.bias[:590]), X, **asked)
    mc.save(fewer.remove_classes([589]).rename_classes({0: -1}), tmp_path / "model")
    again = mc.load(tmp_path / "model").add_classes(
        HEAD.weights[589:], HEAD.bias[589:], calibration=X
    )
    wanted = mc.compress(HEAD, X, **asked).report
    assert (again.report.plan, again.report.promise) == (wanted.plan, wanted.promise)
