"""The demo's data: Unicode symbols, drawn from the fonts that ship with Matplotlib."""

import unicodedata
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font
from PIL.Image import Image

from ..runtime.progress import track
from ..runtime.rows import Array
from .glyphs import direction_features, draw_glyphs, jitter

_FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
_TRAINING_FACES = (
    "DejaVuSans",
    "DejaVuSans-Oblique",
    "DejaVuSans-BoldOblique",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "STIXGeneral",
)
_TEST_FACE = "DejaVuSans-Bold"
_TRAINING_COPIES = 3
_LOOK_ALIKE = 0.995  # cosine of two drawings' features


def symbols(seed: int = 0) -> tuple[Array, Array, Array, Array]:
    """Return X and y to train on, and X and y from a face that is held out."""
    rng = np.random.default_rng(seed)
    class_of = _merge_look_alikes(_draw(_TRAINING_FACES[0]))

    def examples(faces: tuple[str, ...], copies: int) -> tuple[Array, Array]:
        rows, labels = [], []
        for face in track(faces, "Drawing"):
            glyphs = {symbol: glyph for symbol, glyph in _draw(face).items() if symbol in class_of}
            for _ in range(copies):
                rows.append(direction_features([jitter(glyph, rng) for glyph in glyphs.values()]))
                labels += [class_of[symbol] for symbol in glyphs]
        return np.concatenate(rows), np.array(labels)

    return *examples(_TRAINING_FACES, _TRAINING_COPIES), *examples((_TEST_FACE,), 1)


def _draw(face: str) -> dict[str, Image]:
    path = _FONTS / f"{face}.ttf"
    characters = map(chr, sorted(FT2Font(str(path)).get_charmap()))
    return draw_glyphs(path, [c for c in characters if unicodedata.category(c)[0] in "LNPS"])


def _merge_look_alikes(glyphs: dict[str, Image]) -> dict[str, str]:
    """Map each symbol to the first that looks the same, as Greek Alpha does to Latin A."""
    features = direction_features(list(glyphs.values()))
    features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-9)
    alike = features @ features.T >= _LOOK_ALIKE
    np.fill_diagonal(alike, True)
    class_of: dict[str, str] = {}
    names = list(glyphs)
    for symbol, first in zip(names, alike.argmax(axis=1), strict=True):
        class_of[symbol] = class_of.get(names[first], symbol)
    return class_of
