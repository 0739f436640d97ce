"""What the encoders share: images in, a row each out, a batch at a time."""

from typing import Any

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..datasets.images import UnreadableImageError
from ..runtime.blocks import slices
from ..runtime.progress import track
from ..runtime.rows import Rows, stack_rows
from .batches import BLOCK_IMAGES, as_images


class ImageEncoder(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that takes images, and hands them to its coder in blocks."""

    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def transform(self, X: Any) -> Rows:
        """Return a row for each image: a path, a Pillow image or an array of pixels."""
        check_is_fitted(self)
        images, coder, rows = as_images(X), self._coder(), []
        for block in track(slices(len(images), BLOCK_IMAGES), "Encoding"):
            features, faults = coder.encode(images[block], self.n_jobs)
            if faults:
                raise UnreadableImageError(faults[min(faults)])
            rows.append(features)
        return stack_rows(rows)

    def _coder(self) -> Any:
        raise NotImplementedError
