"""`FastLinear` on a GPU against cuBLAS, in half precision.

`plan` certifies a plan on xlmr's real rows, and needs no GPU. `speed` times plans' shapes on random
weights, and needs no data.
"""

import time
from functools import partial

import numpy as np
import torch

import manyclass as mc
from manyclass.export.plan import fixed_plan
from manyclass.heads.compressed import index_of, weights_of
from manyclass.heads.promise import Request
from manyclass.heads.report import Report
from manyclass.index.plan import Plan
from manyclass.integrations.device_screen import DeviceScreen, share_of_plain
from manyclass.integrations.torch import FastLinear
from manyclass.screens.factorise import factorise
from manyclass.screens.fixed import FixedScreen
from manyclass.tuning.candidates.fixed import Runtime, Shape
from manyclass.tuning.rows.sample import Sample

from .clock import print_header, print_row

# Classes, features and the plan. cuBLAS is faster where the classes are a multiple of 64.
HEADS = {
    "gpt2": (50_257, 768, Shape(rank=512, shortlist=256)),
    "xlmr": (250_002, 768, Shape(rank=512, shortlist=256)),
    "xlmr, padded": (250_048, 768, Shape(rank=512, shortlist=256)),
    "large": (128_256, 4096, Shape(rank=2048, shortlist=256)),
}
N_ROWS, CALLS = (1, 8, 64, 256), 20
NO_PLAN = Report(Plan("plain"), 0, 0)  # for the CPU, which takes no part


class AlwaysUsed(DeviceScreen):
    """To time the kernels where they lose, too."""

    def pays(self, X, weight):
        return super().pays(X, weight) or True


def run(store, names):
    with torch.no_grad():
        for name in names or ("speed",):
            {"plan": plan, "speed": speed}[name](store)


def plan(store):
    xlmr = store.workload("xlmr")
    weights, exact = weights_of(xlmr.head), mc.compress(xlmr.head, xlmr.test[:99], agreement=1.0)

    def find(screen, X, k):
        return screen.best(weights, X, k)[0]

    like = torch.empty(weights.shape, dtype=torch.half, device="meta")
    runtime = Runtime(find, partial(share_of_plain, weight=like))
    screen, report = fixed_plan(exact, Sample(xlmr.calibration), 1, runtime)
    same = find(screen, xlmr.test, 1)[:, 0] == exact.predict(xlmr.test, -1)
    print(report, f"On the test rows: {same.mean():.2%}", sep="\n")


def speed(store):
    """Each cell is the screen's µs, then cuBLAS's. The last column is what the layer would use."""
    if not torch.cuda.is_available():
        raise SystemExit("There is no GPU.")
    torch.manual_seed(0)
    filler = torch.ones(
        2**26, device="cuda"
    )  # reading it empties the cache, as a model's layers do
    rate = filler.nbytes / in_a_graph(filler.sum) / 1e6
    print(f"{torch.cuda.get_device_name()} reads {rate:.2f} TB/s.")
    ways = ("All logits, in a graph", "eager", "The best, in a graph", "eager")
    print_header("Head", "Rows", *ways, "Same best class", "Uses")
    for name, (n_classes, n_features, shape) in HEADS.items():
        plain, fast, rows = random_layers(n_classes, n_features, shape)
        questions = (fast, plain), (fast.topk, lambda X, plain=plain: plain(X).max(-1))
        for n_rows in N_ROWS:
            parts, cells = rows[: 8 * n_rows].split(n_rows), []
            for pair in questions:
                calls = [partial(side, parts[0]) for side in pair]
                cells.append(cell(*(with_a_cold_cache(call, filler.sum) for call in calls)))
                cells.append(cell(*map(eager, calls)))
            same = torch.cat([fast(X).argmax(1) == plain(X).argmax(1) for X in parts])
            pays = DeviceScreen.pays(fast._device_screen, parts[0], plain.weight)
            uses = "the screen" if pays else "cuBLAS"
            print_row(name, n_rows, *cells, f"{same.float().mean():.1%}", uses)


def cell(ours, theirs):
    return f"{ours:.0f} / {theirs:.0f}, **{theirs / ours:.1f}×**"


def random_layers(n_classes, n_features, shape):
    """Return a plain layer whose scores have a falling spectrum, a fast one, and some rows."""
    plain = torch.nn.Linear(n_features, n_classes, device="cuda").eval()
    spectrum = 0.08 ** (torch.arange(n_features, device="cuda") / shape.rank)
    plain.weight.normal_().mul_(spectrum)
    head, rows = mc.load_head(plain.half()), torch.randn(2048 + 3 * n_features, n_features)
    X, weights = rows[2048:].numpy(), weights_of(head).in_float32
    factors = factorise(weights, X, shape.rank, np.random.default_rng(0))
    fast = FastLinear(plain, mc.CompressedHead(head, index_of(head), Request(), NO_PLAN))
    fast._device_screen = AlwaysUsed(FixedScreen.of(weights, factors, X, *shape), 1)
    return plain, fast, rows.cuda().half()


def eager(call):
    return median_micros(lambda: [call() is None for _ in range(CALLS)])


def with_a_cold_cache(call, evict):
    return in_a_graph(lambda: (evict(), call())) - in_a_graph(evict)


def in_a_graph(call):
    call()  # which compiles
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(CALLS):
            call()
    return median_micros(graph.replay)


def median_micros(calls):
    seconds = []
    for _ in range(15):
        torch.cuda.synchronize()
        started = time.perf_counter()
        calls()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return np.median(seconds) / CALLS * 1e6
