"""The layer that takes a generative model's head's place."""

import warnings
from collections import Counter
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...format.legacy.layers import upgrade_decoding_head
from ...heads.compressed import index_of
from ...heads.decoding_plan import DecodingPlan
from ...heads.guard import Guard
from ...heads.report import Report
from ...index.links import Link
from ...index.weights.dense import DroppedWeights
from ...runtime.rows import Array
from ..torch import FastLinear, to_numpy
from ..watch import layout_of
from . import after_head
from .attachment import obstacle_around
from .hooks import listener
from .rules import NeedsAllLogitsError, Rules
from .shared import checksum, shared_head, why_copied

is_greedy: ContextVar[bool] = ContextVar("is_greedy", default=False)
_CHANGED = "the weights have changed"


class DecodingHead(FastLinear):
    """Exact, but in the steps of `generate` and under `greedy()`."""

    def __init__(self, linear: nn.Linear, plan: DecodingPlan, audit: float | None) -> None:
        if plan.index.shape != linear.weight.shape or checksum(linear) != plan.checksum:
            raise ValueError("This head was made for other weights than the model's.")
        self._checksum = plan.checksum
        super().__init__(linear, plan.applied_to(shared_head(linear, plan.after)))
        self.after, self.top_k, self.steps = plan.after, plan.top_k, Counter[str]()
        self._audit, self.guard = audit, None if audit is None else Guard(self.compressed, audit)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_decoding_head(state))

    def forward(self, input: Tensor) -> Tensor:
        """A wrapper may still hold this method once `restore` has made the layer plain again."""
        kind = FastLinear if isinstance(self, FastLinear) else nn.Linear
        return kind.forward(self, input)

    @property
    def plan(self) -> DecodingPlan:
        index = index_of(self.compressed)
        index = replace(index, weights=DroppedWeights(*index.shape))
        return DecodingPlan(index, self.compressed.report, self._checksum, self.after, self.top_k)

    @property
    def report(self) -> Report:
        report = super().report
        if not (self.weight.is_cpu and (cause := why_copied(self.weight))):
            return report
        note = f"The head's weights {cause}, so the search keeps a copy of them."
        return replace(report, note=f"{report.note or ''} {note}".lstrip())

    def count(self, reason: str = "") -> None:
        """Count a step: a fast one, unless there is a reason."""
        self.steps[reason] += 1
        if reason and self.steps[reason] == 1:
            warnings.warn(f"manyclass is scoring every token, as {reason}.", stacklevel=2)

    def require_search(self, rules: Rules) -> None:
        if self.weight.is_meta:
            raise NeedsAllLogitsError("the head's weights are offloaded")
        if not self._is_current(self.out_features):  # a step looks at only some tokens' weights
            raise NeedsAllLogitsError(_CHANGED)
        mode = self.report.plan.mode
        if mode == "plain":
            raise NeedsAllLogitsError("its report shows no faster plan")
        if rules.has_beams and (mode == "exact" or self.after.cap):
            cause = "under a soft cap" if self.after.cap else "in an exact plan"
            raise NeedsAllLogitsError(f"beams need probabilities, which are not estimated {cause}")
        is_plain = rules.n_kept == 1 and not rules.shaping
        if not self.weight.is_cpu and (self.guard or not is_plain):
            raise NeedsAllLogitsError("only plain greedy decoding, with no audit, is fast on a GPU")

    def obstacle(self, input: Tensor) -> str:
        """Return why this input cannot be searched, or nothing if it can."""
        if not self._is_current():
            return _CHANGED
        if not self._may_estimate(input) or input.dim() != 3:
            return "the model is training or under autocast"
        if input.is_cpu:
            return "" if np.isfinite(to_numpy(input[:, -1])).all() else "a state is not finite"
        pays = self._device_screen and self._device_screen.pays(input, self.weight)
        return "" if pays else "the plain product is faster for so few rows"

    def best(self, states: Tensor, k: int, normalises: bool) -> tuple[Tensor, Tensor, Any]:
        """Return k or more best tokens, their logits, and if asked the log of the softmax's sum."""
        rows = to_numpy(states)
        if not normalises:
            outputs, tokens = self._best_on_cpu(rows, k, states.dtype)
            return tokens, after_head.apply(self.after, outputs, tokens).float(), 0.0
        if self.guard:
            found = self.guard.top_k(rows, k, True, torch.get_num_threads())
        else:  # a miss in any beam can change the text, and most misses are the router's
            index, link = index_of(self.compressed), Link("softmax", self.compressed.temperature)
            depth = min(k, index.n_competing)
            found = index.most_probable(rows, depth, link, torch.get_num_threads(), routed=False)
        tokens, probabilities = torch.from_numpy(found[0]).long(), torch.from_numpy(found[1])
        outputs = (self.weight[tokens].float() @ states.float()[:, :, None])[..., 0]
        outputs = outputs if self.bias is None else outputs + self.bias[tokens]
        logits = after_head.apply(self.after, outputs.to(states.dtype), tokens).float()
        return tokens, logits, logits[:, :1] - probabilities[:, :1].log()

    def exact(self, states: Tensor, tokens: Any) -> Tensor:
        """Return every row's logits for these sorted tokens."""
        rows = tokens
        if tokens is not ... and tokens[-1] - tokens[0] + 1 == len(tokens):
            rows = slice(tokens[0], tokens[-1] + 1)  # which copies no weight
        bias = None if self.bias is None else self.bias[rows]
        outputs = nn.functional.linear(states, self.weight[rows], bias)
        return after_head.apply(self.after, outputs, tokens).float()

    def greedy_logits(self, input: Tensor) -> Tensor:
        return super()._answer(input)

    def _answer(self, input: Tensor) -> Tensor:
        call: Any = listener.get()
        if getattr(call, "head", None) is self:
            logits = call.logits(input)
        else:
            may_search = is_greedy.get() and not obstacle_around(self)
            logits = self.greedy_logits(input) if may_search else None
        return nn.Linear.forward(self, input) if logits is None else logits

    def _search(self, rows: Array, k: int) -> tuple[Array, Array]:
        return (self.guard or self.compressed).top_k(rows, k, False, torch.get_num_threads())

    def _outputs(self, classes: Array, scores: Array) -> Array:
        """The search counts the model's offset, which the layer does not."""
        offset = self.after.offset
        return scores if offset is None else scores - offset[classes] / self.after.scale

    def _logits(self, rows: Array, classes: Tensor, exact: Tensor) -> Tensor:
        """Only the largest is read, and estimating the rest would cost more than finding it."""
        lowest = exact.new_full((len(rows), self.out_features), torch.finfo(exact.dtype).min)
        return lowest.scatter_(1, classes, exact)

    def _require_same_weights(self) -> None:
        """The plan's checksum has shown it, with no float32 copy."""

    def _has_same_weights(self) -> bool:
        """If they have only moved, the search follows them."""
        if checksum(self) != self._checksum:
            return False
        if not self._watch or self._watch.layout != layout_of(self.weight, self.bias):
            self.compressed = self.plan.applied_to(shared_head(self, self.after))
            self.guard = None if self._audit is None else Guard(self.compressed, self._audit)
        return True
