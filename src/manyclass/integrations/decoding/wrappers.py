"""Find the transformers models inside a wrapper, such as PEFT's, and the head that they share."""

from typing import Any

from torch import nn


def generators_in(model: Any) -> list[Any]:
    """Return the models that can run `generate`'s loop on the head, outermost first.

    Which of them does is up to the outer ones: BLIP-2 leaves it to its language model, and an
    `EncoderDecoderModel` runs it itself.
    """
    found: list[Any] = [part for part in modules_in(model) if _can_generate(part)]
    asked: list[Any] = [model] if hasattr(model, "get_output_embeddings") else found
    heads = {part.get_output_embeddings() for part in asked} - {None}
    found = [part for part in found if part.get_output_embeddings() in heads]
    if len(heads) != 1 or not found:
        raise ValueError(
            f"{type(model).__name__} must be, or wrap, one transformers model that generates "
            f"through a head, but it has {len(heads) if found else 0}."
        )
    return found


def modules_in(model: Any) -> list[nn.Module]:
    parts = [model] if isinstance(model, nn.Module) else getattr(model, "__dict__", {}).values()
    return list(nn.ModuleList(part for part in parts if isinstance(part, nn.Module)).modules())[1:]


def reader_in(model: Any) -> Any:
    """Return what to call with tokens. PEFT's wrapper may put a learnt prompt before them."""
    adapted = (part for part in modules_in(model) if hasattr(type(part), "active_peft_config"))
    return next(adapted, None) or generators_in(model)[0]


def full_name(layer: Any) -> str:
    """Adapters and quantised layers are often called `Linear` too."""
    return f"{type(layer).__module__}.{type(layer).__qualname__}"


def _can_generate(module: nn.Module) -> bool:
    """Asked of the class, since a wrapper forwards what is asked of it."""
    return all(hasattr(type(module), name) for name in ("_sample", "get_output_embeddings"))
