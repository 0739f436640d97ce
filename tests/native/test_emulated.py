"""Kernels that this processor may lack: NEON under QEMU, and AVX-512 through SIMDe."""

import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NATIVE = HERE.parents[1] / "native" / "core"


def cross_check(name, compiler, flags, runner, folder):
    sources = [HERE / "cross_check.cpp", *(NATIVE / f"kernels/{n}.cpp" for n in (name, "portable"))]
    common = ["-std=c++17", "-O0", "-ffp-contract=off", f"-I{NATIVE}", f"-DKERNELS={name}_kernels"]
    subprocess.run([compiler, *common, *flags, *sources, "-o", folder / "check"], check=True)
    return subprocess.run([*runner, folder / "check"], capture_output=True, text=True).stdout


@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")),
    reason="needs g++-aarch64-linux-gnu and qemu-user",
)
def test_neon_matches_the_portable_kernels(tmp_path):
    flags, qemu = ["-static", "-march=armv8.2-a+dotprod"], ["qemu-aarch64", "-cpu", "max"]
    assert cross_check("neon", "aarch64-linux-gnu-g++", flags, qemu, tmp_path) == "neon matches\n"


@pytest.mark.skipif(not Path("/usr/include/simde").exists(), reason="needs libsimde-dev")
def test_avx512_matches_the_portable_kernels(tmp_path):
    flags = [f"-I{HERE / 'simde'}", "-Wno-psabi", "-Wno-ignored-attributes"]
    assert cross_check("avx512", "g++", flags, [], tmp_path) == "avx512 matches\n"
