"""Dense SIFT (Lowe, 2004): upright descriptors of 4 × 4 cells and 8 directions, on a grid."""

import math
from functools import cache

import numpy as np

from .. import _native
from ..runtime.rows import Array

CELLS = 4
DIRECTIONS = 8
WIDTH = CELLS * CELLS * DIRECTIONS


def dense_sift(image: Array, patch_sizes: tuple[int, ...], step: int) -> tuple[Array, Array]:
    """Return unit descriptors, (n, 128), and their centres as shares of the height and width.

    The image is float32, from 0 to 1. Flat patches are left out.
    """
    maps = np.zeros((*image.shape, DIRECTIONS), np.float32)
    _native.direction_maps(image, maps)
    room = sum(math.prod((side - p) // step + 1 for side in image.shape) for p in patch_sizes)
    descriptors, centres, n = np.empty((room, WIDTH), np.float32), np.empty((room, 2)), 0
    for patch in patch_sizes:
        n += _native.describe_patches(maps, cell_weights(patch), step, descriptors[n:], centres[n:])
    return descriptors[:n], centres[:n]


@cache
def cell_weights(patch: int) -> Array:
    """Return (4, patch): a tent over each cell, under a Gaussian over the patch."""
    at = (np.arange(patch) + 0.5) * CELLS / patch - CELLS / 2  # in cells, from the middle
    tents = np.maximum(1 - np.abs(at - (np.arange(CELLS)[:, None] - (CELLS - 1) / 2)), 0)
    return (tents * np.exp(-2 * (at / CELLS) ** 2) * CELLS / patch).astype(np.float32)
