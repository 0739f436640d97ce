"""Write a file whole or not at all."""

import os
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a draft to write, which then takes the place of `path` in one step.

    The old file's permissions and any link to it stay. A pipe or a device is written through.
    """
    old = path.stat() if path.exists() else None
    if old and not stat.S_ISREG(old.st_mode):
        with path.open("wb") as file:
            yield file
        return
    if not (path := path.resolve()).parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist.")
    draft = path.with_name(f".manyclass-{os.urandom(6).hex()}.draft")
    with _removed_afterwards(draft):
        unnamed = _open_unnamed(path.parent)
        with unnamed or draft.open("xb") as file:
            if old:
                _inherit(file, old)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:  # a folder's descriptor makes this linkat, which follows the link
                os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
        draft.replace(path)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """On most of Linux's file systems, a file that vanishes however the process ends."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _inherit(file: BinaryIO, old: os.stat_result) -> None:
    if os.name != "posix":
        return
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):  # only root may give a file away
            os.fchown(file.fileno(), owner, group)
    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))


@contextmanager
def _removed_afterwards(draft: Path) -> Iterator[None]:
    """SIGTERM runs no `finally`, so unless the program handles it, this does, and then dies."""

    def remove_and_die(*_: Any) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    handles = threading.current_thread() is threading.main_thread()
    if handles := handles and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, remove_and_die)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
