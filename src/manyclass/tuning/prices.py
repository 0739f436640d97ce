"""A fixed model of a search's time a row, in rough nanoseconds on one core.

Plans are chosen by this model and never by the clock, so that a seed reproduces its plan. A price
is a bill of work times the rates below, which lie between those of AVX2 and AVX-512 VNNI. Only
their ratios matter. `python -m benchmarks prices` fits them to a machine.
"""

from collections import Counter
from typing import TypeAlias

import numpy as np

from ..index.index import Index, Work
from ..index.screen.encoders import (
    Encoder,
    FineProjector,
    RoundedProjector,
    SignEncoder,
    TableProjector,
)
from ..index.screen.screen import nbytes
from ..index.screen.sieve import BLOCK, Sieve
from ..index.screen.table import Table
from ..index.weights.base import Weights
from ..runtime.rows import Rows, is_sparse, values_a_row
from .policy import POLICY

Bill: TypeAlias = dict[str, float]

# "Near" weights fit in the cache, and "far" ones do not.
RATES = {
    "screened row": 150,
    "query value": 1,
    "float product": 1 / 40,
    "int8 product": 1 / 160,
    "int16 product": 1 / 80,
    "sign": 1 / 400,
    "picked coordinate": 2,
    "sieved block": 20,
    "plane": 1.5,
    "record": 6,
    "record's sign": 1 / 100,
    "scanned entry": 1 / 10,
    "visit": 30,
    "collected class": 10,
    "balanced feature": 1 / 2,
    "gathered class": 20,
    "near byte": 1 / 16,
    "far byte": 1 / 8,
    "near streamed byte": 1 / 50,
    "far streamed byte": 1 / 25,
    "near non-zero": 1.5,
    "far non-zero": 10,
    "near sparse product": 1 / 12,
    "far sparse product": 1 / 4,
    "far feature": 10,
    "rounded product": 1 / 16,
    "listed weight": 0.7,
    "dense class": 1,
    "sparse class": 0.2,
    "rounded class": 0.3,
    "float64 class": 15,
    "float64 product": 1 / 8,
    # Another library's runtime writes each step's result out.
    "graph's int8 product": 1 / 60,
    "graph's estimate": 1,
    "graph's weight": 2.5,
}
_CACHE_BYTES = 16 * 2**20
_CORE_CACHE_BYTES = 2**20


def price(index: Index, X: Rows, k: int, batch_size: int | None) -> float:
    """Of the k best classes of rows like X, asked for `batch_size` rows at a time."""
    return _total(bill(index, X[: POLICY.price_rows], k, batch_size or POLICY.batch_size))


def share_of_plain(shape: tuple[int, ...], in_int8: bool, plan: tuple[int, int]) -> float:
    """The price of fixed shapes in an exported graph, over that of scoring every class."""
    (n_classes, n_features), (rank, shortlist) = shape, plan
    scan: Bill = {"graph's int8 product" if in_int8 else "float product": n_classes * rank}
    others: Bill = {"float product": n_features * rank, "graph's weight": n_features * shortlist}
    return _total(_sum(scan, others, {"graph's estimate": n_classes})) / _total(
        {"float product": n_classes * n_features}
    )


def scan_price(n_classes: float, width: int) -> float:
    """No screen that scans all these classes can cost less."""
    return _total(_scan(n_classes, width))


def table_price(n_entries: float, table: Table) -> float:
    return _total(_scan(n_entries, table.width, table.n_signs))


def proved_price(n_classes: int, n_features: int) -> float:
    """The screen for any row cannot cost less."""
    query = {"screened row": 1, "query value": n_features, "int16 product": n_features**2}
    return _total(query | {"sieved block": n_classes / BLOCK})


def projection_price(X: Rows, rank: int) -> float:
    return _total(_product(X, rank))


def screen_may_pay(n_classes: int, X: Rows) -> bool:
    """Whether even the smallest screen could beat plain scoring."""
    return _total(_product(X, n_classes)) > 2 * RATES["screened row"] + _total(_product(X, 16))


def ranking_may_pay(n_classes: int, X: Rows, budget: float) -> bool:
    """Whether the exact answer is dear enough to be worth a second kind of screen's fit."""
    return budget > 4 * (
        RATES["screened row"] + _total(_product(X, 16)) + scan_price(n_classes, 32)
    )


