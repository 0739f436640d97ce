"""The output layer of a language model in llama.cpp's GGUF format."""

from pathlib import Path
from typing import Any

import numpy as np

from ...heads.linear import LinearHead
from ...runtime.blocks import blocks
from ...runtime.memory import require_memory
from ...runtime.rows import Array, frozen
from .logits import link_of

try:
    import gguf
except ImportError as error:
    raise ImportError(
        "Reading GGUF needs the gguf extra: pip install 'manyclass[gguf]'."
    ) from error

_HEADS = ("output.weight", "token_embd.weight")  # a model without the first ties it to the second
# One key, `logit_scale`, means a factor to some of llama.cpp's models and a divisor to others.
_SCALE_POWERS = {"command-r": 1, "cohere2": 1, "grok": 1, "granite": -1, "minicpm": -1}


def read_gguf(path: Path, name: str | None) -> tuple[LinearHead, float]:
    """Return the head, and what the file's own weights have been multiplied by.

    Quantised weights are widened to float32. The labels are the tokens' numbers.
    """
    try:
        reader = gguf.GGUFReader(path)
    except (ValueError, IndexError, KeyError) as error:
        raise ValueError(f"{path} is not a GGUF file, or is cut short.") from error
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    architecture = _value(reader, "general.architecture")
    if name is None:
        if (_value(reader, "split.count") or 1) > 1 and _HEADS[0] not in tensors:
            raise ValueError(f"{path} is one of several parts, and lacks {_HEADS[0]}: merge them.")
        if _value(reader, f"{architecture}.attention.causal") is False:
            raise ValueError(f"{path} holds an encoder, {architecture}, which has no output layer.")
    if not (found := [n for n in ([name] if name else _HEADS) if n in tensors]):
        some = ", ".join(list(tensors)[:5]) or "none"
        raise ValueError(f"{path} has no {name or ' or '.join(_HEADS)}. Its tensors begin: {some}.")
    if len((tensor := tensors[found[0]]).shape) != 2:
        raise ValueError(f"{path}: {tensor.name} is not a matrix.")
    weights, bias = _widened(path, tensor), None
    if (stored := tensors.get("output.bias" if name is None else _bias_of(name))) is not None:
        bias = gguf.dequantize(stored.data, stored.tensor_type).astype(float)
    if (scale := _scale(path, reader, str(architecture))) != 1:
        weights, bias = (
            weights.astype(np.float32, copy=False),
            None if bias is None else bias * scale,
        )
        weights *= scale
    cap = {"final_logit_softcapping": _value(reader, f"{architecture}.final_logit_softcapping")}
    return LinearHead(frozen(weights), bias, link=link_of(str(path), cap)), scale


def _bias_of(name: str) -> str:
    return name.removesuffix("weight") + "bias"


def _value(reader: Any, key: str) -> Any:
    return None if (found := reader.get_field(key)) is None else found.contents()


def _widened(path: Path, tensor: Any) -> Array:
    if tensor.tensor_type == gguf.GGMLQuantizationType.F16:
        return np.array(tensor.data)
    n_features, n_classes = map(int, tensor.shape)
    require_memory(4 * n_classes * n_features, f"Reading the head of {path}")
    weights = np.empty((n_classes, n_features), np.float32)
    try:
        for rows in blocks(n_classes, n_features):
            weights[rows] = gguf.dequantize(tensor.data[rows], tensor.tensor_type)
    except NotImplementedError as error:
        kind = tensor.tensor_type.name
        raise ValueError(f"{path}: the gguf package cannot read weights in {kind}.") from error
    return weights


def _scale(path: Path, reader: Any, architecture: str) -> float:
    if (scale := _value(reader, f"{architecture}.logit_scale")) in (None, 0, 1):
        return 1.0
    if (
        power := _SCALE_POWERS.get(architecture.removesuffix("moe").removesuffix("hybrid"))
    ) is None:
        raise ValueError(
            f"{path} has a logit_scale of {scale:g}, and it is not known whether {architecture} "
            "multiplies or divides by that."
        )
    return float(scale) ** power
