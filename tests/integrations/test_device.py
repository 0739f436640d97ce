"""The GPU's kernels against their NumPy twin. With no GPU, Triton interprets them."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from problems import decaying
from torch import nn

from manyclass.heads.compressed import weights_of
from manyclass.integrations.device_screen import DeviceScreen
from manyclass.integrations.torch import FastLinear
from manyclass.integrations.watch import Watch
from manyclass.screens.factorise import factorise
from manyclass.screens.fixed import FixedScreen

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu" and "TRITON_INTERPRET" not in os.environ:
    pytest.skip("PyTorch cannot use this machine's GPU.", allow_module_level=True)
pytest.importorskip("triton")
on_a_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="There is no GPU.")

HEAD, ROWS = decaying(17_001, 200, 1300)
WEIGHTS = weights_of(HEAD)
FACTORS = factorise(WEIGHTS, ROWS[:1000], 200, np.random.default_rng(0))
N_ROWS = (3,) if DEVICE == "cpu" else (1, 3, 17, 70, 300)


@pytest.fixture(autouse=True)
def _few_programs_to_interpret(monkeypatch):
    from manyclass.integrations.device_launcher import tilings_for

    def widened(*sizes):
        projecting, scanning, verifying = tilings_for(*sizes)
        return projecting, scanning._replace(outputs=2048), verifying

    if DEVICE == "cpu":
        monkeypatch.setattr("manyclass.integrations.device_launcher.tilings_for", widened)


def screen_of(rank, shortlist):
    return FixedScreen.of(WEIGHTS, FACTORS, ROWS[:1000], rank, shortlist)


def on_device(n_rows, dtype=torch.float32):
    arrays = ROWS[1000 : 1000 + n_rows], HEAD.weights, HEAD.bias
    return [torch.tensor(array).to(DEVICE, dtype) for array in arrays]


@pytest.mark.parametrize("n_rows", N_ROWS)
@pytest.mark.parametrize(("rank", "shortlist", "k"), [(5, 16, 16), (192, 64, 5)])
def test_the_kernels_find_what_their_twin_does(rank, shortlist, k, n_rows):
    screen, (X, weight, bias) = screen_of(rank, shortlist), on_device(n_rows)
    values, indices = DeviceScreen(screen, k).topk(X, weight, bias, k)
    exact = (X.double() @ weight.double().T + bias).gather(1, indices)
    assert torch.allclose(values.double(), exact, atol=1e-4) and (values.diff() <= 0).all()
    # A code may round the other way in half precision, and then swap the last of a pool.
    twins = screen.best(WEIGHTS, X.cpu().numpy(), k)[0]
    assert np.mean(list(map(np.isin, twins, indices.cpu().numpy()))) >= 0.97


@pytest.mark.filterwarnings("ignore:overflow")  # the interpreter also casts what is masked
@pytest.mark.parametrize("n_rows", N_ROWS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_logits_are_the_estimates_but_stay_below_the_best(dtype, n_rows):
    screen, (X, weight, bias) = screen_of(64, 16), on_device(n_rows, dtype)
    screen.offset[:17_000:400] += 3 * (X @ weight.T).std().item() + np.arange(43)  # far too high
    fast, rows = DeviceScreen(screen, 2), X.float().cpu().numpy()
    (values, indices), logits = fast.topk(X, weight, bias, 2), fast.logits(X, weight, bias)
    assert torch.equal(logits.gather(1, indices), values)
    assert ((logits > values[:, 1:]).sum(1) <= 1).all()
    assert ((logits >= values[:, 1:]).sum(1) == 2).float().mean() >= 0.9  # but for exact ties
    estimates = screen.estimates(rows)[:, :17_001] + (rows @ screen.mean_class)[:, None]
    assert (estimates > values[:, 1:].cpu().numpy()).sum(axis=1).max() > 16
    capped = np.minimum(estimates, values[:, 1:].cpu().numpy())
    is_far = np.abs(logits.cpu().numpy() - capped) > 0.02 * estimates.std()
    assert is_far.sum(axis=1).max() <= 16


@pytest.mark.parametrize("n_rows", N_ROWS)
@pytest.mark.parametrize("changed", ["weight", "bias"])
def test_the_kernels_score_exactly_once_one_class_has_changed(changed, n_rows):
    fast, (X, weight, bias) = DeviceScreen(screen_of(5, 16), 1), on_device(n_rows)
    watch = Watch(weight, bias)
    *_, host_alarm = watch.for_kernels
    assert not torch.allclose(fast.logits(X, weight, bias, watch), X @ weight.T + bias, atol=0.01)
    assert not host_alarm
    {"weight": weight, "bias": bias}[changed][17_000] += 1
    assert torch.allclose(fast.logits(X, weight, bias, watch), X @ weight.T + bias, atol=1e-3)
    assert host_alarm


@pytest.mark.skipif(torch.__version__ < "2.10", reason="The kernels are compiled from 2.10 on.")
def test_every_launch_fits_the_least_shared_memory_of_any_gpu(tmp_path):
    """In a process of its own, where Triton compiles and does not interpret."""
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("shared_memory.py")]
    sizes = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout.split()
    assert 0 < max(map(int, sizes)) <= 99 * 1024


@on_a_gpu
def test_rows_of_any_layout_and_value_are_safe():
    fast, (X, weight, bias) = DeviceScreen(screen_of(64, 32), 1), on_device(40, torch.bfloat16)
    logits = fast.logits(X, weight, bias)
    shifted = torch.cat([X.new_zeros(1), X.flatten()])[1:].view_as(X)
    for same in (X.T.contiguous().T, shifted, X.view(4, 10, -1)):
        assert torch.equal(fast.logits(same, weight, bias).view_as(logits), logits)
    assert torch.equal(fast.logits(X[:1], weight, bias), logits[:1])
    assert torch.equal(fast.logits(X, weight, None), fast.logits(X, weight, bias * 0))
    X[0, 0], X[1, 0], X[2] = torch.nan, torch.inf, 1e30
    wild = fast.logits(X, weight, bias)
    assert wild[0].isnan().all() and torch.equal(wild[3:], logits[3:])
    assert fast.topk(X, weight, bias, 1)[1].max() < 17_001


@on_a_gpu
@torch.no_grad()
def test_a_layer_keeps_its_promise_in_a_graph_and_after_pickling():
    head, rows = decaying(40_000, 512, 10_000)
    plain = nn.Linear(512, 40_000).eval()
    plain.load_state_dict({"weight": torch.tensor(head.weights), "bias": torch.tensor(head.bias)})
    plain, rows = plain.cuda(), torch.from_numpy(rows).cuda()
    fast, X = FastLinear.calibrate(plain, rows[:6000], n_jobs=-1), rows[6000:]
    assert fast.report.plan.shortlist and fast.report.agreement_bound >= 0.99
    logits, exact = fast(X), plain(X)
    assert (logits - exact).abs().max() > 0.01
    assert (logits.argmax(1) == exact.argmax(1)).float().mean() >= 0.99
    assert torch.equal(fast.topk(X)[1][:, 0], logits.argmax(1))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        replayed = fast(X)
    graph.replay()
    assert torch.equal(replayed, logits)
    assert torch.equal(pickle.loads(pickle.dumps(fast))(X), logits)
    plain.weight.data.neg_()
    graph.replay()
    assert torch.allclose(replayed, plain(X), atol=1e-3)
    with pytest.warns(UserWarning, match="weights have changed"):
        assert torch.equal(fast(X), plain(X))
    plain.weight.data.neg_()
    assert torch.equal(fast.eval()(X), logits)
    graph.replay()
    assert torch.equal(replayed, logits)
    assert fast.cpu().report is fast.compressed.report
