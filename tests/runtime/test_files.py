import os
import signal
import subprocess
import sys

import pytest

from manyclass.runtime import files
from manyclass.runtime.files import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs permissions, links and signals")


@pytest.fixture(params=["unnamed", "named"])
def old(request, tmp_path, monkeypatch):
    """An old file, on a system with unnamed drafts and on one without."""
    if request.param == "named":
        monkeypatch.setattr(files, "_open_unnamed", lambda folder: None)
    (path := tmp_path / "model").write_bytes(b"old")
    return path


def test_an_interrupted_write_leaves_the_old_file(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (list(old.parent.iterdir()), old.read_bytes()) == ([old], b"old")
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_permissions_and_links_stay(old, mode):
    old.chmod(mode)
    (link := old.with_name("link")).symlink_to(old)
    with replacing(link) as file:
        file.write(b"new")
    assert (old.read_bytes(), old.stat().st_mode & 0o777, link.is_symlink()) == (b"new", mode, True)
    assert len(list(old.parent.iterdir())) == 2


@posix
def test_a_new_file_has_the_usual_permissions(old):
    with replacing(new := old.with_name("new")):
        pass
    assert new.stat().st_mode == old.stat().st_mode


WRITER = """
import pathlib, sys, threading, time
from manyclass.runtime import files

def write():
    with files.replacing(pathlib.Path(sys.argv[1])) as file:
        file.write(b"half")
        print(flush=True)
        time.sleep(60)
"""


@posix
@pytest.mark.parametrize(
    "start",
    [
        "write()",
        "files._open_unnamed = lambda folder: None; write()",
        pytest.param(
            "threading.Thread(target=write).start()",
            marks=pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs unnamed files"),
        ),
    ],
)
def test_sigterm_leaves_no_draft_and_still_ends_the_process(tmp_path, start):
    (path := tmp_path / "model").write_bytes(b"old")
    line = [sys.executable, "-c", WRITER + start, path]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.terminate()
        assert child.wait(30) == -signal.SIGTERM
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
