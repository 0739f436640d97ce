"""How an image is sized and sampled before SIFT: one way for photos, another for drawings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from ..runtime.rows import Array, check_count
from ..runtime.services import Stored

PHOTO_SIZE = 300
DRAWING_SIZE = 40
MAX_SIZE = 2048
_SMALLEST_PHOTO_SIZE = 64
_INK = 0.25  # of the strongest contrast with the paper


@dataclass(frozen=True)
class Framing(Stored):
    """Whether an image is cropped to its ink, its working size, and its grid of patches."""

    crop: bool
    image_size: int
    patch_sizes: tuple[int, ...]
    step: int

    def __post_init__(self) -> None:
        for name, sizes, least in (
            ("step", [self.step], 1),
            ("image_size", [self.image_size], 4),
            ("patch_sizes", self.patch_sizes, 4),
        ):
            if not sizes or max(check_count(size, name, least) for size in sizes) > MAX_SIZE:
                raise ValueError(f"{name} must be from {least} to {MAX_SIZE:,} pixels.")

    @classmethod
    def suiting(cls, images: Sequence[Image.Image], crop: bool | None, size: int | None) -> Self:
        """A drawing is described by large parts of it, and a photo by its textures."""
        if crop is None:
            crop = bool(np.median(list(map(_is_drawing, images))) > 0.5)
        if crop:
            size = size or DRAWING_SIZE
            return cls(True, size, (max(4, round(0.7 * size)),), max(1, size // 10))
        median_side = np.median([max(image.size) for image in images])
        size = size or int(np.clip(median_side, _SMALLEST_PHOTO_SIZE, PHOTO_SIZE))
        patch = max(8, 4 * round(size / 75))
        return cls(False, size, (patch, patch * 3 // 2, patch * 2), patch * 3 // 8)

    def pixels(self, image: Image.Image) -> Array:
        """Return the grey image at its working size, from 0 to 1, with room for every patch."""
        if self.crop:
            image = _ink(image)
        scale = self.image_size / max(image.size)
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float32)
        pixels = (pixels - pixels.min() * (not self.crop)) / (np.ptp(pixels) or pixels.max() or 1)
        patch = max(self.patch_sizes)
        side = max(patch, self.image_size + patch * 3 // 4) if self.crop else patch
        missing = np.maximum(side - np.array(pixels.shape), 0)
        margins = np.column_stack([missing // 2, missing - missing // 2])
        return np.pad(pixels, margins) if self.crop else np.pad(pixels, margins, "edge")


def _is_drawing(image: Image.Image) -> bool:
    """Mostly paper, and nearly all the rest ink."""
    pixels = np.asarray(image, np.float32)
    tones = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    dark, light = np.mean(tones < 0.15), np.mean(tones > 0.85)
    return bool(max(dark, light) > 0.6 and dark + light > 0.85)


def _ink(image: Image.Image) -> Image.Image:
    """Return the ink's box, light on dark whichever way it was drawn."""
    pixels = np.asarray(image, np.int16)
    paper = int(np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])))
    ink = np.abs(pixels - paper).astype(np.uint8)
    box = Image.fromarray(ink > _INK * ink.max()).getbbox()
    return Image.fromarray(ink).crop(box)
