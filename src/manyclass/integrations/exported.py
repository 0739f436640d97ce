"""A screen of fixed shapes in PyTorch's stock operators, for `torch.export`."""

import numpy as np
import torch
from torch import Tensor

from ..export.plan import fixed_plan
from ..heads.compressed import CompressedHead
from ..heads.report import Report
from ..runtime.rows import to_float32
from ..screens.fixed import HEATS, QUOTA, FixedScreen
from ..tuning.rows.sample import Sample

ExportPlan = tuple[FixedScreen | None, Report]
_MOST_ROWS = 8000  # every calibration pays for this plan, though few layers are exported


def plan_for(fast: CompressedHead, rows: Sample) -> ExportPlan:
    if len(rows) > _MOST_ROWS:
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
    return fixed_plan(fast, rows, fast.report.agreement_at, in_int8=False)


def tables_of(screen: FixedScreen) -> tuple[Tensor, ...]:
    decoder = screen.codes.T * screen.scale
    by_feature = np.stack([screen.mean_row, screen.gain, screen.mean_class])
    arrays = by_feature, screen.projection.T, decoder, screen.offset
    return tuple(torch.from_numpy(to_float32(array)) for array in arrays)


def logits(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    tables: tuple[Tensor, ...],
    shortlist: int,
    k: int,
) -> Tensor:
    """The finalists' logits are exact, and the others are below the k best. See `FixedScreen`."""
    (mean, gain, mean_class), projection, decoder, offset = (
        part.to(input.device) for part in tables
    )
    (n_classes, n_features), n_pools = weight.shape, shortlist // QUOTA
    X = input.reshape(-1, n_features).float()
    codes = ((X - mean) * gain @ projection).round().clamp(-127, 127)
    estimates = torch.addmm(offset, codes, decoder)

    winners, lanes = estimates.unflatten(1, (-1, HEATS)).max(1)
    seats = winners.unflatten(1, (-1, n_pools)).topk(QUOTA, 1).indices
    heats = (seats * n_pools + torch.arange(n_pools, device=input.device)).flatten(1)
    chosen = (lanes.gather(1, heats) * HEATS + heats).clamp(max=n_classes - 1)
    exact = (weight[chosen].float() @ X[:, :, None])[:, :, 0]
    exact = (exact if bias is None else exact + bias[chosen]).to(input.dtype)

    last = exact.topk(k).values[:, -1:]
    ceiling = last - (2 * torch.finfo(input.dtype).eps * last.abs()).clamp(min=1e-7)
    others = (estimates[:, :n_classes] + (X @ mean_class)[:, None]).to(input.dtype)
    return others.minimum(ceiling).scatter(1, chosen, exact).reshape(*input.shape[:-1], n_classes)
