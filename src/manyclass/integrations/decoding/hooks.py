"""The two places where `generate` shows what it is about to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from torch import Tensor


class Listener(Protocol):
    model: Any

    def on_start(self, config: Any, processors: Any) -> Any:
        """Given the settled configuration and logits processors, return the processors to use."""

    def on_step(self, tokens: Tensor) -> None:
        """The model's next call is to continue these sequences."""


listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class _Hook:
    """Stands in for one model's method. Unlike a closure, it can be copied and pickled."""

    def __init__(self, model: Any, name: str) -> None:
        self.model, self.was_own = model, name in vars(model)
        self.__wrapped__ = getattr(model, name)  # `generate` reads its signature

    @property
    def listener(self) -> Listener | None:
        return own if (own := listener.get()) and own.model is self.model else None


class _StartHook(_Hook):
    def __call__(self, generation_config: Any, *args: Any, **kwargs: Any) -> Any:
        processors = self.__wrapped__(generation_config, *args, **kwargs)
        return own.on_start(generation_config, processors) if (own := self.listener) else processors


class _StepHook(_Hook):
    def __call__(self, input_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
        if own := self.listener:
            own.on_step(input_ids)
        return self.__wrapped__(input_ids, *args, **kwargs)


_HOOKS = {"_get_logits_processor": _StartHook, "prepare_inputs_for_generation": _StepHook}


@contextmanager
def listening(own: Listener) -> Iterator[None]:
    """Hooks stay afterwards, since another thread may be using them."""
    for name, hook in _HOOKS.items():
        if hasattr(own.model, name) and not isinstance(getattr(own.model, name), hook):
            setattr(own.model, name, hook(own.model, name))
    before = listener.set(own)
    try:
        yield
    finally:
        listener.reset(before)


def remove_hooks(model: Any) -> None:
    for name in _HOOKS:
        if isinstance(hook := vars(model).get(name), _Hook):
            delattr(model, name)
            if hook.was_own:
                setattr(model, name, hook.__wrapped__)
