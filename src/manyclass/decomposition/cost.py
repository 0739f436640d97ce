"""A fixed model of a plan's time a row, in rough nanoseconds on one core.

Plans are chosen by this model and never by the clock, so that a seed reproduces its plan. The
rates lie between those of AVX2 and AVX-512 VNNI; only their ratios matter.
"""

import numpy as np

from ..by_feature import rounding_pays
from ..head import LinearHead
from ..rows import Rows, is_sparse
from .search import Search

_FLOAT_RATE = 40  # multiply-adds a nanosecond
_INT8_RATE = 160
_SCAN_OVERHEAD = 16  # per class, in features
_ROW, _VISIT, _COLLECT = 150, 30, 10
_CACHE_BYTES = 16 * 2**20


def cost(search: Search, X: Rows, k: int) -> float:
    """Return the modelled time, from the work that the search really does on these rows."""
    head = search.head
    if search.screen is None:
        return plain_cost(head, X)
    work, width = search.work(X, k), search.screen.width
    encode = _product_cost(X, width) if search.screen.projector else 0
    scan = scan_cost(work.scanned, width) + work.visits * _VISIT + work.collected * _COLLECT
    # A row with candidates to refine is first quantised at full width.
    refine = work.refined * _gather_cost(head, 1) + min(1, work.refined / 8) * head.n_features / 2
    verify = work.verified * (_sparse_dot_cost(head, X) if is_sparse(X) else _gather_cost(head, 4))
    return _ROW + width + encode + scan + refine + verify


def screen_may_pay(n_classes: int, X: Rows) -> bool:
    """Whether even the smallest screen could beat plain scoring."""
    return _product_cost(X, n_classes) > 2 * _ROW + _product_cost(X, 16)


def scan_cost(n_classes: float, width: int) -> float:
    return n_classes * (width + _SCAN_OVERHEAD) / _INT8_RATE


def plain_cost(head: LinearHead, X: Rows) -> float:
    if head.weights.dtype == np.float64 and not is_sparse(X):
        return head.n_classes * (15 + head.n_features / 8)
    if is_sparse(X) and rounding_pays(head.weights):
        scan = X.nnz / X.shape[0] * (10 + head.n_classes / 16) + head.n_classes * 0.3
        return scan + 2 * _sparse_dot_cost(head, X)
    return _product_cost(X, head.n_classes) + head.n_classes * (0.2 if is_sparse(X) else 1)


def _product_cost(X: Rows, n_outputs: int) -> float:
    if not is_sparse(X):
        return X.shape[1] * n_outputs / _FLOAT_RATE
    cached = X.shape[1] * n_outputs * 4 <= _CACHE_BYTES
    return X.nnz / X.shape[0] * (n_outputs / 12 if cached else 10 + n_outputs / 4)


def _gather_cost(head: LinearHead, item_bytes: int) -> float:
    """Fetching one class's weights is bound by memory, not by arithmetic."""
    cached = head.weights.size * item_bytes <= _CACHE_BYTES
    return 20 + head.n_features * item_bytes / (16 if cached else 8)


def _sparse_dot_cost(head: LinearHead, X: Rows) -> float:
    return 20 + X.nnz / X.shape[0] * (1.5 if head.weights.nbytes <= _CACHE_BYTES else 4)
