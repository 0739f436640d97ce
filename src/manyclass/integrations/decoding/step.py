"""One step's processed scores, from a search for the best tokens.

Tokens that were not found stand at the last found one's score, which is their ceiling. The call's
own processors then shape all of them. If no ceiling reaches the tokens that are kept, those are
settled. Otherwise the few that do are scored, or the search goes deeper.
"""

import torch
from torch import Tensor

from .head import DecodingHead
from .rules import NeedsAllLogitsError, Rules

_TRIES = 5
_GROWTH = 1.3
_SPARE = 3
_FEW = 1 / 8  # of the vocabulary: scoring more of it would cost more than a deeper search


class Stepper:
    """Gives each step's scores in one call of `generate`."""

    def __init__(self, head: DecodingHead, rules: Rules) -> None:
        self._head, self._rules = head, rules
        self._depth = rules.n_kept  # it only grows, as what is penalised stays so

    def scores(self, sequences: Tensor, states: Tensor) -> Tensor:
        """Return (n, n_tokens) scores, which are −∞ wherever they cannot matter."""
        rules = self._rules
        if rules.shaping:
            tokens, scores = self._settled(sequences, states)
        else:
            tokens, scores, level = self._head.best(states, self._depth, rules.has_beams)
            scores = scores - level
        for processor in rules.finishing:
            scores = processor(sequences, scores)
        dense = scores.new_full((len(scores), self._head.out_features), -torch.inf)
        return dense.scatter_reduce_(1, tokens, scores, "amax")

    def _settled(self, sequences: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        head, rules = self._head, self._rules
        found, listed = None, rules.always_scored
        for attempt in range(_TRIES):
            found = found or head.best(states, self._depth, rules.has_beams)
            tokens, scores, level = found
            ceiling = scores[:, -1:] - level
            if states.itemsize < 4:  # a token that was not found may tie with the last that was
                ceiling = ceiling + 1e-6 * ceiling.abs()
            dense = ceiling.repeat(1, head.out_features).scatter_(1, tokens, scores - level)
            if len(listed):
                dense[:, listed] = head.exact(states, listed) - level
            tokens, unshaped = _known(dense, tokens, listed)
            for processor in rules.shaping:
                dense = processor(sequences, dense)
            scores = _known(dense, found[0], listed)[1]
            last_kept = scores.topk(rules.n_kept).values[:, -1:]
            if (dense.scatter_(1, tokens, -torch.inf).amax(1, keepdim=True) <= last_kept).all():
                if rules.renormalises:
                    scores = scores - _log_total(scores, unshaped, dense - ceiling)
                return tokens, scores
            rivals = (dense > last_kept).any(0).nonzero().ravel()
            if len(rivals) <= _FEW * head.out_features:
                listed = torch.cat([listed, rivals]).unique()
            else:
                self._depth, found = round(self._depth * _GROWTH ** (1 + attempt)) + _SPARE, None
        self._depth = rules.n_kept
        raise NeedsAllLogitsError("the settings ruled out the tokens that were found")


def _known(dense: Tensor, tokens: Tensor, listed: Tensor) -> tuple[Tensor, Tensor]:
    """Return each row's own tokens and then the listed ones, with their scores, counted once."""
    scores = dense.gather(1, tokens)
    if not len(listed):
        return tokens, scores
    scores = torch.cat(
        [scores.masked_fill(torch.isin(tokens, listed), -torch.inf), dense[:, listed]], 1
    )
    return torch.cat([tokens, listed.expand(len(tokens), -1)], 1), scores


def _log_total(shaped: Tensor, unshaped: Tensor, changes: Tensor) -> Tensor:
    """The tokens that are not known hold the rest of the probability, changed as their ceilings."""
    rest = (1 - unshaped.exp().sum(1, keepdim=True)).clamp(min=0)
    n_unknown = max(changes.size(1) - shaped.size(1), 1)
    rest = rest * changes.exp().sum(1, keepdim=True) / n_unknown
    return torch.cat([shaped, rest.log()], 1).logsumexp(1, keepdim=True)
