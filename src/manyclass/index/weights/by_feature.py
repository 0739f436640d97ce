"""A head's weights in int8, a feature at a time. A sparse row then reads a quarter of the bytes."""

import numpy as np

from ...runtime.blocks import slices
from ...runtime.rows import LANES, Array, require_finite

# A tile is transposed in cache. A width of 1,024 would put a whole column in a few cache sets.
_TILE_CLASSES = 128
_TILE_FEATURES = 1000


def rounding_pays(shape: tuple[int, ...]) -> bool:
    """Whether float32 would miss the cache, and take several cache lines a feature."""
    return 4 * shape[0] * shape[1] > 16 * 2**20 and shape[0] >= 64


def round_by_feature(weights: Array) -> tuple[Array, Array]:
    """Return codes, (n_features, 16 p), and each feature's middle and step, (n_features, 2).

    weights[c, j] is within half a step of middle[j] + step[j] * codes[j, c].
    """
    n_classes, n_features = weights.shape
    low, high = weights.min(axis=0) / 2, weights.max(axis=0) / 2
    require_finite(np.stack([low, high]), "weights")
    middle = low + high
    step = np.maximum(np.maximum(2 * high - middle, middle - 2 * low) / 127, 1e-30)
    codes = np.zeros((n_features, n_classes + -n_classes % LANES), np.int8)
    for features in slices(n_features, _TILE_FEATURES):
        for classes in slices(n_classes, _TILE_CLASSES):
            tile = weights[classes, features] - middle[features]
            tile /= step[features]
            codes[features, :n_classes][:, classes] = np.rint(tile, out=tile).astype(np.int8).T
    return codes, np.stack([middle, step], axis=1)
