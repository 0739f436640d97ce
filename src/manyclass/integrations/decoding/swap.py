"""Change what a layer is, in place, so that its hooks and every reference to it stay good."""

from types import MethodType
from typing import Any

from torch import nn

# Where Accelerate keeps a layer's `forward`, while its hook is on and afterwards.
_FORWARDS = ("_old_forward", "forward")
_INHERITED = "_names_before_manyclass"


def bare(layer: nn.Linear) -> nn.Linear:
    """Return a plain layer with the same parameters, and no hooks."""
    twin = nn.Linear(layer.weight.size(1), layer.weight.size(0), bias=False, device="meta")
    twin.weight, twin.bias = layer.weight, layer.bias
    return twin.train(layer.training)


def become(layer: nn.Linear, head: nn.Linear) -> None:
    """Give the layer the head's class, and the state that it lacks."""
    state = vars(head) | vars(layer) | {_INHERITED: set(vars(layer))}
    _recast(layer, type(head), state)


def revert(head: nn.Linear) -> None:
    kept = {*vars(bare(head)), *vars(head).get(_INHERITED, ()), *_FORWARDS, "_hf_hook"}
    _recast(head, nn.Linear, {name: part for name, part in vars(head).items() if name in kept})


def _recast(layer: Any, kind: type[nn.Linear], state: dict[str, Any]) -> None:
    for name in _FORWARDS:
        if getattr(state.get(name), "__func__", None) is type(layer).forward:
            state[name] = MethodType(kind.forward, layer)
    vars(layer).clear()
    layer.__class__ = kind
    layer.__setstate__(state)
