"""A model over HTTP. It needs the serve extra."""

from .routes import application

__all__ = ["application"]
