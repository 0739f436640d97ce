"""What a model asks of the folders that build and store it.

A server never needs those, and no folder imports a later one. So the package's root fills these
in, with functions that import when they are first called.
"""

from collections.abc import Callable
from typing import Any

compress_again: Callable[..., Any]
upgrade_estimator: Callable[[Any], None]
