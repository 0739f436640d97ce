"""A container's limits, and the user's."""

from pathlib import Path
from types import SimpleNamespace

import joblib
import psutil
import pytest
from problems import decaying
from threadpoolctl import threadpool_info

import manyclass as mc
from manyclass.runtime import threads
from manyclass.runtime.memory import require_memory


def test_threads_stop_at_the_cores_and_at_what_the_user_set(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.count_threads(-1) == threads.count_threads(10_000) == joblib.cpu_count()
    with threads.blas_threads(10_000):  # the tests run under a limit of one
        assert {
            pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
        } == {1}
    monkeypatch.setattr(threads, "_count_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert [threads.count_threads(n) for n in (-1, -2, 5)] == [3, 2, 5]


@pytest.mark.skipif(not psutil.LINUX, reason="Control groups are Linux's.")
@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/pod/own", "pod", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/host/path",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_memory_stops_at_any_group_above(line, folder, names, monkeypatch):
    files = {names[0]: "900000000", names[1]: "500000000", "memory.stat": f"{names[2]} 200000000"}
    files = {f"/sys/fs/cgroup/{folder}/{name}": text for name, text in files.items()}
    files["/proc/self/cgroup"] = line
    monkeypatch.setattr(Path, "read_text", lambda path: files.get(str(path), "max 0"))
    require_memory(5e8, "A job")
    with pytest.raises(MemoryError, match=r"0\.6 GB of memory"):
        require_memory(7e8, "A job")


def test_compression_is_refused_before_it_starts(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**5))
    with pytest.raises(MemoryError, match="Compressing 2,000 classes"):
        mc.compress(*decaying(2000, 64, 500))
