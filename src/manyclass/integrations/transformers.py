"""Faster greedy decoding for a causal language model. Everything else stays exact."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..heads.report import Report
from ..runtime.progress import track
from ..runtime.rows import Array
from .torch import FastLinear

__all__ = ["accelerate", "greedy", "restore"]

_WINDOW, _MAX_TOKENS = 128, 40_000
# Any other setting may read more of the logits than their largest, so it gets them all exactly.
_GREEDY_SETTINGS = {
    *("inputs", "input_ids", "inputs_embeds", "attention_mask", "position_ids", "token_type_ids"),
    *("max_length", "max_new_tokens", "max_time", "min_length", "min_new_tokens", "stop_strings"),
    *("bos_token_id", "eos_token_id", "pad_token_id", "stopping_criteria", "streamer", "tokenizer"),
    *("use_cache", "cache_implementation", "past_key_values", "transformers_version"),
    *("return_dict_in_generate", "output_attentions", "output_hidden_states"),
    *("temperature", "top_k", "top_p", "min_p", "length_penalty"),  # of sampling and beams only
}
_ONE_IS_OFF = ("num_beams", "num_beam_groups", "num_return_sequences", "repetition_penalty")
# None outside greedy decoding. Inside, the tokens that may be barred, so the runner-up counts.
_barred: ContextVar[tuple[int, ...] | None] = ContextVar("barred", default=None)


def accelerate(model: Any, tokenizer: Any, texts: Iterable[str], **request: Any) -> Report:
    """Calibrate on the texts, and swap the model's head in place. Return the head's report.

    `model.generate` then uses the fast head for plain greedy decoding. Sampling, beams, penalties,
    constraints, returned scores and direct calls, such as for the loss, get exact logits.

    Up to 40,000 tokens are used, and 20,000 give a fast plan. Other arguments, such as
    `agreement`, go to :func:`manyclass.compress`.
    """
    restore(model)
    linear = model.get_output_embeddings()
    if type(linear) is not nn.Linear or model.config.is_encoder_decoder:
        raise ValueError(f"{type(model).__name__} is not a causal model that ends in nn.Linear.")
    states = _head_inputs(model, _windows(model, tokenizer, texts))
    groups = np.arange(len(states)).repeat(list(map(len, states)))
    head = _GreedyHead.calibrate(linear, torch.cat(states), groups=groups, **request)
    model.set_output_embeddings(head)
    model.generate = partial(_generate, model)
    return head.report


def restore(model: Any) -> None:
    """Undo :func:`accelerate`. A model that was not accelerated is left as it is."""
    if isinstance(head := model.get_output_embeddings(), _GreedyHead):
        linear = nn.Linear(head.in_features, head.out_features, bias=False, device="meta")
        linear.weight, linear.bias = head.weight, head.bias
        model.set_output_embeddings(linear.train(head.training))
        vars(model).pop("generate", None)


@contextmanager
def greedy() -> Iterator[None]:
    """Use the fast head in direct calls too: for a loop of your own that takes the argmax.

    Only the largest logit is meaningful. The others are finite and below it.
    """
    with _decoding(()):
        yield


class _GreedyHead(FastLinear):
    def forward(self, input: Tensor) -> Tensor:
        if (barred := _barred.get()) is not None:
            logits = super().forward(input)
            if (
                not barred
                or not torch.isin(
                    logits.argmax(-1), input.new_tensor(barred, dtype=torch.long)
                ).any()
            ):
                return logits
        return nn.Linear.forward(self, input)

    def _logits(self, rows: Array, classes: Tensor, exact: Tensor) -> Tensor:
        """Only the largest is read, and estimating the rest would cost more than finding it."""
        lowest = exact.new_full((len(rows), self.out_features), torch.finfo(exact.dtype).min)
        return lowest.scatter_(1, classes, exact)


@contextmanager
def _decoding(barred: tuple[int, ...] | None) -> Iterator[None]:
    before = _barred.set(barred)
    try:
        yield
    finally:
        _barred.reset(before)


def _generate(model: Any, *args: Any, **kwargs: Any) -> Any:
    settings = model.generation_config.to_diff_dict()
    if (config := kwargs.get("generation_config")) is not None:
        settings |= config.to_diff_dict()
    settings |= {name: value for name, value in kwargs.items() if name != "generation_config"}
    barred: tuple[int, ...] | None = None
    if len(args) <= 1 and all(map(_keeps_greedy, settings, settings.values())):
        has_minimum = settings.get("min_length") or settings.get("min_new_tokens")
        ends = settings.get("eos_token_id") if has_minimum else None
        barred = () if ends is None else tuple(torch.as_tensor(ends).flatten().tolist())
    with _decoding(barred):
        return type(model).generate(model, *args, **kwargs)


def _keeps_greedy(name: str, value: Any) -> bool:
    if name in _GREEDY_SETTINGS or name.startswith("_") or value is None or value is False:
        return True
    return name in _ONE_IS_OFF and value == 1


def _windows(model: Any, tokenizer: Any, texts: Iterable[str]) -> list[list[int]]:
    size = min(_WINDOW, getattr(model.config, "max_position_embeddings", _WINDOW))
    windows: list[list[int]] = []
    room = _MAX_TOKENS
    for text in [texts] if isinstance(texts, str) else texts:
        tokens = tokenizer(text, verbose=False)["input_ids"][:room]
        windows += [tokens[start : start + size] for start in range(0, len(tokens), size)]
        if not (room := room - len(tokens)):
            break
    if not windows:
        raise ValueError("There is no text to calibrate on.")
    return windows


@torch.no_grad()
def _head_inputs(model: Any, windows: list[list[int]]) -> list[Tensor]:
    states: list[Tensor] = []

    def record(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        states.append(inputs[0][0].cpu())
        return inputs[0][:, :1]  # the logits are not wanted

    was_training = model.training
    with model.eval().get_output_embeddings().register_forward_pre_hook(record):
        try:
            for window in track(windows, "Reading"):
                model(torch.tensor([window], device=model.device))
        finally:
            model.train(was_training)
    return states
