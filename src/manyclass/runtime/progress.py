"""A progress bar, where work is long and someone is watching."""

import sys
from collections.abc import Iterator, Sequence
from threading import Lock, Timer, local
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 0.5
_bar_lock = Lock()
worker = local()  # on our own threads, `over` is set once their work is no longer wanted


def is_on_worker() -> bool:
    return hasattr(worker, "over")


def checkpoint() -> None:
    """Only the main thread hears Ctrl-C, so long work on another asks here."""
    if is_on_worker() and worker.over.is_set():
        raise KeyboardInterrupt


def track(items: Sequence[Item], label: str) -> Iterator[Item]:
    """Yield the items. On a terminal, the outermost loop with a label draws a bar if it is slow."""
    is_watched = label and not is_on_worker() and sys.stderr and sys.stderr.isatty()
    if not (is_watched and _bar_lock.acquire(blocking=False)):
        for item in items:
            checkpoint()
            yield item
        return

    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=len(items))
    (timer := Timer(_QUIET_SECONDS, bar.start)).start()
    try:
        for item in items:
            yield item
            bar.advance(task)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
        _bar_lock.release()
