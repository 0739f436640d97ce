"""The build takes the kernels of the processors that it is for. Nothing is compiled here."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It imitates the other systems.")
X86, ARM = {"avx2", "avx512bw", "avx512"}, {"neon"}


def commands(folder, **settings):
    """Return the command that compiles each file, by the file's name."""
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or "cmake"
    settings["EXPORT_COMPILE_COMMANDS"] = "ON"
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    subprocess.run([cmake, "-S", Path(__file__).parent, "-B", folder, *options], check=True)
    found = json.loads((folder / "compile_commands.json").read_text())
    return {Path(own["file"]).stem: own["command"] for own in found}


def on_a_mac(folder, host, targets):
    system = {"SYSTEM_NAME": "Darwin", "SYSTEM_PROCESSOR": host, "CXX_COMPILER_WORKS": "ON"}
    return commands(folder, **system, OSX_ARCHITECTURES=targets)


def dispatched(command, prefix=""):
    return {name.lower() for name in re.findall(rf"{prefix} -DMANYCLASS_(\w+)", command)}


@pytest.mark.parametrize(
    ("host", "target", "kernels"), [("x86_64", "arm64", ARM), ("arm64", "x86_64", X86)]
)
def test_a_mac_builds_for_the_other_processor(host, target, kernels, tmp_path):
    found = on_a_mac(tmp_path, host, target)
    assert found.keys() & (X86 | ARM) == dispatched(found["dispatch"]) == kernels


def test_a_universal_build_gives_each_processor_its_own(tmp_path):
    found = on_a_mac(tmp_path, "arm64", "arm64;x86_64")
    for processor, kernels in (("x86_64", X86), ("arm64", ARM)):
        assert dispatched(found["dispatch"], only := f"-Xarch_{processor}") == kernels
        for name in kernels:
            command = found[f"{name}_{processor}"]
            assert dispatched(command, only) == {name}
            assert set(re.findall(r"(\S+) -m(?:avx|fma|arch)", command)) == {only}


@pytest.mark.parametrize(("processor", "kernels"), [("aarch64", ARM), ("x86_64", X86)])
def test_elsewhere_the_compiler_says_what_it_is_for(processor, kernels, tmp_path):
    if not (compiler := shutil.which(f"{processor}-linux-gnu-g++")):
        pytest.skip(f"There is no compiler for {processor}.")
    found = commands(tmp_path, CXX_COMPILER=compiler)
    assert found.keys() & (X86 | ARM) == dispatched(found["dispatch"]) == kernels
