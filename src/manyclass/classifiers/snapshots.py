"""Copy-on-write, for estimators that change while other threads use them.

An estimator's state is its `__dict__`. A change works on a copy of that, and swaps it in with one
assignment. So a reader needs no lock, and a change that fails leaves nothing behind. A change may
set attributes, but must never alter what one of them holds.
"""

import os
from collections.abc import Callable
from functools import wraps
from threading import Lock, RLock
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

Method = TypeVar("Method", bound=Callable[..., Any])
Model = TypeVar("Model")

_new, _set = object.__new__, object.__setattr__


class _Locks:
    """One for each model that is being changed. Kept apart, a model can be copied and pickled."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._guard, self._by_id = Lock(), WeakValueDictionary[int, Any]()

    def of(self, model: Any) -> Any:
        with self._guard:
            return self._by_id.setdefault(id(model), RLock())


locks = _Locks()
if hasattr(os, "register_at_fork"):  # a child lacks the threads that would release them
    os.register_at_fork(after_in_child=locks.reset)


def snapshot(model: Model) -> Model:
    """Return the model as it is now, to read: no later change reaches it."""
    _set(view := _new(type(model)), "__dict__", model.__dict__)
    return view


def draft_of(model: Model) -> Model:
    """Return the model as it is now, to change: no reader sees it."""
    _set(draft := _new(type(model)), "__dict__", model.__dict__.copy())
    return draft


def reads(method: Method) -> Method:
    """Let a method see one state from start to end."""

    @wraps(method)
    def on_snapshot(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method(snapshot(self), *args, **kwargs)

    return cast(Method, on_snapshot)


def changes(method: Method) -> Method:
    """Let a method that returns `self` take effect whole or not at all, and one at a time."""

    @wraps(method)
    def on_draft(self: Any, *args: Any, **kwargs: Any) -> Any:
        with locks.of(self):
            method(draft := draft_of(self), *args, **kwargs)
            _set(self, "__dict__", draft.__dict__)
        return self

    return cast(Method, on_draft)


def fits(method: Method) -> Method:
    """As `changes`. But a fit that fails leaves no model, which might pass for the new one."""
    whole = changes(method)

    @wraps(method)
    def or_unfitted(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return whole(self, *args, **kwargs)
        except BaseException:
            changes(type(self)._forget)(self)
            raise

    return cast(Method, or_unfitted)
