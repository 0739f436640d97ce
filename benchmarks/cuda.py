"""`FastLinear` on a GPU against cuBLAS, at xlmr's shapes in half precision.

`plan` certifies a plan on xlmr's real rows, and needs no GPU. `speed` times that plan's shapes on
random weights, and needs no data.
"""

import time
from functools import partial

import numpy as np
import torch

import manyclass as mc
from manyclass.heads.compressed import search_of, weights_of
from manyclass.integrations.device_screen import DeviceScreen, share_of_plain
from manyclass.integrations.torch import FastLinear
from manyclass.screens.factorise import factorise
from manyclass.screens.fixed import FixedScreen
from manyclass.tuning.fixed import Shape, fixed_plan
from manyclass.tuning.request import Request, Sample

from .clock import print_header, print_row

N_FEATURES, SHAPE = 768, Shape(rank=256, shortlist=64)
N_CLASSES = (250_002, 250_048)  # xlmr's, and the next multiple of 64, on which cuBLAS is faster
CALLS = 20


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
    price, rng = partial(share_of_plain, weight=like), np.random.default_rng(0)
    rows = Sample(xlmr.calibration)
    screen, report = fixed_plan(search_of(exact), rows, Request(), find, price, rng)
    same = find(screen, xlmr.test, 1)[:, 0] == exact.predict(xlmr.test, -1)
    print(report, f"On the test rows: {same.mean():.2%}", sep="\n")


def speed(store):
    if not torch.cuda.is_available():
        raise SystemExit("There is no GPU.")
    print(torch.cuda.get_device_name())
    print_header("Classes", "Rows", "Question", "Eager", "In a CUDA graph", "Same best class")
    for n_classes in N_CLASSES:
        plain, fast, rows = random_layers(n_classes)
        questions = {
            "All logits": (plain, fast),
            "The best": (lambda X, plain=plain: plain(X).max(-1), fast.topk),
        }
        for n_rows in (1, 16, 256):
            parts = rows[: 8 * n_rows].split(n_rows)
            same = [fast(X).argmax(1) == plain(X).argmax(1) for X in parts]
            for name, pair in questions.items():
                times = (
                    [micros(side, parts[0]) for side in pair] for micros in (eager, in_a_graph)
                )
                cells = (
                    f"{ours:.0f} µs for {theirs:.0f}, **{theirs / ours:.1f}×**"
                    for theirs, ours in times
                )
                print_row(
                    f"{n_classes:,}", n_rows, name, *cells, f"{torch.cat(same).float().mean():.1%}"
                )


def random_layers(n_classes):
    """Return a plain layer whose scores have a falling spectrum, a fast one, and some rows."""
    plain = torch.nn.Linear(N_FEATURES, n_classes, device="cuda").eval()
    plain.weight.normal_().mul_(0.99 ** torch.arange(N_FEATURES, device="cuda"))
    head, rows = mc.load_head(plain.half()), torch.randn(4096, N_FEATURES)
    X, weights = rows[2048:].numpy(), weights_of(head)
    factors = factorise(weights, X, SHAPE.rank, np.random.default_rng(0))
    fast = FastLinear(plain, mc.compress(head))
    fast._device_screen = DeviceScreen(FixedScreen.of(weights, factors, X, *SHAPE), 1)
    return plain, fast, rows.cuda().half()


def eager(layer, X):
    return median_micros(lambda: [layer(X) is None for _ in range(CALLS)])


def in_a_graph(layer, X):
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(CALLS):
            layer(X)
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
