"""Print the shared memory that each kind of launch needs on an RTX 4090, with no GPU at hand."""

from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from manyclass.integrations import device_kernels, device_launcher
from manyclass.integrations.watch import Watch
from manyclass.screens.fixed import HEATS, FixedScreen

N_CLASSES, N_FEATURES = 4 * HEATS, 2048
# A rank matters by the step that divides it, and by whether it takes more than one.
RANKS, N_ROWS = (64, 128, 192, 256, 384, 2048), [2**power for power in range(12)]


class OnlyCompiled:
    """Stands in for a kernel, and compiles it once for each tiling."""

    def __init__(self, kernel):
        self.kernel, self.seen = kernel, set()

    def __getitem__(self, grid):
        def compile_once(*arguments, num_warps):
            named = dict(zip(self.kernel.arg_names, arguments, strict=True))
            tiling = [named.get(name) for name in ("ROWS", "TILE", "STEP", "STAGES")]
            one_step = "table" in named and named["RANK"] == named["STEP"]
            if (kind := (*tiling, one_step, num_warps)) not in self.seen:
                self.seen.add(kind)
                compiled = self.kernel.warmup(*arguments, grid=grid, num_warps=num_warps)
                print(compiled.metadata.shared)

        return compile_once


def main():
    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 89, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
    )
    triton.runtime.driver.set_active(driver)
    for name in ("project", "scan", "verify"):
        setattr(device_kernels, name, OnlyCompiled(getattr(device_kernels, name)))
    # Single precision, all logits and the longest shortlist take the most.
    weight, bias = torch.empty(N_CLASSES, N_FEATURES), torch.empty(N_CLASSES)
    by_feature, by_class = [np.empty(N_FEATURES, "f")] * 3, [np.empty(N_CLASSES, "f")] * 2
    watch, logits = Watch(weight, bias), torch.empty(1, N_CLASSES)
    for rank in RANKS:
        tables = np.empty((rank, N_FEATURES), np.float16), np.empty((N_CLASSES, rank), np.int8)
        screen = FixedScreen(*by_feature, *tables, *by_class, shortlist=256)
        launcher = device_launcher.Launcher(screen, weight.device)
        for n_rows in N_ROWS:
            launcher.run(weight[:n_rows], weight, bias, 1, logits, None, watch)


if __name__ == "__main__":
    main()
