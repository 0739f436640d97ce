"""Faster decoding for a transformers model that ends in a linear head."""

import inspect
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from ..format.file import load_decoding_plan, save_part
from ..format.foreign.layers import require_linear
from ..heads.guard import check_audit
from ..heads.report import Report
from ..runtime.rows import check_count
from ..tuning.request import Request
from .decoding.call import Call
from .decoding.fitting import fit
from .decoding.head import DecodingHead, is_greedy
from .decoding.hooks import listening, remove_hooks
from .decoding.recording import Recorder
from .decoding.texts import read

__all__ = ["accelerate", "calibrating", "greedy", "restore", "save_head", "stats"]

_GreedyHead = DecodingHead  # as release 0.1.0's pickles name it
_OPTIONS = {
    *("agreement", "agreement_at", "rank", "shortlist", "screen", "batch_size"),
    *("random_state", "n_jobs"),
}


@dataclass(frozen=True)
class Stats:
    """What `generate` has done since the model was accelerated. A step is one call of the head.

    Attributes
    ----------
    fast_steps, exact_steps : int
    reasons : for each reason that every token was scored, how many steps it held for
    agreement : on the audited steps' rows, or None without `audit` or before the first
    report : the head's, from calibration
    """

    fast_steps: int
    exact_steps: int
    reasons: dict[str, int]
    agreement: float | None
    report: Report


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
    """Swap the model's head in place for one that `generate` can search. Return its report.

    A step that cannot be searched gets exact logits, and warns once with the reason. So do direct
    calls, such as for the loss, but without a warning.

    Parameters
    ----------
    model, tokenizer
    texts : strings, or chats as lists of messages
        What a causal model is calibrated on. Up to 40,000 tokens are used, and 20,000 give a fast
        plan. For any other model, see :func:`calibrating`.
    top_k : int, optional
        Opts in to sampling among up to this many tokens, penalties, biases, beams and drafting.
        Without it only greedy decoding is fast.
    audit : float, optional
        The share of rows that a :class:`manyclass.Guard` checks.
    head : path, optional
        What :func:`save_head` wrote, in place of the texts. Its `top_k` is the default.
    **request
        Such as `agreement`, for :func:`manyclass.compress`.
    """
    _check(model, top_k, audit, request)
    if head is not None:
        if texts is not None or request:
            raise ValueError(
                "A saved head is already calibrated: give only top_k and audit with it."
            )
        layer = DecodingHead(model.get_output_embeddings(), load_decoding_plan(Path(head)), audit)
        layer.top_k = top_k or layer.top_k
        return _install(model, layer)
    if tokenizer is None or texts is None:
        raise ValueError("accelerate needs a tokenizer and texts, or a saved head=.")
    if model.config.is_encoder_decoder:
        raise ValueError(
            f"{type(model).__name__} is not a causal model, so texts alone cannot calibrate it: "
            "run it under `with calibrating(model):`."
        )
    with _calibrating(model, False, top_k, audit, request):
        read(model, tokenizer, texts)
    return stats(model).report


@contextmanager
def calibrating(
    model: Any, *, top_k: int | None = None, audit: float | None = None, **request: Any
) -> Iterator[None]:
    """Record the model's calls in this block, which are exact, and accelerate it at the end.

    Use inputs and settings like those to come: some thousands of tokens, from dozens of prompts
    or more. The arguments are :func:`accelerate`'s, and ``stats(model).report`` is its result.
    """
    _check(model, top_k, audit, request)
    with _calibrating(model, True, top_k, audit, request):
        yield


def restore(model: Any) -> None:
    """Undo :func:`accelerate`. A model that was not accelerated is left as it is."""
    if isinstance(head := model.get_output_embeddings(), DecodingHead):
        linear = nn.Linear(head.in_features, head.out_features, bias=False, device="meta")
        linear.weight, linear.bias = head.weight, head.bias
        model.set_output_embeddings(linear.train(head.training))
        vars(model).pop("generate", None)
    remove_hooks(model)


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
    return Stats(head.steps[""], sum(reasons.values()), reasons, agreement, head.report)


def _check(model: Any, top_k: Any, audit: Any, request: dict[str, Any]) -> None:
    """Before any slow work."""
    if type(linear := model.get_output_embeddings()) not in (nn.Linear, DecodingHead):
        raise ValueError(
            f"{type(model).__name__} must end in a plain nn.Linear, not {type(linear).__name__}: "
            "leave the head out of any quantisation, and merge any adapter."
        )
    require_linear(linear)
    if top_k is not None:
        check_count(top_k, "top_k")
    if audit is not None:
        check_audit(audit)
    if refused := request.keys() - _OPTIONS:
        raise TypeError(f"A model's head cannot be compressed with {min(refused)}=.")
    Request(**{name: request[name] for name in request.keys() - {"random_state", "n_jobs"}})


@contextmanager
def _calibrating(
    model: Any, wants_logits: bool, top_k: int | None, audit: float | None, request: dict[str, Any]
) -> Iterator[None]:
    restore(model)
    recorder = Recorder(model, wants_logits)
    try:
        with recorder.recording():
            yield
    finally:
        remove_hooks(model)
    _install(model, fit(model.get_output_embeddings(), recorder, top_k, audit, request))


def _install(model: Any, head: DecodingHead) -> Report:
    model.set_output_embeddings(head)
    model.generate = partial(_generate, model)
    return head.report


def _head_of(model: Any) -> DecodingHead:
    if not isinstance(head := model.get_output_embeddings(), DecodingHead):
        raise ValueError("This model has not been accelerated.")
    return head


def _generate(model: Any, *args: Any, **kwargs: Any) -> Any:
    generate, arguments = type(model).generate, kwargs
    if len(args) > 1:
        arguments = inspect.signature(generate).bind_partial(model, *args).arguments | kwargs
    with listening(Call(model, model.get_output_embeddings(), arguments)):
        return generate(model, *args, **kwargs)
