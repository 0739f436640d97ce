"""A head's place in its model. A search writes no true logits, so nothing there may read them."""

from typing import Any
from weakref import WeakKeyDictionary, ref

import torch
from torch import Tensor, nn

from ...format.foreign.logits import LOGIT_SETTINGS
from .wrappers import full_name

# The `post_forward` of these hooks of Accelerate's passes the output on, at most to another device.
_PASSIVE = {f"accelerate.hooks.{name}.post_forward" for name in ("ModelHook", "AlignDevicesHook")}
# Kept beside the heads, so that a head's copy or pickle does not bring its model along.
_attachments: WeakKeyDictionary[nn.Module, "ref[Attachment]"] = WeakKeyDictionary()


class Attachment:
    """It outlasts a change of head, so that `generate` can still count its steps and say why."""

    def __init__(self, model: Any, head: Any) -> None:
        self.model, self.head = model, head
        self._around = [part for part in model.modules() if head in part.modules()]
        self._probed_biases = [bias.detach().to("cpu", copy=True) for bias in self._biases()]
        self._probed_settings = self._settings()
        _attachments[head] = ref(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _attachments[self.head] = ref(self)

    def obstacle(self) -> str:
        """Return why the head's true output is needed, or nothing if it is not."""
        if (layer := self.model.get_output_embeddings()) is not self.head:
            return f"the head has been replaced by a {full_name(layer)}"
        for now, probed in zip(self._biases(), self._probed_biases, strict=False):
            if now.is_meta or not torch.equal(now.cpu(), probed.to(now.dtype)):
                return "the bias that the model adds after its head has changed"
        if self._settings() != self._probed_settings:
            return "the model's logit scale or soft cap has changed"
        return _reader_of(self.head, self._around)

    def may_change_logits(self) -> bool:
        """Whether the model shows a scale, a soft cap or a bias after its head."""
        return bool(self._probed_biases or self._probed_settings)

    def _settings(self) -> list[tuple[str, float]]:
        """A model reads its scale or its cap from itself, or from its configuration."""
        config = self.model.config
        holders = [*self._around, config, vars(config).get("text_config", config)]
        return [
            (name, value)
            for state in (getattr(holder, "__dict__", {}) for holder in holders)
            for name in sorted(state.keys() & LOGIT_SETTINGS)
            if isinstance(value := state[name], int | float)
        ]

    def _biases(self) -> list[Tensor]:
        """Such as BART's `final_logits_bias`."""
        buffers = (buffer for part in self._around for buffer in part.buffers(recurse=False))
        return [buffer for buffer in buffers if buffer.numel() == self.head.out_features]


def obstacle_around(head: nn.Module) -> str:
    """As its attachment's `obstacle`, for a head that may have none."""
    attachment = _attachments[head]() if head in _attachments else None
    return attachment.obstacle() if attachment else _reader_of(head, [head])


def _reader_of(head: nn.Module, around: list[nn.Module]) -> str:
    if vars(nn.modules.module)["_global_forward_hooks"] or any(map(_has_output_hook, around)):
        return "a forward hook may read or change the logits"
    forward = head.forward
    while inner := _beneath(forward, head):
        forward = inner
    is_original = getattr(forward, "__func__", None) is type(head).forward
    return "" if is_original else "the head's forward has been replaced"


def _has_output_hook(module: nn.Module) -> bool:
    state = vars(module)
    return bool(state["_forward_hooks"]) or ("_hf_hook" in state and _reads(state["_hf_hook"]))


def _reads(hook: Any) -> bool:
    name = f"{hook.post_forward.__module__}.{getattr(hook.post_forward, '__qualname__', '')}"
    if name == "accelerate.hooks.SequentialHook.post_forward":
        return any(map(_reads, hook.hooks))
    return name not in _PASSIVE


def _beneath(forward: Any, head: nn.Module) -> Any:
    """Return what Accelerate or `torch.compile` has wrapped to make this, if either has."""
    if getattr(getattr(forward, "func", None), "__module__", None) == "accelerate.hooks":
        return vars(head)["_old_forward"]
    compiled = getattr(forward, "_torchdynamo_orig_callable", None)
    return compiled if compiled is getattr(forward, "__wrapped__", None) else None
