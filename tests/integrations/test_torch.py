import copy
import pickle

import pytest
import torch
from problems import decaying
from torch import nn

import manyclass as mc
from manyclass.integrations.torch import FastLinear
from manyclass.tuning.rows.sample import Sample

HEAD, ROWS = decaying(3000, 128, 5000)
CALIBRATION, X = torch.from_numpy(ROWS[:4000]), torch.from_numpy(ROWS[4000:])


def linear(dtype=torch.float32):
    layer = nn.Linear(128, 3000)
    layer.load_state_dict({"weight": torch.tensor(HEAD.weights), "bias": torch.tensor(HEAD.bias)})
    return layer.to(dtype).eval()


@pytest.fixture
def pair():
    plain = linear()
    return plain, FastLinear.calibrate(plain, CALIBRATION, rank=32, shortlist=20)


@torch.no_grad()
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_logits_are_finite_and_their_best_is_the_layers(dtype):
    plain = linear(dtype)
    fast = FastLinear.calibrate(plain, CALIBRATION.view(40, 100, 128), proved=False)
    assert fast.report.plan.mode == "screen"
    logits = fast(rows := X.to(dtype).view(10, 100, 128))
    assert (logits.shape, logits.dtype) == ((10, 100, 3000), dtype) and logits.isfinite().all()
    exact = copy.deepcopy(plain).double()(rows.double()).to(dtype)  # with the layer's own ties
    assert (logits.argmax(-1) == exact.argmax(-1)).float().mean() >= 0.99
    assert fast(rows[0, 0]).shape == (3000,) and fast(rows[:0]).shape == (0, 100, 3000)


def test_it_is_exact_in_training_and_for_gradients(pair):
    plain, fast = pair
    assert fast.weight is plain.weight and fast.state_dict().keys() == plain.state_dict().keys()
    assert torch.equal(fast(X), plain(X)) and fast(X).requires_grad
    with torch.no_grad():
        assert not torch.equal(fast(X), plain(X))
        assert fast(X[:2] * torch.nan).isnan().all()
        assert torch.equal(fast.train()(X), plain(X))


@torch.no_grad()
def test_changed_weights_are_noticed(pair):
    plain, fast = pair
    assert torch.equal(copy.deepcopy(fast)(X), fast(X))
    plain.weight.mul_(-1)
    with pytest.warns(UserWarning, match="weights have changed"):
        assert torch.equal(fast(X), plain(X))
    with pytest.raises(ValueError, match="other weights"):
        FastLinear(plain, fast.compressed)


@torch.no_grad()
def test_topk_is_the_top_of_the_logits_and_exact_past_the_promise():
    plain = linear()
    fast, rows = FastLinear.calibrate(plain, CALIBRATION, agreement_at=3), X.view(10, 100, 128)
    torch.testing.assert_close(fast.topk(rows, 3), tuple(fast(rows).topk(3)), rtol=0, atol=0)
    torch.testing.assert_close(fast.topk(rows, 4), tuple(plain(rows).topk(4)), rtol=0, atol=0)
    with torch.enable_grad():
        assert fast.topk(rows[0, 0])[0].requires_grad


@torch.no_grad()
def test_a_layer_on_a_device_that_it_has_no_plan_for_says_so(pair):
    _, fast = pair
    fast.add_module("device_screen", nn.Module())  # as release 0.1.0 pickled a GPU's plan
    moved = copy.deepcopy(fast).to("meta")
    assert not list(moved.children())
    assert moved.report.plan.mode == "plain" and "calibrate it there" in moved.report.note


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@torch.no_grad()
def test_graphs_stay_fast_and_are_exact_without_their_layer(pair, tmp_path):
    plain, fast = pair
    compiled = torch.compile(fast, backend="aot_eager", fullgraph=True)
    for rows in (X[:7], X[7:40]):
        assert torch.equal(compiled(rows), fast(rows)) and not torch.equal(fast(rows), plain(rows))
    traced = torch.jit.trace(fast, X[:8])
    assert torch.equal(traced(X[8:30]), fast(X[8:30]))
    torch.jit.save(traced, tmp_path / "trace")
    assert torch.equal(torch.jit.load(tmp_path / "trace")(X[:9]), plain(X[:9]))
    with torch.enable_grad():
        assert torch.equal(compiled(X[:7]), plain(X[:7])) and compiled(X[:7]).requires_grad


