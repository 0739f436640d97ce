"""A head, with or without a screen of fixed shapes, in ONNX's stock operators."""

from typing import Any

import numpy as np

from ..index.weights.base import Weights
from ..runtime.rows import Array, pad, to_float32
from ..screens.fixed import HEATS, QUOTA, FixedScreen

OPSET = 17
_FLOAT = 1  # ONNX's number for float32


class Graph:
    """Nodes in the order that they run. An argument that is no node's name is a constant."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self.constants: dict[str, Array] = {}

    def add(self, kind: str, *inputs: Any, out: str = "", **attributes: Any) -> str:
        name = out or f"{kind}_{len(self.nodes)}"
        self.nodes.append((kind, list(map(self._named, inputs)), [name], attributes))
        return name

    def top_k(self, values: str, k: int, **attributes: Any) -> tuple[str, str]:
        self.add("TopK", values, [k], **attributes)
        (names := self.nodes[-1][2]).append(f"places_{len(self.nodes)}")
        return names[0], names[1]

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        kind = {float: np.float32, int: np.int64, list: np.int64}.get(type(value))
        self.constants[name := f"constant_{len(self.constants)}"] = np.asarray(value, kind)
        return name


def exact_graph(weights: Weights, k: int) -> Graph:
    graph = Graph()
    scores = graph.add("Gemm", "X", weights.to_array(), weights.bias, transB=1)
    return _answering(graph, *graph.top_k(scores, k))


def screened_graph(weights: Weights, screen: FixedScreen, k: int) -> Graph:
    """`FixedScreen.best` is its twin. The screen must not size its rows."""
    graph, n_pools = Graph(), screen.shortlist // QUOTA
    add = graph.add
    # A small head needs fewer heats: the others would hold only padding.
    n_heats = min(HEATS, max(screen.shortlist, weights.n_classes + -weights.n_classes % n_pools))
    n_entries = weights.n_classes + -weights.n_classes % n_heats
    estimates = add(
        "Reshape", _estimates(graph, screen, n_entries), [0, n_entries // n_heats, n_heats]
    )

    winners = add("ReduceMax", estimates, axes=[1], keepdims=0)
    by_pool = add(
        "Transpose", add("Reshape", winners, [0, n_heats // n_pools, n_pools]), perm=[0, 2, 1]
    )
    seats = graph.top_k(by_pool, QUOTA, sorted=0)[1]
    heats = add("Add", add("Mul", seats, n_pools), np.arange(n_pools, dtype=np.int64)[:, None])
    heats = add("Reshape", heats, [0, 1, screen.shortlist])
    members = add(
        "GatherElements", estimates, add("Tile", heats, [1, n_entries // n_heats, 1]), axis=2
    )
    chosen = add("Add", add("Mul", add("ArgMax", members, axis=1), n_heats), heats)
    chosen = graph.top_k(add("Squeeze", chosen, [1]), screen.shortlist, largest=0)[0]  # for ties

    theirs = add("Gather", weights.to_array(), add("Min", chosen, weights.n_classes - 1))
    products = add("Squeeze", add("MatMul", theirs, add("Unsqueeze", "X", [2])), [2])
    exact = add("Add", products, add("Gather", pad(weights.bias, n_entries, fill=-np.inf), chosen))
    scores, places = graph.top_k(exact, k)
    return _answering(graph, scores, add("GatherElements", chosen, places, axis=1))


def _answering(graph: Graph, scores: str, indices: str) -> Graph:
    """A graph cannot raise, so a row that is not finite, or overflows, gets class −1."""
    add = graph.add
    # A number less itself is 0, unless it is NaN or infinite.
    checks = (add("ReduceSum", add("Sub", values, values), [1]) for values in ("X", scores))
    check = add("Add", *checks)
    add("Where", add("IsNaN", check), -1, indices, out="indices")
    add("Add", scores, check, out="scores")
    return graph


def _estimates(graph: Graph, screen: FixedScreen, n_entries: int) -> str:
    add, middle = graph.add, np.uint8(128)
    rows = add("Mul", add("Sub", "X", screen.mean_row), screen.gain)
    outputs = add("MatMul", rows, to_float32(screen.projection.T))
    codes = add("QuantizeLinear", add("Clip", outputs, -127.0, 127.0), 1.0, middle)
    table = np.ascontiguousarray(screen.codes[:n_entries].T)
    sums = add("Cast", add("MatMulInteger", codes, table, middle, np.int8(0)), to=_FLOAT)
    # ONNX Runtime fuses all this with the product, but only if the scale is not a constant.
    one = add("Cast", add("Min", add("Size", "X"), 1), to=_FLOAT)
    scaled = add("Mul", sums, add("Mul", one, screen.scale[:n_entries]))
    return add("Add", scaled, screen.offset[:n_entries])
