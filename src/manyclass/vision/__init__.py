"""Transformers from images to rows of features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .backbone import BackboneEncoder as BackboneEncoder
    from .sift_llc import SiftLlcEncoder as SiftLlcEncoder

# Both import scikit-learn, which the rest of this package can do without.
_MODULES = {"BackboneEncoder": ".backbone", "SiftLlcEncoder": ".sift_llc"}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'manyclass.vision' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