@torch.no_grad()
@pytest.mark.skipif(torch.__version__ < "2.7", reason="An export is noticed from PyTorch 2.7 on.")
@pytest.mark.parametrize("strict", [False, True])
def test_an_export_has_a_certified_screen_in_stock_operators(strict):
    head, rows = decaying(16_000, 256, 3000)
    plain, rows = nn.Linear(256, 16_000).eval(), torch.from_numpy(rows)
    plain.load_state_dict({"weight": torch.tensor(head.weights), "bias": torch.tensor(head.bias)})
    fast, X = FastLinear.calibrate(plain, rows[:2000], rank=16, shortlist=8), rows[2000:]
    fast = copy.deepcopy(fast) if strict else fast
    shapes = [{0: torch.export.Dim("rows")}]
    program = torch.export.export(fast, (X[:8],), dynamic_shapes=shapes, strict=strict)
    assert "manyclass" not in program.graph_module.code
    (values, found), exact = (logits := program.module()(X)).max(1, keepdim=True), plain(X)
    assert (found[:, 0] == exact.argmax(1)).float().mean() >= 0.99
    assert torch.allclose(values, exact.gather(1, found), atol=1e-4)
    assert logits.isfinite().all() and not torch.allclose(logits, exact, atol=0.01)

    fast.weight.data[5, 9] += 1
    with pytest.warns(UserWarning, match="weights have changed"):
        program = torch.export.export(fast, (X[:8],), strict=strict)
    assert torch.equal(program.module()(X[:8]), nn.functional.linear(X[:8], fast.weight, fast.bias))


def fused_step(layer, loss):
    optimizer = torch.optim.SGD(layer.parameters(), lr=1.0, fused=True)
    with torch.enable_grad():
        loss(layer).backward()
    optimizer.step()


def one_weight_in_training(layer):
    layer.train().weight.data[7, 100] = 50
    layer.eval()


CHANGES = {
    "a fused step": lambda layer: fused_step(layer, lambda _: layer.weight.square().sum()),
    "a fused step of one weight": lambda layer: fused_step(
        layer, lambda _: layer(torch.eye(128)[100])[7]
    ),
    "one weight in training": one_weight_in_training,
    "one class": lambda layer: layer.weight.data[2999].mul_(9),
    "one feature": lambda layer: layer.weight.data[:, 5].zero_(),
    "one bias": lambda layer: layer.bias.detach().numpy().put(11, 99),
    "another bias": lambda layer: setattr(layer, "bias", nn.Parameter(-layer.bias)),
    "another calibration": lambda layer: setattr(
        layer, "compressed", mc.compress(mc.LinearHead(-HEAD.weights), agreement=1.0)
    ),
    "fewer classes": lambda layer: [setattr(p, "data", p.data[:99]) for p in layer.parameters()],
}


@torch.no_grad()
@pytest.mark.parametrize("change", CHANGES)
def test_writes_that_pytorch_does_not_count_are_noticed_at_once(pair, change):
    _, fast = pair
    fast(X)
    CHANGES[change](fast)
    exact = nn.functional.linear(X, fast.weight, fast.bias)
    with pytest.warns(UserWarning, match="weights have changed"):
        assert torch.equal(fast.topk(X)[0], exact.topk(1).values)
    assert torch.equal(fast(X), exact) and torch.equal(copy.deepcopy(fast)(X), exact)


@torch.no_grad()
@pytest.mark.parametrize("changed", [0, 1500, 2999])
def test_single_rows_take_turns_over_all_classes(pair, changed):
    plain, fast = pair
    fast(X[0])
    plain.weight.data[changed] += 1
    with pytest.warns(UserWarning, match="weights have changed"):
        for row in X[:24]:
            fast(row)


@torch.no_grad()
def test_all_weights_are_compared_once_and_restored_ones_are_fast_again(pair, monkeypatch):
    plain, fast = pair
    before, compared = fast(X), []
    plain.weight.data.neg_()
    with pytest.warns(UserWarning, match="weights have changed"):
        fast(X)
    plain.weight.data.neg_()
    compare = fast.train().eval()._has_same_weights
    monkeypatch.setattr(fast, "_has_same_weights", lambda: compared.append(1) or compare())
    assert all(torch.equal(fast(X), before) for _ in range(3)) and len(compared) == 1


def holds_a_row(layer):
    stored = pickle.dumps(layer)
    return any(row.tobytes() in stored for row in ROWS[:4000:40])


def test_no_row_is_kept(pair):
    _, fast = pair
    assert not holds_a_row(fast)
    fast._export_rows = Sample(ROWS[:4000])  # as older pickles have
    del fast._export_plan
    assert holds_a_row(fast)
    opened = pickle.loads(pickle.dumps(fast))
    assert not holds_a_row(opened) and opened._export_plan


def test_int8_is_refused_by_name_and_labels_take_the_inputs_shape():
    with pytest.raises(ValueError, match="precision='int8'"):
        FastLinear.calibrate(linear(), None, precision="int8")
    with pytest.raises(ValueError, match="precision='int8'"):
        FastLinear(linear(), mc.compress(HEAD, ROWS[:4000], agreement=0.8, precision="int8"))
    inputs = CALIBRATION.view(40, 100, 128)
    y = linear()(inputs).argmax(-1)
    assert FastLinear.calibrate(linear(), inputs, y=y, max_accuracy_loss=0.05).report.plan.rank
