"""From images to SIFT-LLC rows, given a codebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from ..datasets.images import UnreadableImageError, open_image
from ..heads.compressed import CompressedHead
from ..runtime.blocks import slices
from ..runtime.rows import Array, Rows, check_count, stack_rows
from ..runtime.threads import blas_threads, map_threads
from . import llc
from .batches import sort_out
from .framing import Framing
from .sift import WIDTH, dense_sift

MAX_FEATURES = 2**24
_BATCH_IMAGES = 16


@dataclass(frozen=True)
class Coder:
    """The fitted part of a `SiftLlcEncoder`, which runs without scikit-learn."""

    framing: Framing
    codebook: CompressedHead
    pyramid: tuple[int, ...]

    def __post_init__(self) -> None:
        count_features(self.codebook.n_classes, self.pyramid)
        if not isinstance(self.framing, Framing) or self.codebook.head.n_features != WIDTH:
            raise ValueError("The codebook or the framing is not SIFT's.")

    @property
    def identity(self) -> Any:
        """All that the rows depend on, besides the images."""
        return self

    def encode(self, images: Sequence[Any], n_jobs: int | None) -> tuple[Rows, dict[int, str]]:
        """Return the readable images' rows, and by position why the others are not."""
        with blas_threads(1):
            work = partial(self._encode_batch, images)
            batches = map_threads(work, slices(len(images), _BATCH_IMAGES), n_jobs)
        rows, faults = sort_out([row for batch in batches for row in batch])
        width = count_features(self.codebook.n_classes, self.pyramid)
        return stack_rows(rows or [scipy.sparse.csr_array((0, width), dtype=np.float32)]), faults

    def _encode_batch(self, images: Sequence[Any], batch: slice) -> list[Any]:
        """Small images are coded together, since the search is faster on many rows."""
        outcomes: list[Any] = [describe(image, self.framing) for image in images[batch]]
        described, faults = sort_out(outcomes)
        if not described:
            return outcomes
        descriptors, centres = zip(*described, strict=True)
        words, ends = self.codebook.head.weights, np.cumsum(list(map(len, centres)))
        codes = llc.code(np.concatenate(descriptors), self.codebook, words)
        each = zip(*(np.split(part, ends[:-1]) for part in codes), centres, strict=True)
        rows = (
            llc.pool(nearest, weights, at, len(words), self.pyramid)
            for nearest, weights, at in each
        )
        return [outcome if at in faults else next(rows) for at, outcome in enumerate(outcomes)]


def coder_of(encoder: Any) -> Any:
    """Return the part of a fitted encoder that has `encode` and `identity`."""
    return encoder if isinstance(encoder, Coder) else encoder._coder()


def describe(source: Any, framing: Framing) -> tuple[Array, Array] | UnreadableImageError:
    """Return an image's descriptors and their centres, or why it has none."""
    try:
        image = open_image(source, "L", None if framing.crop else framing.image_size)
    except UnreadableImageError as error:
        return error
    return dense_sift(framing.pixels(image), framing.patch_sizes, framing.step)


def count_features(n_words: int, pyramid: tuple[int, ...]) -> int:
    width = n_words * sum(check_count(side, "pyramid") ** 2 for side in pyramid)
    if not 0 < width <= MAX_FEATURES:
        raise ValueError(f"n_words and pyramid must give 1 to {MAX_FEATURES:,} features.")
    return width
