"""Stand-ins for the methods of a model where `generate` shows what it is about to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from torch import Tensor


class Listener(Protocol):
    """What follows the calls of `generate` on some models."""

    models: list[Any]

    def on_start(self, config: Any, processors: Any) -> Any:
        """Given the settled configuration and logits processors, return the processors to use."""

    def on_step(self, tokens: Tensor) -> None:
        """The model's next call is to continue these sequences."""


listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Hook:
    """Stands in for one model's method. Unlike a closure, it can be copied and pickled."""

    name: str

    def __init__(self, model: Any) -> None:
        self.model, self.was_own = model, self.name in vars(model)
        self.__wrapped__ = getattr(model, self.name)  # `generate` reads its signature

    def attach(self) -> None:
        if not isinstance(vars(self.model).get(self.name), type(self)):
            setattr(self.model, self.name, self)

    @property
    def listener(self) -> Listener | None:
        current = listener.get()
        return current if current and self.model in current.models else None


class _StartHook(Hook):
    """Tells the listener that a decoding loop begins."""

    name = "_get_logits_processor"

    def __call__(self, generation_config: Any, *args: Any, **kwargs: Any) -> Any:
        processors = self.__wrapped__(generation_config, *args, **kwargs)
        if not (current := self.listener):
            return processors
        _StepHook(self.model).attach()  # only now, as PEFT replaces that method in each call
        return current.on_start(generation_config, processors)


class _StepHook(Hook):
    """Tells the listener that a step begins."""

    name = "prepare_inputs_for_generation"

    def __call__(self, input_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
        if current := self.listener:
            current.on_step(input_ids)
        return self.__wrapped__(input_ids, *args, **kwargs)


@contextmanager
def listening(current: Listener) -> Iterator[None]:
    """Hooks stay afterwards, since another thread may be using them."""
    for model in current.models:
        _StartHook(model).attach()
    before = listener.set(current)
    try:
        yield
    finally:
        listener.reset(before)


def remove_hooks(model: Any) -> None:
    """Accelerate may have moved one to another name."""
    for name, hook in list(vars(model).items()):
        if isinstance(hook, Hook):
            delattr(model, name)
            if hook.was_own or name != hook.name:
                setattr(model, name, hook.__wrapped__)
