"""Each row's best classes: from a native search, or from all of its scores."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from ..runtime.blocks import BLOCK_VALUES, slices
from ..runtime.rows import Array, Rows, is_sparse, to_float32, to_native
from ..runtime.threads import count_threads, map_threads
from .selector import Selector

Best: TypeAlias = tuple[Array, Array]  # class indices and scores, (n, k) each, best first
Answer: TypeAlias = Callable[..., object]  # takes rows, those two to fill, and other columns

_MIN_THREAD_ROWS = 64
_MIN_THREAD_BYTES = 2**25  # about a millisecond's reading, against a fifth of that to start threads
_SEARCH_ROWS = 1536


def run_search(answer: Answer, X: Rows, k: int, n_jobs: int | None, *columns: Any) -> Best:
    """`columns` have an item for each row."""
    best = np.empty((X.shape[0], k), np.int32), np.empty((X.shape[0], k), np.float32)
    fill(answer, X, n_jobs, *best, *columns)
    return best


def run_selected(
    search: _native.Search,
    X: Rows,
    k: int,
    selector: Selector,
    least: Array | None,
    n_jobs: int | None,
) -> Best:
    def answer(rows: Any, indices: Array, scores: Array, least: Any, theirs: Selector) -> None:
        search.top_k_selected(rows, indices, scores, least, theirs.native)

    return run_search(answer, X, k, n_jobs, least if least is None else to_float32(least), selector)


def run_exact_search(
    search: _native.Search, n_bytes: int, X: Rows, k: int, n_jobs: int | None
) -> Best:
    """For a search that reads `n_bytes` and cannot miss, so that threads may share a lone row."""
    n_parts = 1 if n_jobs is None else count_threads(n_jobs, n_bytes // _MIN_THREAD_BYTES)
    if n_parts < 2 or X.shape[0] > 1 or is_sparse(X) or search.n_classes < 64 * n_parts * k:
        return run_search(search.top_k, X, k, n_jobs)
    indices, scores = np.empty((n_parts, 1, k), np.int32), np.empty((n_parts, 1, k), np.float32)
    map_threads(
        lambda part: search.top_k_of_part(part, n_parts, to_native(X), indices[part], scores[part]),
        range(n_parts),
        n_parts,
    )
    classes, places = np.unique(indices, return_index=True)  # added classes are in every part
    best, scores = best_of(scores.take(places)[None], k)
    return classes[best], scores


def fill(answer: Answer, X: Rows, n_jobs: int | None, indices: Array, *columns: Any) -> None:
    """Run a native search over blocks of rows, so that memory is bounded and Ctrl-C is heard."""
    n_rows, k = indices.shape
    n_threads = 1 if n_jobs is None else count_threads(n_jobs, -(-n_rows // _MIN_THREAD_ROWS))
    if n_rows <= _MIN_THREAD_ROWS:
        answer(to_float32(X) if type(X) is np.ndarray else to_native(X), indices, *columns)
        return

    row_values = k + (X.nnz // n_rows if is_sparse(X) else X.shape[1])
    largest = max(1, min(_SEARCH_ROWS, BLOCK_VALUES // row_values))
    n_blocks = -(-n_rows // (largest * n_threads)) * n_threads  # an equal share for each thread
    size = max(-(-n_rows // n_blocks), min(largest, _MIN_THREAD_ROWS))
    map_threads(
        lambda rows: answer(
            to_native(X, rows), indices[rows], *(c if c is None else c[rows] for c in columns)
        ),
        slices(n_rows, size),
        n_threads,
    )


def best_of(scores: Array, k: int) -> Best:
    """Return the k best of all scores. Ties go to the lowest index."""
    if k == 1:
        indices = scores.argmax(axis=1)[:, None]
    else:
        indices = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(scores, indices, axis=1)
