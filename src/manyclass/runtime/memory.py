"""Refuse at once what cannot fit in memory."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

WORKING_BYTES = 2**29  # what the solvers' blocks may add to a job's own arrays
# In each version of Linux's control groups: the root, the limit, the use, and the cache in that.
_GROUP_FILES = {
    "": ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": (
        "/sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
}


def require_memory(n_bytes: float, job: str, advice: str = "") -> None:
    if n_bytes > (available := max(0, min(_rooms()))):
        raise MemoryError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB of memory "
            f"is available. {advice}".strip()
        )


def _rooms() -> Iterator[int]:
    """Yield what the machine, `ulimit -v` and each container around this process leave free."""
    import psutil  # which a server that only loads and predicts need not wait for

    yield psutil.virtual_memory().available
    if not psutil.LINUX:
        return
    if (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        yield limit - psutil.Process().memory_info().vms
    with suppress(OSError):
        for kind, innermost in re.findall(
            r"(?m)^\d+:(|memory):/(.*)", Path("/proc/self/cgroup").read_text()
        ):
            root, *names = _GROUP_FILES[kind]
            for group in (Path(innermost), *Path(innermost).parents):
                with suppress(OSError, ValueError):  # no such group here, or no limit
                    yield _room_in(root / group, *names)


def _room_in(group: Path, limit: str, use: str, cache: str) -> int:
    counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    unused = int((group / limit).read_text()) - int((group / use).read_text())
    return unused + int(counts.get(cache, 0))
