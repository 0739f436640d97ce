"""Why a file cannot be loaded. Every message names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np


class ModelFileError(ValueError):
    """The file cannot be loaded as a model."""


class ForeignFileError(ModelFileError):
    """The file is not a manyclass model at all."""

    def __init__(self, path: Path, is_safetensors: bool = False) -> None:
        super().__init__(f"{path} is not a manyclass model.")
        self.is_safetensors = is_safetensors


class TruncatedFileError(ModelFileError):
    """The file ends too soon."""


class NewerFileError(Exception):
    """Says what the file holds that this release does not know."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Whatever goes wrong while a file is read is the file's fault."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ModelFileError:
        raise
    except NewerFileError as e:
        raise ModelFileError(f"{path} has {e}, from a newer manyclass: upgrade to read it.") from e
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        cause = str(e) if type(e) is ValueError else f"{type(e).__name__}: {e}"
        raise ModelFileError(
            f"{path} is damaged ({' '.join(cause.split())[:200].rstrip('.')})."
        ) from e
