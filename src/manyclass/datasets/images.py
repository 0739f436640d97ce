"""One image, from a file, an array or Pillow, as people see it: upright and opaque."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 80_000_000
# Pillow can open more, some through other programs.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = {".jpg", ".jfif", ".tif", ".pbm", ".pgm", *(f".{name.lower()}" for name in FORMATS)}


class UnreadableImageError(ValueError):
    """A file that is missing, damaged, too large, or no image."""


def open_image(source: Any, mode: str, side: int | None = None) -> Image.Image:
    """Return the image in mode "L" or "RGB". A JPEG may be decoded smaller, down to `side`."""
    if isinstance(source, Image.Image):
        return _plain(source, mode)
    if not isinstance(source, str | os.PathLike):
        return _plain(_from_array(np.asarray(source)), mode)
    try:
        # Given a path, Pillow maps a raw TIFF, and scrambles one that is turned.
        with Path(source).open("rb") as file, Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if side:
                image.draft(None, (side, side))
            return _plain(image, mode)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        reason = f"it is past the limit of {MAX_PIXELS:,} pixels"
    except UnidentifiedImageError:
        reason = "it is not an image of a known format"
    except Exception as error:  # on a damaged file, Pillow's decoders raise errors of many kinds
        reason = getattr(error, "strerror", None) or str(error)
    raise UnreadableImageError(f"{source} cannot be read: {reason}.")


def is_image(path: os.PathLike[str]) -> bool:
    try:
        Image.open(os.fspath(path), formats=FORMATS).close()
    except (UnidentifiedImageError, ValueError):
        return False
    return True


def _plain(image: Image.Image, mode: str) -> Image.Image:
    source_format, image = image.format, ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        pixels = np.asarray(image)
        # Some formats' 16 bits come as 32.
        is_deep = image.mode == "I" and source_format in ("PNG", "PPM")
        image = _from_array(pixels.astype(np.uint16) if is_deep else pixels)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)


def _from_array(pixels: np.ndarray) -> Image.Image:
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if (
        pixels.dtype.kind not in "fiub"
        or pixels.ndim < 2
        or pixels.shape[2:] not in ((), (3,), (4,))
    ):
        raise ValueError(
            "An image must be a path, or an array of shape (height, width) or "
            f"(height, width, channels), not {pixels.dtype} of shape {pixels.shape}."
        )
    if not pixels.size or not np.isfinite(pixels).all():
        raise ValueError("An image is empty, or contains NaN or infinity.")
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        pixels = np.rint(pixels / 257).astype(np.uint8)
    elif pixels.dtype != np.uint8:
        low, high = min(0.0, float(pixels.min())), float(pixels.max())
        white = 1.0 if high <= 1 else max(255.0, high)
        pixels = np.rint((pixels - low) * (255 / (white - low))).astype(np.uint8)
    return Image.fromarray(pixels)
