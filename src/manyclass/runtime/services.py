"""What a model asks of the folders that build and store it.

A server never needs those, and no folder imports a later one. So the package's root fills these
in, with functions that import when they are first called.
"""

from typing import Any


def _unset(*_: Any) -> Any:
    raise NotImplementedError


compress_again = proved_index = reduce = upgrade = upgrade_estimator = _unset


class Stored:
    """Is pickled and copied as its record in the model file, so a pickle names no class."""

    def __reduce__(self) -> Any:
        return reduce(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only an earlier release's pickles come this way."""
        upgrade(self, state)
