"""The rows that reach a model's head in real calls."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...heads.decoding_plan import AfterHead
from ...runtime.rows import Array
from .after_head import probe
from .hooks import Hook, listening, remove_hooks
from .wrappers import generators_in

MAX_ROWS = 40_000
WINDOW = 128  # tokens of one text that count as a group of dependent rows


class _Tap(Hook):
    """Shows a module's calls to a recorder, even those that go around PyTorch's own hooks."""

    def __init__(self, module: nn.Module, on_call: Callable[..., Any]) -> None:
        # Beneath Accelerate's hook, which may change the input.
        self.name = "_old_forward" if "_old_forward" in vars(module) else "forward"
        super().__init__(module)
        self._on_call: Callable[..., Any] | None = on_call

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._on_call:
            args = self._on_call(self.model, args, kwargs) or args
        return self.__wrapped__(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        """A copy of the model, or its pickle, must not hold the recorded rows."""
        return vars(self) | {"_on_call": None}


class Recorder:
    """Padding and finished sequences are left out, as no answer to theirs is ever read."""

    def __init__(self, model: Any, wants_logits: bool = True) -> None:
        self.models = generators_in(model)
        self._linear = self.models[0].get_output_embeddings()
        self.after: AfterHead | None = None
        self._wants_logits, self._is_probing = wants_logits, False
        self._rows: list[Tensor] = []
        self._groups: list[Tensor] = []
        self._n_rows = self._n_calls = 0
        self._step: Tensor | None = None
        self._mask: Tensor | None = None
        self._prompt_length, self._copies, self._ends = 0, 1, torch.empty(0)

    @contextmanager
    def recording(self) -> Iterator[None]:
        try:
            _Tap(self._linear, self._on_head).attach()
            for model in self.models:
                _Tap(model, self._on_model).attach()
            with listening(self):
                yield
        finally:
            for module in (self._linear, *self.models):
                remove_hooks(module)

    def rows_and_groups(self) -> tuple[Tensor, Array]:
        if not self._n_rows:
            raise ValueError(
                "The model's head was never called, so there is nothing to learn from."
            )
        groups = np.unique(torch.cat(self._groups).numpy(), axis=0, return_inverse=True)[1]
        return torch.cat(self._rows), groups.ravel()

    def on_start(self, config: Any, processors: Any) -> Any:
        self._n_calls, self._prompt_length = self._n_calls + 1, 0
        self._copies = max(config.num_beams or 1, config.num_return_sequences or 1)
        self._ends = torch.as_tensor([] if config.eos_token_id is None else config.eos_token_id)
        return processors

    def on_step(self, tokens: Tensor) -> None:
        self._step, self._prompt_length = tokens.cpu(), self._prompt_length or tokens.size(-1)

    def _on_model(self, model: Any, args: Any, kwargs: dict[str, Any]) -> None:
        if self._is_probing:
            return
        prefix = "decoder_" if model.config.is_encoder_decoder else ""
        self._mask = kwargs.get(f"{prefix}attention_mask")
        if self.after is None:
            self._is_probing = True
            try:
                self.after = probe(
                    type(model).__name__,
                    lambda outputs: self._logits_from(model, outputs, args, kwargs),
                    self._linear.weight,
                )
            finally:
                self._is_probing = False

    @torch.no_grad()
    def _logits_from(
        self, model: Any, outputs: Tensor, args: Any, kwargs: dict[str, Any]
    ) -> Tensor:
        def replace(_: nn.Module, inputs: Any, real: Tensor) -> Tensor:
            return outputs.repeat(*real.shape[:-1], 1)

        caches = {name: part for name, part in kwargs.items() if "Cache" in type(part).__name__}
        kwargs = kwargs | copy.deepcopy(caches) | {"return_dict": True}
        with self._linear.register_forward_hook(replace):
            return model.forward(*args, **kwargs).logits.flatten(0, -2)[-1]

    def _on_head(self, _: nn.Module, inputs: tuple[Tensor], kwargs: Any) -> tuple[Tensor] | None:
        if self._is_probing:
            return None
        if self._n_rows < MAX_ROWS:
            self._record(inputs[0].detach().cpu().reshape(len(inputs[0]), -1, inputs[0].size(-1)))
        return None if self._wants_logits else (inputs[0][:, :1],)

    def _record(self, states: Tensor) -> None:
        tokens, self._step = self._step, None
        if tokens is None:  # a direct call
            self._n_calls += 1
            texts, places = torch.arange(len(states)), torch.arange(states.size(1))
            counts = torch.ones(states.shape[:2], dtype=torch.bool)
            if self._mask is not None and self._mask.shape == counts.shape:
                counts = self._mask.bool().cpu()
        else:
            states, texts = states[:, -1:], torch.arange(len(states)) // self._copies
            places = torch.tensor([tokens.size(-1) - self._prompt_length])
            counts = ~torch.isin(tokens[:, self._prompt_length :], self._ends).any(1, keepdim=True)
        keys = torch.broadcast_tensors(
            torch.tensor(self._n_calls), texts[:, None], places // WINDOW
        )
        self._rows.append(states[counts][: MAX_ROWS - self._n_rows])
        self._groups.append(torch.stack(keys, -1)[counts][: MAX_ROWS - self._n_rows])
        self._n_rows += len(self._rows[-1])
