"""The head of a model that a user already has."""

from typing import Any

from ..head import LinearHead


def load_head(source: Any) -> LinearHead:
    """Return the linear head of a fitted scikit-learn classifier."""
    from ..classifiers.linear_models import head_of

    return head_of(source)
