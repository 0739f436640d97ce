from typing import overload

from .runtime.rows import Array, NativeRows

def kernels() -> str: ...
def supported_kernels() -> list[str]: ...

class Head:
    @overload
    def __init__(self, weights: Array, bias: Array, /) -> None: ...
    @overload
    def __init__(self, halves: Array, bias: Array, is_bfloat16: bool, /) -> None: ...
    @overload
    def __init__(
        self, codes: Array, bias: Array, scale: Array, gain: Array, mean: Array, /
    ) -> None: ...
    @overload
    def __init__(self, base: Head, fractions: Array, fine_features: Array, /) -> None: ...
    @overload
    def __init__(self, by_class: tuple[Array, Array, Array, int], bias: Array, /) -> None: ...
    @overload
    def __init__(self, base: Head, added: Array, places: Array, bias: Array, /) -> None: ...
    @overload
    def __init__(self, n_classes: int, n_features: int, /) -> None: ...
    def widen(self, first: int, out: Array, /) -> None: ...

class InterleavedTable:
    def __init__(
        self, codes: Array, scale: Array, offset: Array, spread: Array, packed: int, bits: int, /
    ) -> None: ...

class GatheredTable:
    def __init__(self, codes: Array, scale: Array, offset: Array, spread: Array, /) -> None: ...

class Encoder: ...
class Projecting(Encoder): ...

class SignEncoder(Encoder):
    def __init__(
        self,
        projector: Projecting,
        n_signs: int,
        dither: Array,
        sign_step_weight: float,
        step_weight: float,
        size_weights: Array,
        /,
    ) -> None: ...

class Projector(Projecting):
    def __init__(self, weights: Array, bias: Array, spread_weights: Array, /) -> None: ...

class RoundedProjector(Encoder):
    def __init__(self, codes: Array, grids: Array, bias: Array, rank: int, /) -> None: ...

class Balancer(Encoder):
    def __init__(self, mean: Array, gain: Array, error_weight: float, /) -> None: ...

class TableProjector(Projecting):
    def __init__(
        self,
        balancer: Balancer,
        table: InterleavedTable,
        spread_weights: Array,
        balanced_weight: float,
        /,
    ) -> None: ...

class FineProjector(Projecting):
    def __init__(
        self,
        mean: Array,
        gain: Array,
        codes: Array,
        scale: Array,
        spread_weights: Array,
        errors: Array,
        /,
    ) -> None: ...

class Sieve:
    def __init__(
        self,
        table: InterleavedTable,
        norms: Array,
        ends: Array,
        covered: Array,
        limits: Array,
        least_magnitude: float,
        scout_planes: int,
        scout_limits: Array,
        /,
    ) -> None: ...

class Route:
    def __init__(
        self,
        table: InterleavedTable,
        bucket_size: int,
        margin: float,
        order_margin: float | None,
        /,
    ) -> None: ...

class Scan:
    def __init__(
        self,
        encoder: Encoder,
        table: InterleavedTable,
        margin: float,
        shortlist: int | None,
        ranks: bool,
        limit: int,
        max_spread: float | None,
        /,
    ) -> None: ...

class Refine:
    def __init__(
        self, encoder: Encoder, table: GatheredTable, entries: Array | None, margin: float, /
    ) -> None: ...

class ResidualSigns:
    def __init__(
        self, codes: Array, scale: Array, spread: Array, margin: float, rounding_gain: float, /
    ) -> None: ...

class ClassTable:
    def __init__(
        self, table: InterleavedTable, order: Array, encoder: Encoder = ..., /
    ) -> None: ...

class Screen:
    def __init__(
        self,
        head: Head,
        mean_class: Array,
        order: Array,
        stages: list[Route | Scan | ResidualSigns | Refine],
        added_classes: ClassTable | None,
        sieve: Sieve = ...,
        /,
    ) -> None: ...

class Calibration:
    def __init__(
        self, intercept: float, best: float, gap: float, root: float, n_classes: int, /
    ) -> None: ...

class Link:
    def __init__(
        self, sigmoids: bool, temperature: float, calibration: Calibration | None, /
    ) -> None: ...

class Tail:
    def __init__(self, margin: float, bucket_weight: float, deviation: float, /) -> None: ...

def normalise(link: Link, best: Array, scores: Array, all_scores: Array, /) -> None: ...
def calibrate_best(link: Link, best_two: Array, out: Array, /) -> None: ...
def add_noise(seeds: Array, classes: Array, scores: Array, /) -> None: ...

