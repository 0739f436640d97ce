"""A head over a layer's own memory, where the kernels can read that."""

import numpy as np
import torch
from ml_dtypes import bfloat16
from torch import nn
from zlib_ng.zlib_ng import crc32

from ...heads.decoding_plan import AfterHead
from ...heads.linear import LinearHead
from ...runtime.rows import frozen
from ..torch import to_numpy

_BLOCK_ROWS = 256


def shared_head(linear: nn.Linear, after: AfterHead) -> LinearHead:
    """It orders the tokens as the model does, and gives the same softmax unless that is capped."""
    weight = linear.weight.detach().cpu().contiguous()
    is_bfloat = weight.dtype == torch.bfloat16
    weights = weight.view(torch.int16).numpy().view(bfloat16) if is_bfloat else weight.numpy()
    bias = np.zeros(len(weights)) if linear.bias is None else to_numpy(linear.bias)
    bias = bias if after.offset is None else bias + after.offset / after.scale
    # The layer watches its weights, so the head needs no copy for fear of a change.
    return LinearHead(frozen(weights), bias, temperature=1 / after.scale)


def why_copied(weight: torch.Tensor) -> str:
    """Return what keeps :func:`shared_head` from reading these weights in place, if anything."""
    if not weight.is_contiguous():
        return "are strided"
    if weight.data_ptr() % weight.element_size():
        return "lie at an odd address"
    return "are float64" if weight.dtype == torch.float64 else ""


def checksum(linear: nn.Linear) -> int:
    """Of the values in float32, so that widening a model changes nothing."""
    total = 0
    for block in linear.weight.split(_BLOCK_ROWS):
        total = crc32(to_numpy(block).data, total)
    return total if linear.bias is None else crc32(to_numpy(linear.bias).data, total)
