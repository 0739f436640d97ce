"""What a model does to its head's output: found by probing, and done again to a few logits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...heads.decoding_plan import AfterHead

_BARRED = -1e4  # models bar a token with their type's least number
_SMALL = 2.0**-7
_LARGE = 64.0
_HUGE = 2.0**13
_ALIKE = 0.02  # what probing in half precision may change a figure by


def apply(after: AfterHead, logits: Tensor, tokens: Any) -> Tensor:
    """Work in the logits' own type, as the model does."""
    if after.scale != 1:
        logits = logits * after.scale
    if after.cap is not None:
        logits = torch.tanh(logits / after.cap) * after.cap
    if after.offset is not None:
        logits = logits + torch.tensor(
            after.offset[tokens if tokens is ... else tokens.numpy()]
        ).to(logits)
    return logits


def are_alike(first: AfterHead, second: AfterHead) -> bool:
    """Whether two probes found the same. No cap, or no offset, counts as zero."""
    pairs = (first.scale, second.scale), (first.cap, second.cap), (first.offset, second.offset)
    return all(np.allclose(0 if a is None else a, 0 if b is None else b, _ALIKE) for a, b in pairs)


def probe(name: str, logits_from: Callable[[Tensor], Tensor], weight: Tensor) -> AfterHead:
    """`logits_from` runs the model with one row in place of its head's output."""
    zeros = weight.new_zeros(len(weight))
    if (offset := logits_from(zeros).float()).shape != zeros.shape:
        raise ValueError(f"{name} gives {len(offset):,} logits from a head of {len(zeros):,}.")
    offset[offset <= _BARRED] = -torch.inf
    # Small outputs show the scale, huge ones a cap, and a ramp all that lies between.
    outputs = torch.linspace(-_LARGE, _LARGE, len(zeros)).to(weight)
    outputs[0::3], outputs[1::3] = _SMALL, _HUGE
    found, counts = logits_from(outputs).float(), offset.isfinite()
    small, huge = (
        float((found - offset)[counts & (outputs == x)].median()) for x in (_SMALL, _HUGE)
    )

    shift = offset.cpu().numpy() if offset.any() else None
    guesses = [AfterHead(1.0, None, shift), AfterHead(huge / _HUGE, None, shift)]
    if not offset[counts].any():  # else no order of the head's outputs is that of the logits
        guesses.append(AfterHead(small / _SMALL, huge, shift))
    close = max(4 * torch.finfo(weight.dtype).eps, 1e-4)
    for guess in guesses:
        expected = apply(guess, outputs, ...).float()
        if guess.scale > 0 and torch.allclose(found[counts], expected[counts], close, close):
            return guess
    raise ValueError(
        f"{name} changes its logits after the head by more than a scale, a soft cap or a bias."
    )
