"""A progress bar, where work is long and someone is watching."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from threading import Lock
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 0.5
_bar_lock = Lock()


def track(items: Sequence[Item], label: str) -> Iterator[Item]:
    """Yield the items. On a terminal, the outermost loop draws a bar once it proves slow."""
    if not (sys.stderr and sys.stderr.isatty() and _bar_lock.acquire(blocking=False)):
        yield from items
        return

    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=len(items))
    started = time.monotonic()
    with ExitStack() as cleanup:
        cleanup.callback(_bar_lock.release)
        for item in items:
            yield item
            bar.advance(task)
            if not bar.live.is_started and time.monotonic() - started > _QUIET_SECONDS:
                cleanup.enter_context(bar)
