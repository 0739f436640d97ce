"""Under `make test-minimums`, what runs is each floor itself: no other package has lifted one."""

import os
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = EXTRAS.keys() - {"test", "test-tools", "benchmarks"}
NEEDED = [*PROJECT["dependencies"], *(line for name in sorted(FOR_USERS) for line in EXTRAS[name])]


@pytest.mark.skipif("MANYCLASS_MINIMUMS" not in os.environ, reason="These are not the minimums.")
@pytest.mark.parametrize("line", NEEDED)
def test_the_floor_is_what_is_installed(line):
    (floor,) = (needed := Requirement(line)).specifier
    assert Version(Version(version(needed.name)).public) == Version(floor.version)