def bill(index: Index, X: Rows, k: int, batch_size: int) -> Bill:
    """Return the work that the search really does for the mean row of X."""
    weights = index.weights
    if index.screen is None:
        whole = 0 if is_sparse(X) else weights.nbytes
        return _plain(weights, X) | _stream(whole / batch_size, whole)
    work, scan = index.work(X, k), index.screen.scan
    # The rows of a call share each byte that several of them read.
    table, encoder = scan.table.codes.nbytes, 0 if is_sparse(X) else nbytes(scan.encoder)
    scanned = work.scanned * scan.table.entry_bytes + work.planes * BLOCK / 8
    if index.plan.mode == "exact":  # where all rows read the same start of the table
        table = min(table, round(scanned))
    read = min(scanned, table / batch_size) + encoder / batch_size
    return _sum(
        _stream(read, table + encoder),
        {"screened row": 1, "query value": scan.table.width},
        _encode(scan.encoder, X, scan.table.width),
        _scan(work.scanned, scan.table.width, scan.table.n_signs),
        _sieve(sieve, work) if (sieve := index.screen.sieve) else {},
        {"visit": work.visits, "collected class": work.collected},
        # A row with candidates to refine is first quantised at full width.
        {"balanced feature": min(1, work.refined / 8) * weights.n_features},
        _gather(weights, work.refined, item_bytes=1),
        _verify(weights, X, work.verified),
    )


def _sieve(sieve: Sieve, work: Work) -> Bill:
    n_signs, n_entries = sieve.table.n_signs, len(sieve.norms)
    return {
        "picked coordinate": n_signs,
        "sieved block": n_entries / BLOCK,
        "plane": work.planes,
        "record": work.records,
        "record's sign": work.records * n_signs,
    }


def _encode(encoder: Encoder | FineProjector, X: Rows, width: int) -> Bill:
    if isinstance(encoder, SignEncoder):
        return _encode(encoder.projector, X, width)
    if isinstance(encoder, FineProjector):
        return {"balanced feature": X.shape[1], "int16 product": X.shape[1] * width}
    if isinstance(encoder, RoundedProjector):
        return _rounded(X, width)
    if isinstance(encoder, TableProjector):
        return {"screened row": 1, "balanced feature": X.shape[1]} | _scan(width, X.shape[1])
    return _product(X, width) if encoder.rank else {}


def _stream(n_bytes: float, among: int) -> Bill:
    """What stays in a core's own cache between calls is free."""
    where = "near" if among <= _CACHE_BYTES else "far"
    return {
        f"{where} streamed byte": n_bytes * (1 - _CORE_CACHE_BYTES / max(among, _CORE_CACHE_BYTES))
    }


def _rounded(X: Rows, n_outputs: int) -> Bill:
    return {"far feature": values_a_row(X), "rounded product": values_a_row(X) * n_outputs}


def _plain(weights: Weights, X: Rows) -> Bill:
    n_classes, n_features = weights.shape
    if weights.by_class is not None:
        return {"listed weight": weights.entries_read(X), "sparse class": n_classes}
    if not is_sparse(X):
        if weights.dtype == np.float64:
            return {"float64 class": n_classes, "float64 product": n_classes * n_features}
        return _product(X, n_classes) | {"dense class": n_classes}
    if not weights.rounds_for_sparse_rows:
        return _product(X, n_classes) | {"sparse class": n_classes}
    return _rounded(X, n_classes) | {"rounded class": n_classes} | _verify(weights, X, 2)


def _scan(n_entries: float, width: int, n_signs: int = 0) -> Bill:
    products = {"int8 product": n_entries * (width - n_signs), "sign": n_entries * n_signs}
    return {"scanned entry": n_entries * (4 if n_signs else 1)} | products


def _product(X: Rows, n_outputs: int) -> Bill:
    if not is_sparse(X):
        return {"float product": X.shape[1] * n_outputs}
    n_values = values_a_row(X)
    if X.shape[1] * n_outputs * 4 <= _CACHE_BYTES:
        return {"near sparse product": n_values * n_outputs}
    return {"far feature": n_values, "far sparse product": n_values * n_outputs}


def _verify(weights: Weights, X: Rows, n_classes: float) -> Bill:
    if weights.by_class is not None:
        n_read = values_a_row(weights.by_class) + 2 * values_a_row(X)
        return {"gathered class": n_classes, "listed weight": n_classes * n_read}
    if not is_sparse(X):
        return _gather(weights, n_classes, weights.value_bytes)
    where = "near" if weights.nbytes <= _CACHE_BYTES else "far"
    return {"gathered class": n_classes, f"{where} non-zero": n_classes * values_a_row(X)}


def _gather(weights: Weights, n_classes: float, item_bytes: int) -> Bill:
    """Fetching a class's weights is bound by memory, not by arithmetic."""
    row_bytes = weights.n_features * item_bytes
    where = "near" if weights.n_classes * row_bytes <= _CACHE_BYTES else "far"
    return {"gathered class": n_classes, f"{where} byte": n_classes * row_bytes}


def _sum(*bills: Bill) -> Bill:
    return dict(sum(map(Counter, bills), Counter()))


def _total(bill: Bill) -> float:
    return sum(RATES[item] * amount for item, amount in bill.items())
