"""The core builds and searches without Python."""

import shutil
import subprocess
import sysconfig
from pathlib import Path


def test_the_core_passes_its_cpp_test(tmp_path):
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or "cmake"
    subprocess.run([cmake, "-S", Path(__file__).parent, "-B", tmp_path], check=True)
    subprocess.run([cmake, "--build", tmp_path, "--parallel", "2"], check=True)
    program = next(path for path in tmp_path.rglob("core_test*") if path.suffix in ("", ".exe"))
    assert subprocess.run([program], capture_output=True, text=True).stdout == "0 failures\n"
