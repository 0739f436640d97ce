"""A screen's tables on one device, and the launches of its kernels."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from triton import next_power_of_2

from ..screens.fixed import HEATS, QUOTA, FixedScreen
from . import device_kernels as kernels

_PROJECTION_TILE = 16
_PROJECTION_STEP, _PROJECTION_WARPS = 128, 4
_VERIFYING_STEP, _VERIFYING_WARPS = 64, 8


class Tiling(NamedTuple):
    rows: int
    heats: int
    step: int
    stages: int
    warps: int


def tiling_for(n_rows: int, rank: int, writes: bool) -> Tiling:
    step = min(rank & -rank, 256)
    if n_rows <= 16:
        return Tiling(16, 32, step, 4, 2)
    if n_rows <= 64:
        return Tiling(64, 64, step, 3, 4)
    if n_rows <= 128 or (rank == step and not writes):
        return Tiling(128, 64, step, 3, 4)
    return Tiling(128, 128, step, 3, 8)


class Launcher:
    def __init__(self, screen: FixedScreen, device: torch.device) -> None:
        arrays = (
            np.stack([screen.mean_row, screen.gain, screen.mean_class]),
            screen.projection,
            screen.codes,
            np.stack([screen.scale, screen.offset]),
        )
        self._tables = [torch.from_numpy(array).to(device) for array in arrays]
        self._rank, self._pools = len(screen.projection), screen.shortlist // QUOTA
        self._lanes = next_power_of_2(len(screen.codes) // HEATS)
        self._compiled: dict[Any, Any] = {}

    def run(
        self,
        X: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        k: int,
        out: Tensor,
        indices: Tensor | None,
    ) -> None:
        """Fill `out` with the k best scores or, where no `indices` are wanted, with all logits."""
        (n_classes, n_features), rank, lanes = weight.shape, self._rank, self._lanes
        by_feature, projection, table, by_class = self._tables
        X, n_rows, writes = X.contiguous(), X.numel() // n_features, indices is None
        work = X.new_empty((n_rows, HEATS + rank // 4 + 16), dtype=torch.float32)  # see `_parts`
        tiling = tiling_for(n_rows, rank, writes)
        # All that Triton compiles in, which includes whether each pointer is aligned.
        aligned = (tensor is None or tensor.data_ptr() % 16 for tensor in (X, weight, bias))
        variant = (X.dtype, tiling, k, writes, bias is None, *aligned)

        def launch(kernel: Any, grid: tuple[int, int, int], warps: int, *arguments: Any) -> None:
            # Finding the compiled kernel afresh would take longer than the kernel does.
            if compiled := self._compiled.get(key := (kernel.__name__, variant)):
                compiled[grid](*arguments)
            else:
                self._compiled[key] = kernel[grid](*arguments, num_warps=warps)

        with torch.cuda.device(X.get_device()):
            tile = _PROJECTION_TILE
            launch(
                kernels.project,
                (-(-n_rows // tile), rank // tile, 1),
                _PROJECTION_WARPS,
                *(X, by_feature, projection, work, n_rows),
                *(n_features, rank, HEATS, tile, _PROJECTION_STEP),
            )
            launch(
                kernels.scan,
                (-(-n_rows // tiling.rows), HEATS // tiling.heats, 1),
                tiling.warps,
                *(table, by_class, work, out if writes else None, n_rows),
                *(n_classes, rank, HEATS, lanes, *tiling[:4]),
            )
            launch(
                kernels.verify,
                (n_rows, 1, 1),
                _VERIFYING_WARPS,
                *(X, weight, bias, work, out, indices),
                *(n_classes, n_features, rank, HEATS, lanes, self._pools, QUOTA, k),
                *(torch.finfo(X.dtype).eps, _VERIFYING_STEP),
            )
