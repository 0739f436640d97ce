"""Work that outlives the call that began it."""

import atexit
from collections.abc import Callable
from concurrent.futures import Future
from threading import Event, Thread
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
