"""Faster decoding for a transformers model that ends in a linear head."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import MethodType
from typing import Any

from torch import nn

from ..format.file import load_decoding_plan, save_part
from ..format.foreign.layers import require_linear
from ..heads.guard import check_audit
from ..heads.promise import Request
from ..heads.report import Report
from ..runtime.rows import check_count
from .decoding.attachment import Attachment
from .decoding.call import GenerateHook, generate
from .decoding.fitting import fit, require_same_after_head
from .decoding.head import DecodingHead, is_greedy
from .decoding.hooks import remove_hooks
from .decoding.recording import Recorder
from .decoding.swap import bare, become, revert
from .decoding.texts import read
from .decoding.wrappers import full_name, generators_in, modules_in, reader_in

__all__ = ["accelerate", "calibrating", "greedy", "restore", "save_head", "stats"]

_GreedyHead = DecodingHead  # as release 0.1.0's pickles name it
_OPTIONS = {
    *("agreement", "agreement_at", "proved", "rank", "shortlist", "screen", "batch_size"),
    *("random_state", "n_jobs"),
}
_DEFAULT_TOP_K = 50  # what `generate` samples among when nothing says otherwise


@dataclass(frozen=True)
class Stats:
    """What `generate` has done since the model was accelerated. A step is one call of the head.

    Attributes
    ----------
    fast_steps, exact_steps : int
    reasons : for each reason that every token was scored, how many steps it held for
    agreement : on the audited steps' rows, or None without `audit` or before the first
    report : the head's, from calibration
    top_k : the most tokens that a fast step can keep, as given or chosen
    """

    fast_steps: int
    exact_steps: int
    reasons: dict[str, int]
    agreement: float | None
    report: Report
    top_k: int | None = None


def accelerate(
    model: Any,
    tokenizer: Any = None,
    texts: Iterable[Any] | None = None,
    *,
    top_k: int | None = None,
    audit: float | None = None,
    head: str | os.PathLike[str] | None = None,
    **request: Any,
) -> Report:
    """Make the model's head, in place, one that `generate` can search. Return its report.

    A step that cannot be searched gets exact logits, and warns once with the reason. So do direct
    calls, such as for the loss, but without a warning.

    Parameters
    ----------
    model : a transformers model, or a wrapper around one, such as PEFT's
    tokenizer
    texts : strings, or chats as lists of messages
        What a causal model is calibrated on. Up to 40,000 tokens are used, and 20,000 give a fast
        plan. For any other model, see :func:`calibrating`.
    top_k : int, optional
        Sampling among up to this many tokens is fast. The default is the `top_k` of the model's
        generation config, or else transformers' own 50. :func:`stats` gives the one in use.
    audit : float, optional
        The share of rows that a :class:`manyclass.Guard` checks.
    head : path, optional
        What :func:`save_head` wrote, in place of the texts. Its `top_k` is the default.
    **request
        Such as `agreement`, for :func:`manyclass.compress`.
    """
    linear = _checked_head(model, top_k, audit, request)
    if head is not None:
        if texts is not None or request:
            raise ValueError(
                "A saved head is already calibrated: give only top_k and audit with it."
            )
        layer = DecodingHead(bare(linear), load_decoding_plan(Path(head)), audit)
        layer.top_k = top_k or layer.top_k
        restore(model)
        require_same_after_head(model, layer.after)
        _install(model, layer)
        return stats(model).report
    if tokenizer is None or texts is None:
        raise ValueError("accelerate needs a tokenizer and texts, or a saved head=.")
    if (reader := reader_in(model)).config.is_encoder_decoder:
        raise ValueError(
            f"{type(model).__name__} is not a causal model, so texts alone cannot calibrate it: "
            "run it under `with calibrating(model):`."
        )
    with _calibrating(model, False, top_k, audit, request):
        read(reader, tokenizer, texts)
    return stats(model).report


@contextmanager
def calibrating(
    model: Any, *, top_k: int | None = None, audit: float | None = None, **request: Any
) -> Iterator[None]:
    """Record the model's calls in this block, which are exact, and accelerate it at the end.

    Use inputs and settings like those to come: some thousands of tokens, from dozens of prompts
    or more. The arguments are :func:`accelerate`'s, and ``stats(model).report`` is its result.
    """
    _checked_head(model, top_k, audit, request)
    with _calibrating(model, True, top_k, audit, request):
        yield


def restore(model: Any) -> None:
    """Undo :func:`accelerate`. A model that was not accelerated is left as it is."""
    for module in modules_in(model):
        hook = vars(module).get("generate")
        if getattr(hook, "func", None) is _generate:
            del module.generate
        remove_hooks(module)
        # The head may have left the model since, or now lie under an adapter.
        layer = hook.attachment.head if isinstance(hook, GenerateHook) else module
        if type(layer) is DecodingHead:
            revert(layer)


@contextmanager
def greedy() -> Iterator[None]:
    """Use the fast head in direct calls too: for a loop of your own that takes the argmax.

    Only the largest logit is meaningful. The others are finite and below it.
    """
    before = is_greedy.set(True)
    try:
        yield
    finally:
        is_greedy.reset(before)


def save_head(model: Any, path: str | os.PathLike[str]) -> None:
    """Save what calibration found, for ``accelerate(model, head=path)``. It holds no weights."""
    save_part(_head_of(model).plan, Path(path))


def stats(model: Any) -> Stats:
    """Return how many steps of `generate` were fast, and why the others were not."""
    head = _head_of(model)
    reasons = {reason: n for reason, n in head.steps.most_common() if reason}
    agreement = head.guard.report.agreement if head.guard else None
    n_fast, n_exact = head.steps[""], sum(reasons.values())
    return Stats(n_fast, n_exact, reasons, agreement, head.report, head.top_k)


def _checked_head(model: Any, top_k: Any, audit: Any, request: dict[str, Any]) -> nn.Linear:
    """Before any slow work."""
    linear = generators_in(model)[0].get_output_embeddings()
    if type(linear) not in (nn.Linear, DecodingHead):
        raise ValueError(
            f"{type(model).__name__} must end in a plain nn.Linear, not {full_name(linear)}: "
            "leave the head out of any quantisation, and merge any adapter on it."
        )
    if not isinstance(linear.weight, nn.Parameter):
        raise ValueError("A hook computes the head's weights, as in pruning: make them permanent.")
    require_linear(bare(linear))
    if top_k is not None:
        check_count(top_k, "top_k")
    if audit is not None:
        check_audit(audit)
    if refused := request.keys() - _OPTIONS:
        raise TypeError(f"A model's head cannot be compressed with {min(refused)}=.")
    Request(**{name: request[name] for name in request.keys() - {"random_state", "n_jobs"}})
    return linear


@contextmanager
def _calibrating(
    model: Any, wants_logits: bool, top_k: int | None, audit: float | None, request: dict[str, Any]
) -> Iterator[None]:
    restore(model)
    recorder = Recorder(model, wants_logits)
    with recorder.recording():
        yield
    generator = recorder.models[0]
    top_k = top_k or _configured_top_k(model, generator)
    _install(model, fit(bare(generator.get_output_embeddings()), recorder, top_k, audit, request))


def _configured_top_k(model: Any, generator: Any) -> int:
    """A wrapper's own configuration, as PEFT's, overrides the model's."""
    config = getattr(model, "generation_config", None) or generator.generation_config
    return config.top_k or _DEFAULT_TOP_K


def _install(model: Any, head: DecodingHead) -> None:
    generators = generators_in(model)
    become(layer := generators[0].get_output_embeddings(), head)
    layer.train(generators[-1].training)  # a resized head is born in training mode
    for generator in generators:
        GenerateHook(generator, layer).attach()


def _head_of(model: Any) -> DecodingHead:
    """It is the one that was calibrated, even if another has taken its place."""
    generator = generators_in(model)[0]
    hook = generator.generate
    head = (
        hook.attachment.head
        if isinstance(hook, GenerateHook)
        else generator.get_output_embeddings()
    )
    if not isinstance(head, DecodingHead):
        raise ValueError("This model has not been accelerated.")
    return head


def _generate(model: Any, *args: Any, **kwargs: Any) -> Any:
    """What stands for `generate` in release 0.1.0's pickles."""
    attachment = Attachment(model, model.get_output_embeddings())
    return generate(attachment, MethodType(type(model).generate, model), *args, **kwargs)
