"""Work on threads that end with the call."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from numbers import Integral
from threading import Event
from typing import TypeVar

from .progress import track, worker

Item = TypeVar("Item")
Result = TypeVar("Result")


def count_threads(n_jobs: int | None, n_tasks: int = sys.maxsize) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread, -1 all cores, -2 all but one.

    "All" stops at OMP_NUM_THREADS, and no number passes the cores that a container allows.
    """
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, int | Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
    if n_jobs == 1 or n_tasks <= 1:
        return 1  # without the wait for joblib
    if n_jobs > 0:
        return min(n_jobs, n_tasks, _count_cores())
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    cores = min(_count_cores(), int(asked) if asked.isdecimal() and int(asked) else _count_cores())
    return max(1, min(cores + 1 + n_jobs, n_tasks))


def _count_cores() -> int:
    return _cores_given(_count_visible())


def _count_visible() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _cores_given(n_visible: int) -> int:
    """joblib reads a container's quota, which is too slow for every call."""
    from joblib import cpu_count

    return cpu_count()


def blas_threads(n_jobs: int | None, shared_by: int = 1) -> AbstractContextManager[object]:
    """Limit BLAS to `n_jobs` threads in all, or with None to the cores. It never gets more."""
    if n_jobs is None and _count_cores() == _count_visible():
        return nullcontext()
    from threadpoolctl import ThreadpoolController

    most = _count_cores() if n_jobs is None else max(1, count_threads(n_jobs) // shared_by)
    pools = ThreadpoolController()
    return pools.limit(
        limits={pool["prefix"]: min(most, pool["num_threads"]) for pool in pools.info()}
    )


def map_threads(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, label: str = ""
) -> list[Result]:
    """Return work(item) for each item, with a progress bar if there is a label."""
    n_threads = count_threads(n_jobs, len(items))
    if n_threads <= 1:
        return [work(item) for item in track(items, label)]

    from concurrent.futures import ThreadPoolExecutor

    # The pool ends with the call, so none is alive at a fork.
    over = Event()
    pool = ThreadPoolExecutor(n_threads, initializer=setattr, initargs=(worker, "over", over))
    try:
        futures = [pool.submit(work, item) for item in items]
        return [future.result() for future in track(futures, label)]
    finally:
        over.set()
        pool.shutdown(cancel_futures=True)
