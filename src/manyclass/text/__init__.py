"""From raw text to labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .classifier import TextClassifier as TextClassifier
    from .encoders import EmbeddingEncoder as EmbeddingEncoder
    from .encoders import NgramEncoder as NgramEncoder

# They import scikit-learn, which running a saved model can do without.
_MODULES = {
    "EmbeddingEncoder": ".encoders",
    "NgramEncoder": ".encoders",
    "TextClassifier": ".classifier",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'manyclass.text' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