class Lists:
    def __init__(self, classes: Array, spans: Array, /) -> None: ...

class Selector:
    def __init__(
        self, mask: Array | None, listed: Lists | None, excluded: Lists | None, /
    ) -> None: ...

class Search:
    n_classes: int
    def top_k(self, X: NativeRows, indices: Array, scores: Array | None, /) -> None: ...
    def top_k_selected(
        self,
        X: NativeRows,
        indices: Array,
        scores: Array,
        least: Array | None,
        selector: Selector,
        /,
    ) -> None: ...
    def top_k_of_part(
        self, part: int, n_parts: int, X: NativeRows, indices: Array, scores: Array, /
    ) -> None: ...

class DenseSearch(Search):
    def __init__(self, head: Head, /) -> None: ...

class ListSearch(Search):
    def __init__(self, head: Head, /) -> None: ...

class SparseSearch(Search):
    def __init__(self, by_feature: Array, bias: Array, /) -> None: ...

class RoundedSearch(Search):
    def __init__(self, head: Head, codes: Array, grids: Array, /) -> None: ...

class FeatureLists(Search):
    def __init__(
        self, starts: Array, classes: Array, values: Array, scales: Array | None, bias: Array, /
    ) -> None: ...
    def score(self, X: NativeRows, out: Array, /) -> None: ...

class Margins:
    def __init__(self, scan: float, route: float | None, /) -> None: ...

class Asked:
    def top_k(self, X: NativeRows, indices: Array, scores: Array | None, /) -> None: ...
    def work(self, X: NativeRows, indices: Array, scores: Array | None, /) -> tuple[int, ...]: ...
    def top_k_near(
        self, k: int, X: NativeRows, indices: Array, scores: Array, least: Array, slack: Array, /
    ) -> None: ...
    def most_probable(
        self,
        link: Link,
        tail: Tail | None,
        depth: int,
        tolerance: float,
        X: NativeRows,
        indices: Array,
        out: Array,
        selector: Selector | None,
        /,
    ) -> None: ...
    def draw(
        self, temperature: float, X: NativeRows, indices: Array, seeds: Array, least: Array, /
    ) -> None: ...
    def nucleus(
        self,
        temperature: float,
        share: float,
        tail: Tail,
        X: NativeRows,
        indices: Array,
        scores: Array,
        least: Array,
        /,
    ) -> None: ...

class Cascade(Search):
    def __init__(self, screen: Screen, /) -> None: ...
    def asked(self, margins: Margins | None, /) -> Asked: ...
    def estimate(self, X: NativeRows, margin: float, out: Array, /) -> None: ...
    def encode(self, X: NativeRows, rounded: Array, spreads: Array, /) -> None: ...
    def normalise(
        self, link: Link, tail_margin: float, X: NativeRows, best: Array, scores: Array, /
    ) -> None: ...

class Scorers:
    def __init__(self, weights: Array, bias: Array, by_feature: bool, /) -> None: ...
    def spans(self, X: NativeRows, starts: Array, counts: Array, out: Array, /) -> None: ...
    def eliminate(self, X: NativeRows, rounds: Array, /) -> None: ...

class Progress:
    primal: float
    dual: float
    epochs: int

class Trainer:
    def __init__(self, X: NativeRows, /) -> None: ...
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
    ) -> Progress: ...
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

class Pruning:
    def __init__(self, least: float, share: float, /) -> None: ...

class PrunedTrainer:
    def __init__(
        self, X: NativeRows, columns: NativeRows, usual: Array, pruning: Pruning, /
    ) -> None: ...
    def start(self, positives: Array, /) -> None: ...
    def solve(self, is_hinge: bool, costs: Array, tolerance: float, max_rounds: int, /) -> int: ...
    def polish(self, costs: Array, tolerance: float, /) -> None: ...
    def write(self, features: Array, weights: Array, /) -> int: ...

class Ngrams:
    def __init__(self, words: int, shortest: int, longest: int, /) -> None: ...
    def distinct(self, texts: Array, out: Array, /) -> int: ...

class Vocabulary:
    def __init__(self, ngrams: Ngrams, hashes: Array, idf: Array, /) -> None: ...
    def encode(self, texts: Array, values: Array, indices: Array, starts: Array, /) -> None: ...

def llc_weights(descriptors: Array, words: Array, nearest: Array, weights: Array, /) -> None: ...
def direction_maps(image: Array, maps: Array, /) -> None: ...
def describe_patches(
    maps: Array, cell_weights: Array, step: int, descriptors: Array, centres: Array, /
) -> int: ...
