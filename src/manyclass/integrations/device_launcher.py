"""A screen's tables on one device, and the launches of its kernels."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from triton import next_power_of_2

from ..screens.fixed import HEATS, QUOTA, FixedScreen
from . import device_kernels as kernels
from .watch import Watch

_WATCHED = 1024  # classes a program


class Tiling(NamedTuple):
    """A program's rows and outputs, the terms that it sums at a step, and the steps in flight."""

    rows: int
    outputs: int
    step: int
    stages: int
    warps: int


def tilings_for(n_rows: int, rank: int) -> tuple[Tiling, Tiling, Tiling]:
    """For projecting, scanning and verifying. Each fits in 99 KB of shared memory."""
    step, verifying = min(rank & -rank, 128), Tiling(1, QUOTA, 512, 1, 4)
    if n_rows <= 16:
        return Tiling(16, 16, 128, 3, 4), Tiling(16, 32, step, 4, 2), verifying
    if n_rows <= 64:
        return Tiling(16, 16, 128, 3, 4), Tiling(64, 64, step, 4, 4), verifying
    return Tiling(16, 64, 128, 3, 4), Tiling(128, 64, step, 3, 4), verifying


class Launcher:
    """A screen's tables on a device, and the launches of its kernels."""

    def __init__(self, screen: FixedScreen, device: torch.device) -> None:
        arrays = (
            np.stack([screen.mean_row, screen.gain, screen.mean_class]),
            screen.projection,
            screen.codes,
            np.stack([screen.scale, screen.offset]),
        )
        self._tables = [torch.tensor(array, device=device) for array in arrays]
        self._rank, self._pools = len(screen.projection), screen.shortlist // QUOTA
        self._lanes = next_power_of_2(len(screen.codes) // HEATS)
        self._width = 16 + self._rank // 4 + HEATS + 2 * screen.shortlist  # see `_parts`
        self._compiled: dict[Any, list[Any]] = {}

    def run(
        self,
        X: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        k: int,
        out: Tensor,
        indices: Tensor | None,
        watch: Watch | None = None,
    ) -> None:
        """Fill `out` with the k best scores or, where no `indices` are wanted, with all logits."""
        (n_classes, n_features), rank = weight.shape, self._rank
        by_feature, projection, table, by_class = self._tables
        marks, alarm, host_alarm = watch.for_kernels if watch else (None, None, None)
        X, n_rows, writes = X.contiguous(), X.numel() // n_features, indices is None
        bias = None if bias is None else bias.contiguous()
        work = X.new_empty((n_rows, self._width), dtype=torch.float32)
        projecting, scanning, verifying = tilings = tilings_for(n_rows, rank)
        n_encoding = -(-n_rows // projecting.rows) * rank // projecting.outputs
        grids = (
            (n_encoding + (-(-n_classes // _WATCHED) if watch else 0), 1, 1),
            (-(-n_rows // scanning.rows), HEATS // scanning.outputs, 1),
            (n_rows, self._pools, 1),
        )
        call, logits = (X, weight, bias, work), out if writes else None
        sizes = n_classes, n_features, rank, self._width
        tournament = HEATS, self._lanes, self._pools
        watching, epsilon = (marks, alarm, host_alarm), torch.finfo(X.dtype).eps
        arguments = (
            (*call, n_rows, by_feature, projection, *watching, *sizes, _WATCHED, *projecting[:4]),
            (*call, n_rows, logits, table, by_class, alarm, *sizes, *tournament, *scanning[:4]),
            (*call, out, indices, *sizes, *tournament, QUOTA, k, epsilon, *verifying[2:4]),
        )
        # All that Triton compiles in, which includes whether each pointer is aligned.
        aligned = (None if own is None else own.data_ptr() % 16 for own in (X, weight, bias))
        variant = (X.dtype, tilings, k, writes, watch is None, *aligned)
        with torch.cuda.device(X.get_device()):
            # Finding a compiled kernel afresh would take longer than the kernel does.
            if compiled := self._compiled.get(variant):
                for kernel, grid, own in zip(compiled, grids, arguments, strict=True):
                    kernel[grid](*own)
            else:
                sources = kernels.project, kernels.scan, kernels.verify
                launches = zip(sources, grids, arguments, tilings, strict=True)
                compiled = [f[grid](*own, num_warps=t.warps) for f, grid, own, t in launches]
                if all(compiled):  # Triton's interpreter compiles nothing
                    self._compiled[variant] = compiled
