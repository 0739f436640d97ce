"""Texts that give a model nothing to go by: empty ones, and those with no known n-gram."""

from typing import Any

from ..runtime.rows import Array

_TRACE = 1e-3  # of the old probabilities, which keeps the classes in their order


def doubted(coder: Any, probabilities: Array, n_known_tokens: Array, n_classes: int) -> Array:
    """Give such a text about the same probability of every class, whatever the intercepts say."""
    rules = getattr(coder, "ngrams", coder)
    if 0 in n_known_tokens.tolist() and not getattr(rules, "trusts_intercepts", False):
        own = probabilities[is_blank := n_known_tokens == 0]
        probabilities[is_blank] = (own > 0) * (1 - _TRACE) / n_classes + _TRACE * own
    return probabilities
