"""Fast classification with very many classes, at a stated agreement with exact scoring."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .classifiers.discriminant import DiscriminantClassifier as DiscriminantClassifier
    from .classifiers.one_vs_all import OneVsAllClassifier as OneVsAllClassifier
    from .classifiers.score_decomposition import (
        ScoreDecompositionClassifier as ScoreDecompositionClassifier,
    )
    from .decomposition.compress import compress as compress
    from .decomposition.compressed import CompressedHead as CompressedHead
    from .decomposition.eigenproblem import decompose as decompose
    from .head import LinearHead as LinearHead
    from .persistence.file import load as load
    from .persistence.file import save as save
    from .readers.heads import load_head as load_head

__version__ = "0.1.0"

# Importing scikit-learn takes over a second, so each name is imported when first used.
_MODULES = {
    "CompressedHead": "decomposition.compressed",
    "DiscriminantClassifier": "classifiers.discriminant",
    "LinearHead": "head",
    "OneVsAllClassifier": "classifiers.one_vs_all",
    "ScoreDecompositionClassifier": "classifiers.score_decomposition",
    "compress": "decomposition.compress",
    "decompose": "decomposition.eigenproblem",
    "load": "persistence.file",
    "load_head": "readers.heads",
    "save": "persistence.file",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'manyclass' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
