"""The C library, built and installed as the manual says."""

import subprocess

import pytest
from c_library import CMAKE, ROOT, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    configured = subprocess.run(
        [CMAKE, "-S", ROOT, "-B", folder / "build"], capture_output=True, text=True
    )
    if "nlohmann" in configured.stderr:
        pytest.skip("needs nlohmann/json")
    run(CMAKE, "--build", folder / "build", "--parallel", "2")
    run(CMAKE, "--install", folder / "build", "--prefix", folder)
    run(
        CMAKE,
        "-S",
        ROOT / "tests" / "library",
        "-B",
        folder / "users",
        f"-DCMAKE_PREFIX_PATH={folder}",
    )
    run(CMAKE, "--build", folder / "users")
    return folder
