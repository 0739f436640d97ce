"""What one call of `generate` reads of the logits, and so whether a search can stand in."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

# Each of these shapes a token's score from that score alone, and keeps a higher one higher.
_LENGTHS = {"MinLengthLogitsProcessor", "MinNewTokensLengthLogitsProcessor"}
_FORMATS = {  # which an encoder-decoder cannot do without
    *("SuppressTokensLogitsProcessor", "SuppressTokensAtBeginLogitsProcessor"),
    *("ForcedBOSTokenLogitsProcessor", "ForcedEOSTokenLogitsProcessor"),
    "WhisperTimeStampLogitsProcessor",
}
_PENALTIES = {
    *("RepetitionPenaltyLogitsProcessor", "EncoderRepetitionPenaltyLogitsProcessor"),
    *("NoRepeatNGramLogitsProcessor", "EncoderNoRepeatNGramLogitsProcessor"),
    *("SequenceBiasLogitsProcessor", "NoBadWordsLogitsProcessor", "InfNanRemoveLogitsProcessor"),
    *("PrefixConstrainedLogitsProcessor", "ExponentialDecayLengthPenalty"),
}
_SHAPING = _LENGTHS | _FORMATS | _PENALTIES
# These treat all tokens alike, so after a cut to the best few they need see no others.
_TEMPERATURE = "TemperatureLogitsWarper"
_TOP_K = "TopKLogitsWarper"
_NORMALISE = "LogitNormalization"
_CUTS = {
    *("TopPLogitsWarper", "MinPLogitsWarper", "TypicalLogitsWarper"),
    *("EpsilonLogitsWarper", "EtaLogitsWarper"),
}
_UNCUT = "generate samples with no top_k"
_DRAFT_TOKENS = 8  # a draft stops when it is unsure, which its best token alone cannot show


class NeedsAllLogitsError(Exception):
    """Its text is the reason."""


@dataclass(frozen=True, eq=False)
class Rules:
    """How many tokens a step keeps, and the processors that run before and after that cut."""

    n_kept: int  # of a row's best tokens, once shaped
    shaping: list[Any]
    finishing: list[Any]
    always_scored: Tensor  # tokens that a processor reads in another way
    has_beams: bool  # which compare log-probabilities
    renormalises: bool  # over all tokens, once shaped


def rules_for(
    config: Any, processors: list[Any], top_k: int | None, has_encoder: bool, n_tokens: int
) -> Rules:
    returns_scores = config.return_dict_in_generate and (
        config.output_scores or config.output_logits
    )
    if returns_scores and not (config.is_assistant and top_k):
        raise NeedsAllLogitsError("scores are returned")
    processors = [processor for processor in processors if not _is_neutral(processor)]
    shaping = list(takewhile(lambda processor: _name(processor) in _SHAPING, processors))
    finishing, has_beams = processors[len(shaping) :], (config.num_beams or 1) > 1
    if top_k is None:  # a head that was saved with none
        _require_plain_greedy(config, processors, has_encoder)

    if cut := _first_cut(finishing):
        n_kept = cut
    elif config.do_sample:
        raise NeedsAllLogitsError(_UNCUT)
    elif has_beams:
        n_ends = 0 if config.eos_token_id is None else torch.as_tensor(config.eos_token_id).numel()
        n_kept = max(2, 1 + n_ends) * config.num_beams
    else:
        n_kept = min(_DRAFT_TOKENS, top_k or 1) if config.is_assistant else 1
    if n_kept > (top_k or 1):
        raise NeedsAllLogitsError(f"the best {n_kept} tokens are read, and top_k is {top_k}")

    renormalises = has_beams and not cut and _NORMALISE in map(_name, finishing)
    if renormalises:
        finishing = [processor for processor in finishing if _name(processor) != _NORMALISE]
    always_scored = _always_scored(shaping, n_tokens)
    return Rules(min(n_kept, n_tokens), shaping, finishing, always_scored, has_beams, renormalises)


def _require_plain_greedy(config: Any, processors: list[Any], has_encoder: bool) -> None:
    harmless = _LENGTHS | _FORMATS if has_encoder else _LENGTHS
    uses = ["sampling"] * bool(config.do_sample) + ["beam search"] * ((config.num_beams or 1) > 1)
    if uses := uses + [name for name in map(_name, processors) if name in _SHAPING - harmless]:
        raise NeedsAllLogitsError(f"{uses[0]} needs the model to be accelerated with top_k=")


def _always_scored(shaping: list[Any], n_tokens: int) -> Tensor:
    tokens = [torch.empty(0, dtype=torch.long)]
    for processor in shaping:
        if _name(processor) == "WhisperTimeStampLogitsProcessor":  # it sums their probabilities
            tokens.append(torch.arange(processor.timestamp_begin, n_tokens))
        if _name(processor) == "ExponentialDecayLengthPenalty":  # it can lift a lower score higher
            tokens.append(processor.eos_token_id.flatten().cpu())
    return torch.cat(tokens).unique()


def _name(processor: Any) -> str:
    """Only transformers' own classes are known: a subclass may do anything."""
    kind = processor if hasattr(processor, "__qualname__") else type(processor)
    is_known = kind.__module__ == "transformers.generation.logits_process"
    return kind.__name__ if is_known else f"{kind.__module__}.{kind.__qualname__}"


def _is_neutral(processor: Any) -> bool:
    lists = (
        getattr(processor, name, None) for name in ("suppress_tokens", "begin_suppress_tokens")
    )
    return _name(processor) in _FORMATS and any(ids is not None and not len(ids) for ids in lists)


def _first_cut(finishing: list[Any]) -> int | None:
    cut = None
    for processor in finishing:
        name = _name(processor)
        if name in _CUTS and not cut:
            raise NeedsAllLogitsError(_UNCUT)
        is_cut = name == _TOP_K or name in _CUTS
        if not (
            processor.filter_value == -torch.inf if is_cut else name in (_TEMPERATURE, _NORMALISE)
        ):
            raise NeedsAllLogitsError(f"{name} may read every logit")
        cut = cut or (processor.top_k if name == _TOP_K else None)
    return cut
