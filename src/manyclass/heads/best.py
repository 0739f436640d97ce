"""Each row's best classes: from a native search, or from all of its scores."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..runtime.blocks import BLOCK_VALUES, slices
from ..runtime.rows import Array, NativeRows, Rows, is_sparse, to_float32, to_native
from ..runtime.threads import count_threads, map_threads

Best: TypeAlias = tuple[Array, Array]  # class indices and scores, (n, k) each, best first
Answer: TypeAlias = Callable[[NativeRows, Array, Any], object]  # fills those two for some rows

_MIN_THREAD_ROWS = 64
_SEARCH_ROWS = 1536


def run_search(answer: Answer, X: Rows, k: int, n_jobs: int | None) -> Best:
    best = np.empty((X.shape[0], k), np.int32), np.empty((X.shape[0], k), np.float32)
    fill(answer, X, *best, n_jobs)
    return best


def fill(answer: Answer, X: Rows, indices: Array, scores: Array | None, n_jobs: int | None) -> None:
    """Run a native search over blocks of rows, so that memory is bounded and Ctrl-C is heard."""
    n_rows, k = indices.shape
    n_threads = 1 if n_jobs is None or n_jobs == 1 else count_threads(n_jobs)
    if n_rows <= _MIN_THREAD_ROWS:
        answer(to_float32(X) if type(X) is np.ndarray else to_native(X), indices, scores)
        return

    row_values = k + (X.nnz // n_rows if is_sparse(X) else X.shape[1])
    largest = max(1, min(_SEARCH_ROWS, BLOCK_VALUES // row_values))
    n_blocks = -(-n_rows // (largest * n_threads)) * n_threads  # an equal share for each thread
    size = max(-(-n_rows // n_blocks), min(largest, _MIN_THREAD_ROWS))
    map_threads(
        lambda rows: answer(
            to_native(X, rows), indices[rows], None if scores is None else scores[rows]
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
