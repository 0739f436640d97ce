"""Work on threads that end with the call."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from threading import Event, local
from typing import TypeVar

from .progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = local()


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread, -1 all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, int | Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
    if n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + n_jobs)


def blas_threads(n_jobs: int | None, shared_by: int = 1) -> AbstractContextManager[object]:
    """Limit BLAS to `n_jobs` threads in all. None leaves it as it is set."""
    if n_jobs is None:
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(max(1, count_threads(n_jobs) // shared_by))


def map_threads(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, label: str = ""
) -> list[Result]:
    """Return work(item) for each item, with a progress bar if there is a label."""
    n_threads = min(count_threads(n_jobs), len(items))
    if n_threads <= 1:
        return [work(item) for item in (track(items, label) if label else items)]

    from concurrent.futures import ThreadPoolExecutor

    # The pool ends with the call, so none is alive at a fork.
    over = Event()
    pool = ThreadPoolExecutor(n_threads, initializer=setattr, initargs=(_worker, "over", over))
    try:
        futures = [pool.submit(work, item) for item in items]
        return [future.result() for future in (track(futures, label) if label else futures)]
    finally:
        over.set()
        pool.shutdown(cancel_futures=True)


def checkpoint() -> None:
    """Only the main thread hears Ctrl-C, so long work on a pool's thread asks here."""
    if hasattr(_worker, "over") and _worker.over.is_set():
        raise KeyboardInterrupt
