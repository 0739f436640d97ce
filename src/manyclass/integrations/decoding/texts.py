"""Run a causal model over texts and chats."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from ...format.foreign.layers import evaluating
from ...runtime.progress import track
from .recording import MAX_ROWS, WINDOW

_CHAT_WINDOW = 1024  # an answer cut off from its question would be unlike those to come


@torch.no_grad()
def read(model: Any, tokenizer: Any, texts: Iterable[Any]) -> None:
    if not (windows := list(_windows(model, tokenizer, texts))):
        raise ValueError("There is no text to calibrate on.")
    with evaluating(model):
        for window in track(windows, "Reading"):
            model(torch.tensor([window], device=model.device))


def _windows(model: Any, tokenizer: Any, texts: Iterable[Any]) -> Iterator[list[int]]:
    is_one_chat = isinstance(texts, list) and texts and isinstance(texts[0], Mapping)
    room, longest = MAX_ROWS, getattr(model.config, "max_position_embeddings", _CHAT_WINDOW)
    for text in [texts] if isinstance(texts, str) or is_one_chat else texts:
        if isinstance(text, str):
            size, encoded = WINDOW, tokenizer(text, verbose=False)
        else:
            size, encoded = _CHAT_WINDOW, tokenizer.apply_chat_template(text, return_dict=True)
        size, tokens = min(size, longest), encoded["input_ids"][:room]
        yield from (tokens[start : start + size] for start in range(0, len(tokens), size))
        if not (room := room - len(tokens)):
            return
