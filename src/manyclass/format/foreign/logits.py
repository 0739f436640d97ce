"""What a checkpoint's model does to its last layer's outputs."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...runtime.rows import Array

_FACTORS = ("logit_scale", "lm_head_multiplier", "output_multiplier_scale")
_DIVISORS = ("logits_scaling",)
_CAPS = ("final_logit_softcapping", "logits_soft_cap", "output_logit_soft_cap")
LOGIT_SETTINGS = frozenset(_FACTORS + _DIVISORS + _CAPS)
_SECOND_HEAD = re.compile(r"dist_head|head_dist|distillation_classifier|classifier_distill")
_ADAPTED_HEAD = re.compile(r"(lm_head|classifier|score|embed_tokens|wte)\.lora_")


def require_one_head(source: str, tensors: Iterable[str]) -> None:
    for name in tensors:
        if _SECOND_HEAD.search(name):
            raise ValueError(
                f"{source} averages two heads, one of them {name}. To take one alone, name it "
                "with --tensor or tensor=."
            )
        if _ADAPTED_HEAD.search(name):
            raise ValueError(f"{source} has a LoRA adapter on its head, {name}: merge it first.")


def logit_scale(config: dict[str, Any]) -> float:
    factor = np.prod([_number(config, name) or 1 for name in _FACTORS])
    return float(factor / np.prod([_number(config, name) or 1 for name in _DIVISORS]))


def scaled(values: Array, scale: float) -> Array:
    """Half precision stays where it holds the products exactly."""
    if scale == 1:
        return values
    wide = values.astype("f8" if values.itemsize == 8 else "f4") * scale
    with np.errstate(over="ignore"):
        rounded = wide.astype(values.dtype)
    return rounded if np.array_equal(rounded.astype(wide.dtype), wide) else wide


def link_of(source: str, config: dict[str, Any]) -> str | None:
    if any(_number(config, name) for name in _CAPS):
        why = "caps its logits. The head gives the same labels, and scores from before the cap"
    elif config.get("problem_type") == "multi_label_classification":
        return "sigmoid"
    elif config.get("problem_type") == "regression":
        why = "scores each label on its own. The head gives the same scores"
    else:
        return "softmax"
    warnings.warn(f"{source} {why}, but no probabilities.", stacklevel=2)
    return None


def _number(config: dict[str, Any], name: str) -> float | None:
    value = (config.get("text_config") or {}).get(name, config.get(name))
    return value if isinstance(value, int | float) else None
