"""The paper's features: dense SIFT, coded by LLC and pooled over a spatial pyramid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..datasets.images import UnreadableImageError, open_image
from ..heads.promise import Request
from ..runtime.rows import Array, check_count
from ..runtime.threads import blas_threads, map_threads
from ..tuning.compress import compress
from . import llc
from .batches import as_images, sort_out
from .codebook import as_head, k_means
from .coder import Coder, count_features, describe
from .encoder import ImageEncoder
from .framing import PHOTO_SIZE, Framing

_DESCRIPTORS_A_WORD = 30
_CALIBRATION_ROWS = 20_000
_FRAMING_IMAGES = 64
_FIT_IMAGES = 5000


class SiftLlcEncoder(ImageEncoder):
    """Turns images into sparse rows of ``n_words * sum(side**2 for side in pyramid)`` features.

    Parameters
    ----------
    n_words : int
        The size of the codebook, which `fit` learns by k-means.
    pyramid : tuple of int
        The grids that codes are pooled over: (1, 2) is the whole image and its four quarters.
    crop : bool, optional
        Whether images are drawings, to be cropped to their ink. By default `fit` looks at them.
    image_size, patch_sizes, step : optional
        In pixels: the longer side that images are brought to, the descriptors' sides, and the
        distance between them. Photos get 300, (16, 24, 32) and 6, or less if they are small.
        Drawings get 40, (28,) and 4. Each is at most 2,048.
    agreement : float
        The share of descriptors whose five words must be exactly the nearest five.
    random_state : int, generator or None
    n_jobs : int, optional
        Threads; -1 is all cores.

    Attributes
    ----------
    framing_ : the `crop`, `image_size`, `patch_sizes` and `step` in use
    codebook_ : a `CompressedHead`, whose ``head.weights`` are the words

    Examples
    --------
    >>> images = np.random.default_rng(0).random((4, 64, 64))
    >>> SiftLlcEncoder(n_words=50).fit_transform(images).shape
    (4, 250)
    """

    def __init__(
        self,
        n_words: int = 10_000,
        pyramid: Sequence[int] = (1, 2),
        *,
        crop: bool | None = None,
        image_size: int | None = None,
        patch_sizes: Sequence[int] | None = None,
        step: int | None = None,
        agreement: float = 0.9,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_words = n_words
        self.pyramid = pyramid
        self.crop = crop
        self.image_size = image_size
        self.patch_sizes = patch_sizes
        self.step = step
        self.agreement = agreement
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the codebook from a sample of the images. Unreadable ones are passed over."""
        check_count(self.n_words, "n_words", llc.NEIGHBOURS)
        Request(self.agreement)
        self.pyramid_ = tuple(np.ravel(self.pyramid).tolist())
        count_features(self.n_words, self.pyramid_)
        images, rng = as_images(X), np.random.default_rng(self.random_state)
        images = [images[at] for at in rng.permutation(len(images))[:_FIT_IMAGES]]
        self.framing_ = self._choose_framing(images)
        descriptors = self._sample(images, rng)
        n_held_out = min(_CALIBRATION_ROWS, len(descriptors) // 10)
        words = k_means(descriptors[n_held_out:], self.n_words, rng, self.n_jobs)
        self.codebook_ = compress(
            as_head(words),
            descriptors[: max(1, n_held_out)],
            agreement=self.agreement,
            agreement_at=llc.NEIGHBOURS,
            random_state=rng,
            n_jobs=self.n_jobs,
        )
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "codebook_")

    def _coder(self) -> Coder:
        return Coder(self.framing_, self.codebook_, self.pyramid_)

    def _choose_framing(self, images: list[Any]) -> Framing:
        opened: list[Any] = []
        for image in images:
            try:
                opened.append(open_image(image, "L", PHOTO_SIZE))
            except UnreadableImageError as error:
                fault = error
            if len(opened) == _FRAMING_IMAGES:
                break
        if not opened:
            raise UnreadableImageError(f"No image can be read. {fault}")
        size = None if self.image_size is None else check_count(self.image_size, "image_size", 4)
        framing = Framing.suiting(opened, self.crop, size)
        if self.patch_sizes is not None:
            framing = replace(framing, patch_sizes=tuple(np.ravel(self.patch_sizes).tolist()))
        if self.step is not None:
            framing = replace(framing, step=check_count(self.step, "step"))
        return framing

    def _sample(self, images: list[Any], rng: np.random.Generator) -> Array:
        """Return descriptors image by image, so that the held-out ones share few images."""
        n_wanted = _DESCRIPTORS_A_WORD * self.n_words + _CALIBRATION_ROWS
        seed, each = int(rng.integers(2**31)), max(100, -(-n_wanted // len(images)))

        def some(at: int) -> Array | Exception:
            if isinstance(described := describe(images[at], self.framing_), Exception):
                return described
            found = described[0]
            return found[np.random.default_rng([seed, at]).permutation(len(found))[:each]]

        chosen = range(min(len(images), 2 * n_wanted // each + 1))
        with blas_threads(1):
            parts, _ = sort_out(map_threads(some, chosen, self.n_jobs, "Sampling"))
        if not sum(map(len, parts)):
            raise ValueError("The images are blank, so there are no words to learn.")
        return np.concatenate(parts)[:n_wanted]
