"""Objects that build native parts when first used."""

from functools import cached_property
from typing import Any


class WithCaches:
    """Is copied and pickled without its cached properties: they hold pointers, and are rebuilt."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
