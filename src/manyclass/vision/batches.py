"""Lists of images, of which some may be unreadable."""

import os
from collections.abc import Sequence
from typing import Any

from PIL.Image import Image

BLOCK_IMAGES = 512


def as_images(X: Any) -> list[Any]:
    if isinstance(X, str | os.PathLike | Image):
        raise ValueError("X must be a list of images. For one, pass [X].")
    if not (images := list(X)):
        raise ValueError("X has no images.")
    return images


def sort_out(opened: Sequence[Any]) -> tuple[list[Any], dict[int, str]]:
    """Part the images from the errors that stand in some of their places."""
    faults = {at: str(one) for at, one in enumerate(opened) if isinstance(one, Exception)}
    return [one for at, one in enumerate(opened) if at not in faults], faults
