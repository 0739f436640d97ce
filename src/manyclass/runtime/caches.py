"""Parts that are built when first used, and results that are kept for one job."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

_memory: ContextVar[dict[Any, dict[Any, Any]]] = ContextVar("memory")


@contextmanager
def remembering() -> Iterator[None]:
    """Within it, `memory_of` keeps what it is given, as a fit in several folds needs."""
    token = _memory.set(_memory.get({}))
    try:
        yield
    finally:
        _memory.reset(token)


def memory_of(owner: Any) -> dict[Any, Any]:
    return _memory.get({}).setdefault(owner, {})


class WithCaches:
    """Is copied and pickled without its cached properties: they hold pointers, and are rebuilt."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
