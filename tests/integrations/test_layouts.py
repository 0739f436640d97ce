"""Wherever a layer's weights lie, a call copies none of them and gives the same answer."""

import mmap
import pickle
import tracemalloc

import language_models as lm
import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from torch import nn

import manyclass as mc
from manyclass.heads.compressed import index_of
from manyclass.integrations.torch import FastLinear
from manyclass.integrations.transformers import accelerate, save_head, stats
from manyclass.tuning.measure.timing import baseline

SIZES = {"vocab_size": 12_000, "hidden_size": 256}  # far more than Python itself allocates
DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
pytestmark = pytest.mark.filterwarnings("ignore:The given buffer is not writable")


def mapped(data, offset, folder):
    """Read-only for the system too, so that a write would end the process."""
    (path := folder / str(len(data))).write_bytes(bytes(offset) + data)
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[offset:]


def lay_out(layer, layout, folder):
    for parameter in layer.parameters():
        values = parameter.data
        if layout == "transposed":
            parameter.data = values.t().contiguous().t()
        elif layout == "spaced":
            parameter.data = torch.stack([values, values], -1)[..., 0]
        else:
            data = mapped(values.view(torch.uint8).numpy().tobytes(), int(layout == "odd"), folder)
            parameter.data = torch.frombuffer(data, dtype=values.dtype).view_as(values)


def most_allocated(call):
    """Bytes, by NumPy at once or by one of PyTorch's operators, in a call after the first."""
    call()
    with torch.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        try:
            call()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    return max([peak, *(event.self_cpu_memory_usage for event in profile.events())])


@pytest.fixture(scope="module", params=DTYPES, ids=str)
def calibrated(request, tmp_path_factory):
    model, path = lm.causal(**SIZES).to(request.param), tmp_path_factory.mktemp("saved") / "head"
    accelerate(model, lm.tokenizer, lm.TEXTS, rank=32, shortlist=100)
    save_head(model, path)
    return model, path


def written(model):
    return model.generate(lm.prompts(1, seed=1), max_new_tokens=3, repetition_penalty=1.2).tolist()


@pytest.mark.parametrize("layout", ["odd", "mapped", "transposed", "spaced"])
def test_decoding_copies_the_head_at_most_once(calibrated, layout, tmp_path):
    usual, path = calibrated
    head = (model := lm.causal(**SIZES).to(usual.dtype)).lm_head
    lay_out(head, layout, tmp_path)
    address, report = head.weight.data_ptr(), accelerate(model, head=path)
    assert written(model) == written(usual)
    index = index_of(head.compressed)
    written(model.eval())  # which compares every weight
    assert index_of(head.compressed) is index
    assert most_allocated(lambda: written(model)) < head.weight.nbytes / 4
    assert not stats(model).reasons and head.weight.data_ptr() == address
    is_shared = layout == "mapped" and usual.dtype != torch.float64
    assert ("keeps a copy" in (report.note or "")) != is_shared


@torch.no_grad()
def test_a_copied_head_still_notices_a_change(calibrated):
    usual, path = calibrated
    weight = (model := lm.causal(**SIZES).to(usual.dtype)).lm_head.weight
    memory = torch.frombuffer(bytearray(weight.nbytes + 1), dtype=weight.dtype, offset=1)
    weight.data = memory.view_as(weight).copy_(weight)
    accelerate(model, head=path)
    assert written(pickle.loads(pickle.dumps(model))) == written(model)
    memory.neg_()
    with pytest.warns(UserWarning, match="weights have changed"):
        written(model)


@torch.no_grad()
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("layout", ["odd", "mapped", "transposed", "spaced"])
def test_a_call_of_a_layer_copies_no_weights(layout, dtype, tmp_path):
    torch.manual_seed(0)
    plain, X = nn.Linear(256, 4000).to(dtype).eval(), torch.randn(300, 256).to(dtype)
    lay_out(plain, layout, tmp_path)
    fast = FastLinear.calibrate(plain, X, rank=16, shortlist=20)
    assert not torch.equal(fast(X[:1]), plain(X[:1]))
    assert most_allocated(lambda: (fast(X[:1]), fast.topk(X[:1]))) < plain.weight.nbytes / 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, bfloat16])
@pytest.mark.parametrize("n_classes", [250, 4000])  # few keep their float64
def test_a_head_and_its_baseline_never_read_an_odd_address(n_classes, dtype, tmp_path):
    weights = np.random.default_rng(0).normal(size=(n_classes, 256)).astype(dtype)
    odd = np.frombuffer(mapped(weights.tobytes(), 1, tmp_path), dtype).reshape(weights.shape)
    head, row = mc.LinearHead(odd), np.ones((1, 256), np.float32)
    plain = baseline(head, sparse=False)
    assert head.predict(row) == plain(row) == mc.LinearHead(weights).predict(row)
    assert most_allocated(lambda: (plain(row), head.predict(row))) < weights.nbytes / 4
    assert head.weights.flags.aligned
