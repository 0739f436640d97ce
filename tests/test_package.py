import doctest
import importlib
import subprocess
import sys
from pathlib import Path

import pytest
import stored
from drawings import drawing
from problems import decaying

import manyclass as mc

PACKAGE = Path(mc.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if ">>>" in path.read_text("utf-8")
)


def modules_after(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples_run(name):
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as missing:
        pytest.skip(f"needs {missing.name}")
    assert doctest.testmod(module).failed == 0


def test_every_public_name_resolves():
    assert all(getattr(mc, name).__doc__ for name in mc.__all__)


def test_the_command_line_starts_without_numpy():
    assert "numpy" not in modules_after("import manyclass.cli.main")


def test_running_a_saved_model_needs_no_scikit_learn_scipy_or_tuner(tmp_path):
    mc.save(mc.compress(*decaying(100, 20, 100), rank=8, shortlist=4), tmp_path / "m")
    code = f"import manyclass as mc; mc.load({str(tmp_path / 'm')!r}).predict([[0] * 20])"
    assert not {"sklearn", "scipy", "manyclass.screens", "manyclass.tuning"} & modules_after(code)


@pytest.mark.parametrize("version", [1, 2])
def test_labelling_a_picture_needs_no_scikit_learn(tmp_path, version):
    drawing(0, 0).save(picture := tmp_path / "a.png")
    line = [
        "predict",
        str(stored.FOLDER / f"format-{version}" / "sift-llc.safetensors"),
        str(picture),
    ]
    code = f"from manyclass.cli.main import app; app({line!r}, standalone_mode=False)"
    assert not {"sklearn", "scipy.special"} & modules_after(code)
