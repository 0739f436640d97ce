"""Work that outlives the call that began it."""

import atexit
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from threading import Event, RLock, Thread
from typing import Any

from .progress import worker


class Job:
    """Runs on a thread of its own. It is given up when Python exits, and lost at a fork."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.outcome, self._over = Future[Any](), Event()
        self._thread = Thread(target=self._run, args=(work,), daemon=True)
        atexit.register(self._end)  # a thread in native code must not see Python shut down
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_cancelled(self) -> bool:
        return self._over.is_set()

    def cancel(self) -> None:
        self._over.set()

    def _end(self) -> None:
        self.cancel()
        self._thread.join()

    def _run(self, work: Callable[[], Any]) -> None:
        worker.over = self._over
        try:
            self.outcome.set_result(work())
        except (Exception, KeyboardInterrupt) as error:
            self.outcome.set_exception(error)
        atexit.unregister(self._end)


def _free_cached_properties() -> None:
    """Python 3.11 holds one lock for all instances while it computes a cached property. If a job
    or another thread held it at a fork, the child would wait for it for ever."""
    package = __name__.partition(".")[0]
    modules = [module for name, module in sys.modules.items() if name.split(".")[0] == package]
    kinds = {kind for module in modules for kind in vars(module).values() if isinstance(kind, type)}
    for kind in kinds:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = RLock()


if sys.version_info < (3, 12) and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_cached_properties)
