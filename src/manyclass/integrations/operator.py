"""A layer's search as one PyTorch operator, which compilers and tracers do not look into."""

from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import torch
from torch import Tensor

layers: WeakValueDictionary[str, Any] = WeakValueDictionary()


def register(layer: Any) -> str:
    """Return the layer's key. A graph may be saved, so no other process can have the same."""
    layers[key := uuid4().hex] = layer
    return key


@torch.library.custom_op("manyclass::logits", mutates_args=())
def logits(input: Tensor, weight: Tensor, bias: Tensor | None, key: str) -> Tensor:
    """A graph that has outlived its layer, or been given other weights, scores exactly."""
    layer = layers.get(key)
    if layer is None or _places(weight, bias) != _places(layer.weight, layer.bias):
        return torch.nn.functional.linear(input, weight, bias)
    with torch.no_grad():
        return layer._answer(input).contiguous()


@logits.register_fake
def _(input: Tensor, weight: Tensor, bias: Tensor | None, key: str) -> Tensor:
    return input.new_empty((*input.shape[:-1], weight.size(0)))


def _places(*tensors: Tensor | None) -> list[int]:
    return [tensor.data_ptr() for tensor in tensors if tensor is not None]
