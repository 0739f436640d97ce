"""A GPU whose Triton cannot build its C parts gets the plain product, and is told why."""

import sys
from types import SimpleNamespace

import pytest
import torch
from problems import decaying

import manyclass as mc
from manyclass.integrations import device_screen
from manyclass.integrations.torch import FastLinear

triton = pytest.importorskip("triton", minversion="3.6")
ON_A_GPU = SimpleNamespace(
    is_cuda=True,
    is_cpu=False,
    dtype=torch.float16,
    nbytes=1,
    get_device=lambda: 0,
    is_contiguous=lambda: True,
)


class Unbuilt:
    @property
    def active(self):
        raise OSError("Python.h: No such file or directory")


@pytest.fixture(autouse=True)
def _a_recent_gpu(monkeypatch):
    monkeypatch.setattr(device_screen, "_has_kernels", lambda _: True)
    monkeypatch.setattr(device_screen, "_triton_fault", device_screen._triton_fault.__wrapped__)
    working = SimpleNamespace(active=SimpleNamespace(get_current_target=lambda: "cuda"))
    monkeypatch.setattr(triton.runtime, "driver", working)
    monkeypatch.setenv("CC", sys.executable)  # any program passes for one


@pytest.mark.parametrize("lack", ["any compiler", "the named compiler", "headers"])
def test_the_plan_is_plain_and_says_why(lack, monkeypatch, tmp_path):
    head, rows = decaying(300, 16, 500)
    fast, layer = mc.compress(head, rows), SimpleNamespace(weight=ON_A_GPU)
    assert not device_screen.obstacle(ON_A_GPU)
    if lack == "headers":
        monkeypatch.setattr(triton.runtime, "driver", Unbuilt())
    elif lack == "the named compiler":
        monkeypatch.setenv("CC", str(tmp_path / "cc"))
    else:
        monkeypatch.delenv("CC")
        monkeypatch.setenv("PATH", str(tmp_path))
    screen, report = device_screen.plan_for_device(fast, None, layer, {})
    assert (screen, report.plan.mode) == (None, "plain")
    assert ("Python.h" if lack == "headers" else "C compiler") in report.note

    # As for a layer that was calibrated on another machine.
    screen = device_screen.DeviceScreen(None, 1)
    vars(layer).update(compressed=fast, _device_screen=screen, _device_report=fast.report)
    assert not screen.pays(ON_A_GPU, ON_A_GPU)
    assert FastLinear.report.fget(layer).note == report.note
