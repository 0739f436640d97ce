"""From recorded rows to a head."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn

from ...format.foreign.layers import evaluating
from ...heads.compressed import CompressedHead, index_of, request_of
from ...heads.decoding_plan import AfterHead, DecodingPlan
from ...index.screen.screen import nbytes
from ...runtime.rows import Array
from ...tuning.compress import compress
from ...tuning.measure.figures import timed
from ...tuning.rows.sample import Sample
from ..torch import to_numpy
from .after_head import are_alike
from .attachment import Attachment
from .head import DecodingHead
from .recording import Recorder
from .shared import checksum, shared_head
from .wrappers import generators_in

_LARGEST_SCREEN = 0.3  # of the head in float32: a model's memory is dearer than its head's last µs


def fit(
    linear: nn.Linear,
    recorder: Recorder,
    top_k: int | None,
    audit: float | None,
    request: dict[str, Any],
) -> DecodingHead:
    states, groups = recorder.rows_and_groups()
    if (after := recorder.after) is None:
        raise ValueError("Only the head was called: call the model itself, or its generate.")
    X, options = to_numpy(states), dict[str, Any](batch_size=1) | request
    fast = _slimmed(compress(shared_head(linear, after), X, groups=groups, **options), X)
    plan = DecodingPlan(index_of(fast), fast.report, checksum(linear), after, top_k)
    head = DecodingHead(linear, plan, audit)
    if after.offset is None:  # the kernels read only the layer's own bias
        head._plan_for_its_device(Sample(X, None, groups), request)
    return head


def require_same_after_head(model: Any, saved: AfterHead) -> None:
    """Probe the model on one token, if it or a saved head shows a change to the logits."""
    generator = generators_in(model)[0]
    attachment = Attachment(generator, generator.get_output_embeddings())
    is_plain = are_alike(saved, AfterHead()) and not attachment.may_change_logits()
    if is_plain or generator.main_input_name != "input_ids":
        return
    token = torch.zeros((1, 1), dtype=torch.long, device=generator.device)
    inputs = {"decoder_input_ids": token} if generator.config.is_encoder_decoder else {}
    with torch.no_grad(), evaluating(generator), (recorder := Recorder(model)).recording():
        generator(input_ids=token, **inputs)
    if recorder.after is None or not are_alike(saved, recorder.after):
        raise ValueError(
            "This head was made for another logit scale, soft cap or bias than the model's."
        )


def _slimmed(fast: CompressedHead, X: Array) -> CompressedHead:
    """Refinement only saves time, so it can go. A scan in 4 bits is lost without it, and goes."""
    screen = (index := index_of(fast)).screen
    if not screen or nbytes(screen) <= _LARGEST_SCREEN * 4 * fast.n_classes * fast.n_features:
        return fast
    if index.plan.mode == "exact" and screen.refinements:
        screen = screen.scanning(screen.refinements[-1])
    index = index.with_screen(replace(screen, refinements=()))
    return timed(fast.head, index, request_of(fast), fast.report, X)
