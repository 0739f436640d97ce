"""One call of `generate` on an accelerated model."""

import inspect
from typing import Any

from torch import Tensor

from .attachment import Attachment
from .head import DecodingHead
from .hooks import Hook, listening
from .rules import NeedsAllLogitsError, rules_for
from .step import Stepper

_LOOPS = ("_sample", "_beam_search")
_MODES = ("greedy_search", "sample", "beam_search", "beam_sample")


class GenerateHook(Hook):
    """Stands in for an accelerated model's `generate`."""

    name = "generate"

    def __init__(self, model: Any, head: DecodingHead) -> None:
        super().__init__(model)
        self.attachment = Attachment(model, head)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "seat" in state:  # its name in the pickles of 4c5e634
            state["attachment"] = state.pop("seat")
        vars(self).update(state)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return generate(self.attachment, self.__wrapped__, *args, **kwargs)


def generate(attachment: Attachment, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call the model's own `generate`, and search in the steps that allow it."""
    # The model may have been restored, under a wrapper that still calls here.
    if not isinstance(attachment.head, DecodingHead):
        return method(*args, **kwargs)
    arguments = kwargs
    if len(args) > 1:
        arguments = inspect.signature(method).bind_partial(*args).arguments | kwargs
    with listening(Call(attachment, method, arguments)):
        return method(*args, **kwargs)


class Call:
    """The head hands its input over and returns zeros. One processor then gives the real scores."""

    def __init__(self, attachment: Attachment, method: Any, arguments: dict[str, Any]) -> None:
        self.model, self.models, self.head = attachment.model, [attachment.model], attachment.head
        self._attachment, self._method, self._arguments = attachment, method, arguments
        self._reason, self._is_due = "", False
        self._states: Tensor | None = None

    def on_start(self, config: Any, processors: Any) -> Any:
        head, has_encoder = self.head, self.model.config.is_encoder_decoder
        self._is_due, self._states, self._processors = False, None, processors
        try:
            self._require_standard_loop(config)
            if reason := self._attachment.obstacle():
                raise NeedsAllLogitsError(reason)
            self._rules = rules_for(config, processors, head.top_k, has_encoder, head.out_features)
            head.require_search(self._rules)
        except NeedsAllLogitsError as error:
            self._reason = str(error)
            return processors
        self._reason, self._stepper = "", Stepper(head, self._rules)
        return type(processors)([self._process]) if head.weight.is_cpu else processors

    def on_step(self, tokens: Tensor) -> None:
        if self._reason:  # counted here, since the head may never be reached
            self.head.count(self._reason)
        self._is_due = hasattr(self, "_processors") and not self._reason

    def logits(self, input: Tensor) -> Tensor | None:
        """Return what stands for the head's output, or None if the real one is needed."""
        if not self._is_due:  # the model was called for something else
            return None
        self._is_due, self._states = False, None
        if reason := self.head.obstacle(input):
            self.head.count(reason)
            return None
        if not input.is_cpu:
            self.head.count()
            return self.head.greedy_logits(input)
        self._states = input[:, -1]
        return input.new_zeros((*input.shape[:-1], self.head.out_features))

    def _process(self, sequences: Tensor, scores: Tensor) -> Tensor:
        states, self._states = self._states, None
        if states is not None:
            try:
                if scores.device != states.device:
                    raise NeedsAllLogitsError("the head and the prompt are on different devices")
                scores = self._stepper.scores(sequences, states)
            except NeedsAllLogitsError as error:
                self.head.count(str(error))
                scores = self.head.exact(states, ...).to(scores.device)
                scores = scores.log_softmax(-1) if self._rules.has_beams else scores
            else:
                self.head.count()
                return scores
        return self._processors(sequences, scores)

    def _require_standard_loop(self, config: Any) -> None:
        mode = config.get_generation_mode(self._arguments.get("assistant_model"))
        owners = {getattr(type(self.model), name).__module__ for name in _LOOPS}
        is_replaced = getattr(self._method, "__func__", None) is not type(self.model).generate
        is_custom = is_replaced or self._arguments.get("custom_generate")
        if is_custom or owners != {"transformers.generation.utils"}:
            raise NeedsAllLogitsError("the decoding loop is not transformers' own")
        if mode not in _MODES:
            raise NeedsAllLogitsError(f"the mode is {mode.value.replace('_', ' ')}")
