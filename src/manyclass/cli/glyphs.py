"""Draw characters from font files, and describe each drawing by its stroke directions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

SIDE = 64
INK_SIDE = 52
DIRECTIONS = 8
CELLS = 8
MAX_DEGREES = 4.0
MAX_SHIFT = 2.0


def draw_glyphs(
    font_file: Path, characters: Sequence[str], face: int = 0
) -> dict[str, Image.Image]:
    """Draw each character with its ink centred and scaled to one size; blank ones are left out."""
    font = ImageFont.truetype(font_file, SIDE, index=face, layout_engine=ImageFont.Layout.BASIC)
    glyphs = {}
    for character in characters:
        canvas = Image.new("L", (3 * SIDE, 3 * SIDE))
        ImageDraw.Draw(canvas).text((SIDE, SIDE), character, fill=255, font=font)
        if box := canvas.getbbox():
            ink = canvas.crop(box)
            width, height = (max(1, side * INK_SIDE // max(ink.size)) for side in ink.size)
            glyphs[character] = Image.new("L", (SIDE, SIDE))
            corner = ((SIDE - width) // 2, (SIDE - height) // 2)
            glyphs[character].paste(ink.resize((width, height), Image.Resampling.BILINEAR), corner)
    return glyphs


def jitter(glyph: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Rotate and shift a drawing a little."""
    degrees = rng.uniform(-MAX_DEGREES, MAX_DEGREES)
    right, down = rng.uniform(-MAX_SHIFT, MAX_SHIFT, size=2)
    return glyph.rotate(degrees, Image.Resampling.BILINEAR, translate=(right, down))


def direction_features(glyphs: Sequence[Image.Image]) -> NDArray[np.float32]:
    """Return square-rooted gradient strength in 8 directions and 8 x 8 cells: (n, 512)."""
    cell = SIDE / CELLS
    distance = np.arange(SIDE) + 0.5 - (np.arange(CELLS)[:, None] + 0.5) * cell
    pooling = np.exp(-2 * (distance / cell) ** 2).astype(np.float32) / np.float32(cell)

    features = np.empty((len(glyphs), DIRECTIONS, CELLS, CELLS), np.float32)
    step = 32  # keeps the per-pixel arrays in cache
    for start in range(0, len(glyphs), step):
        pixels = np.array(glyphs[start : start + step], np.float32) / 255
        down, right = np.gradient(pixels, axis=1), np.gradient(pixels, axis=2)
        # A gradient is the sum of one step along an axis and one along a diagonal.
        diagonal = np.minimum(abs(down), abs(right)) * np.float32(np.sqrt(2))
        axes = [(down, right), (-down, right), (right, down), (-right, down)]
        planes = [np.maximum(along - abs(across), 0) for along, across in axes]
        planes += [diagonal * (v > 0) * (h > 0) for v in (down, -down) for h in (right, -right)]
        features[start : start + step] = pooling @ np.stack(planes, axis=1) @ pooling.T
    return np.sqrt(features).reshape(len(glyphs), -1)
