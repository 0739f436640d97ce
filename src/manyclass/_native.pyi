from typing import Any

from .rows import Array, NativeRows

def kernels() -> str: ...
def supported_kernels() -> list[str]: ...
def llc_weights(descriptors: Array, words: Array, nearest: Array, weights: Array, /) -> None: ...

class Head:
    def __init__(self, weights: Array, bias: Array, /) -> None: ...
    def top_k(self, X: NativeRows, indices: Array, scores: Array, /) -> None: ...

class SparseHead:
    def __init__(self, panels: Array, bias: Array, /) -> None: ...
    def top_k(self, X: NativeRows, indices: Array, scores: Array, /) -> None: ...

class RoundedHead:
    def __init__(self, weights: Array, bias: Array, codes: Array, grids: Array, /) -> None: ...
    def top_k(self, X: NativeRows, indices: Array, scores: Array, /) -> None: ...

class Screen:
    def __init__(self, weights: Array, bias: Array, screen: Any, /) -> None: ...
    def top_k(
        self,
        shortlist: int,
        margin: float,
        route_margin: float,
        X: NativeRows,
        indices: Array,
        scores: Array,
        /,
    ) -> tuple[int, int, int, int, int]: ...
    def estimate(self, margin: float, X: NativeRows, out: Array, /) -> None: ...
    def encode(self, X: NativeRows, codes: Array, scales_and_spreads: Array, /) -> None: ...

class Scorers:
    def __init__(self, weights: Array, bias: Array, by_feature: bool, /) -> None: ...
    def spans(self, X: NativeRows, starts: Array, counts: Array, out: Array, /) -> None: ...
    def eliminate(self, X: NativeRows, rounds: Array, /) -> None: ...

class Descent:
    def __init__(self, X: NativeRows, n_features: int, /) -> None: ...
    def binary(
        self,
        loss: str,
        rows: Array,
        signed_costs: Array,
        alpha: Array,
        scorer: Array,
        tolerance: float,
        max_epochs: int,
        /,
    ) -> tuple[float, float, int]: ...
    def crammer_singer(
        self,
        rows: Array,
        costs: Array,
        starts: Array,
        classes: Array,
        alpha: Array,
        scorers: Array,
        gap: float,
        max_epochs: int,
        /,
    ) -> float: ...
