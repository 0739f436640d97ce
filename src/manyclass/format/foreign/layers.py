"""A live PyTorch layer's head. PyTorch is imported only once one of its layers is seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from ...heads.linear import LinearHead, head_of_layer
from ...runtime.rows import frozen

_TYPES = {"torch.float16": np.float16, "torch.bfloat16": bfloat16, "torch.float64": np.float64}
_PROBE_SIZES = (0.1, 1, 1, 30)  # large rows show a cap, and small ones a normalisation


def head_of_torch(layer: Any) -> LinearHead:
    require_linear(layer)
    weight, bias = layer.weight.detach().cpu(), layer.bias
    # Half precision is held exactly in float32, and so comes back unchanged.
    wide = weight if weight.element_size() == 8 else weight.float()
    weights = wide.numpy().astype(_TYPES.get(str(weight.dtype), np.float32))
    return head_of_layer(
        frozen(weights), None if bias is None else bias.detach().cpu().double().numpy()
    )


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Afterwards each part has its mode back, since a wrapper's may differ from its model's."""
    modes = {part: part.training for part in module.modules()}
    try:
        module.eval()
        yield
    finally:
        for part, was_training in modes.items():
            part.training = was_training


def require_linear(layer: Any) -> None:
    """Refuse a layer that computes anything but ``x @ weight.T + bias``. Hooks are not run."""
    import torch

    name, weight = type(layer).__name__, getattr(layer, "weight", None)
    if not hasattr(layer, "out_features"):
        raise ValueError(f"{name} is not an nn.Linear: pass the model's last one.")
    if not isinstance(weight, torch.Tensor) or not weight.is_floating_point() or weight.is_meta:
        raise ValueError(f"This {name} is quantised or not loaded: a head needs its real weights.")
    if hasattr(layer, "compressed"):  # ours, whose lesser outputs are estimates on purpose
        return
    X = torch.randn(len(_PROBE_SIZES), weight.shape[1], generator=torch.Generator().manual_seed(0))
    X = (X * torch.tensor(_PROBE_SIZES)[:, None]).to(weight)
    with torch.no_grad(), evaluating(layer):
        found = layer.forward(X).double()
        expected = torch.nn.functional.linear(X, weight, layer.bias).double()
    close = max(4 * torch.finfo(weight.dtype).eps, 2e-3) * expected.nan_to_num(0, 0, 0).norm(dim=1)
    if found.shape != expected.shape or ((found - expected).nan_to_num().norm(dim=1) > close).any():
        raise ValueError(
            f"This {name} does not compute x @ weight.T + bias. Merge a LoRA adapter first. For a "
            "cosine layer, give LinearHead its weights at unit length."
        )
