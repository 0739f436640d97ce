"""Run a plan of fixed shapes on a GPU. No value is read back, so the host never waits."""

import os
import shutil
from dataclasses import replace
from functools import cache, cached_property, partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from ..export.plan import fixed_plan
from ..heads.compressed import CompressedHead
from ..heads.report import Report
from ..index.plan import Plan
from ..runtime.blocks import slices
from ..runtime.caches import WithCaches
from ..runtime.rows import Array
from ..screens.fixed import FixedScreen
from ..tuning.candidates.fixed import Runtime, Shape
from ..tuning.rows.sample import Sample
from .watch import Watch

_TYPES = (torch.float16, torch.bfloat16, torch.float32)
_OLDEST_GPU, _OLDEST_TORCH = (8, 0), "2.10"
# A product is bound by memory up to this many rows, and our launches take this much longer.
_MEMORY_BOUND_ROWS, _LAUNCH_SECONDS = 128, 50e-6
_PRICED_ROWS, _CERTIFYING_ROWS = 64, 256


class DeviceScreen(WithCaches):
    """It is no module, so that casting a model leaves its tables as they are."""

    def __init__(self, screen: FixedScreen, k: int) -> None:
        self.screen, self.k = screen, k

    def pays(self, X: Tensor, weight: Tensor) -> bool:
        if not X.is_cuda or X.get_device() != weight.get_device() or obstacle(weight):
            return False
        n_rows = X.numel() // X.size(-1)
        shape = Shape(len(self.screen.projection), self.screen.shortlist)
        launches = _LAUNCH_SECONDS * _bytes_a_second(X.get_device())
        return share_of_plain(shape, weight, n_rows, launches) < 1

    def logits(
        self, X: Tensor, weight: Tensor, bias: Tensor | None, watch: Watch | None = None
    ) -> Tensor:
        """Return (..., n_classes): exact on the shortlist, and elsewhere below the k best."""
        logits = X.new_empty((*X.shape[:-1], weight.size(0)))
        self._launcher(X.device).run(X, weight, bias, self.k, logits, None, watch)
        return logits

    def topk(
        self, X: Tensor, weight: Tensor, bias: Tensor | None, k: int, watch: Watch | None = None
    ) -> tuple[Tensor, Tensor]:
        values = X.new_empty((*X.shape[:-1], k))
        indices = torch.empty_like(values, dtype=torch.int64)
        self._launcher(X.device).run(X, weight, bias, k, values, indices, watch)
        return values, indices

    @cached_property
    def _launcher(self) -> Any:
        from .device_launcher import Launcher  # it needs Triton

        return cache(partial(Launcher, self.screen))


def plan_for_device(
    fast: CompressedHead, rows: Sample, linear: nn.Linear, options: dict[str, Any]
) -> tuple[DeviceScreen | None, Report]:
    """Certify a screen that keeps the promise of `fast`, on the layer's own device."""
    weight, promise, k = linear.weight, fast.report.promise, fast.report.agreement_at
    note = obstacle(weight) or ("" if promise else "On a GPU, a screen needs agreement=.")
    if note:
        return None, Report(
            Plan("plain"), weight.nbytes, 0, promise=promise, agreement_at=k, note=note
        )

    def find(screen: FixedScreen, X: Array, k: int) -> Array:
        on_device = DeviceScreen(screen, k)
        parts = (torch.from_numpy(X[at]).to(weight) for at in slices(len(X), _CERTIFYING_ROWS))
        found = [on_device.topk(part, weight, linear.bias, k)[1] for part in parts]
        return torch.cat(found).cpu().numpy()

    n_rows = options.get("batch_size") or _PRICED_ROWS
    runtime = Runtime(find, lambda shape: share_of_plain(shape, weight, n_rows))
    screen, report = fixed_plan(fast, rows, k, runtime)
    report = replace(report, head_bytes=weight.nbytes)
    if screen is None:
        return None, report
    on_device = DeviceScreen(screen, k)
    sizes = (2**power for power in range(16))
    fewest = next((n for n in sizes if on_device.pays(weight[0].expand(n, -1), weight)), None)
    if fewest != 1:
        calls = f"calls of under about {fewest:,} rows" if fewest else "every call"
        report = replace(report, note=f"On this GPU the plain product is faster for {calls}.")
    return on_device, report


def obstacle(weight: Tensor) -> str:
    """Return why the kernels cannot run on this weight, or nothing if they can."""
    if not weight.is_cuda or not _has_kernels(weight.get_device()):
        return f"The kernels need PyTorch {_OLDEST_TORCH}, Triton and an NVIDIA GPU from Ampere on."
    if fault := _triton_fault():
        return fault
    if weight.dtype not in _TYPES or not weight.is_contiguous():
        return "The kernels need contiguous weights of 16 or 32 bits."
    return ""


@cache
def _has_kernels(device: int) -> bool:
    is_recent = torch.version.cuda and torch.cuda.get_device_capability(device) >= _OLDEST_GPU
    return bool(is_recent and torch.__version__ >= _OLDEST_TORCH and find_spec("triton"))


@cache
def _triton_fault() -> str:
    """Triton builds its driver and its launchers from C, when each is first used."""
    try:
        import triton

        compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
        if not (any(map(shutil.which, compilers)) or triton.knobs.build.impl):
            return "Triton needs a C compiler: install gcc or clang, or name one in CC."
        triton.runtime.driver.active.get_current_target()
    except Exception as error:  # no one type covers missing headers, libraries and drivers
        return f"Triton cannot start, and may lack Python's C headers: {error!r:.200}."
    return ""


@cache
def _bytes_a_second(device: int) -> float:
    from triton.testing import get_dram_gbps

    return get_dram_gbps(device) * 1e9


def share_of_plain(
    shape: Shape, weight: Tensor, n_rows: int = _PRICED_ROWS, overhead: float = 0
) -> float:
    """A rough model of time, in bytes read."""
    (n_classes, n_features), passes = weight.shape, max(1, n_rows / _MEMORY_BOUND_ROWS)
    class_bytes = n_features * weight.element_size()
    own = overhead + passes * n_classes * (shape.rank + 64) + n_rows * shape.shortlist * class_bytes
    return own / (passes * n_classes * class_bytes)
