"""Transformers from images to rows of features."""

from .backbone import BackboneEncoder
from .sift_llc import SiftLlcEncoder

__all__ = ["BackboneEncoder", "SiftLlcEncoder"]
