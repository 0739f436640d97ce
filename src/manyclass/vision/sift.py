"""Dense SIFT (Lowe, 2004): upright descriptors of 4 × 4 cells and 8 directions, on a grid.

A cell's weights are a product of one function of each axis. So the direction maps are pooled down
the rows and then along the columns, and neighbouring descriptors share that work.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..rows import Array

CELLS, DIRECTIONS = 4, 8
WIDTH = CELLS * CELLS * DIRECTIONS
_CAP = 0.2  # Lowe's, on any one value
_FLAT = 0.002  # a patch whose mean gradient is fainter describes nothing


def dense_sift(image: Array, patch_sizes: tuple[int, ...], step: int) -> tuple[Array, Array]:
    """Return unit descriptors, (n, 128), and their centres as shares of the height and width.

    The image is float32, from 0 to 1. Flat patches are left out.
    """
    maps, descriptors, centres = _direction_maps(image), [], []
    for patch in patch_sizes:
        top, left = ((side - patch) % step // 2 for side in image.shape)
        by_row = _pool(maps[top:, left:], patch, step)  # y, cell y, column, direction
        cells = _pool(by_row.transpose(2, 0, 1, 3), patch, step)  # x, cell x, y, cell y, direction
        descriptors.append(cells.transpose(2, 0, 3, 1, 4).reshape(-1, WIDTH))
        corners = np.indices((cells.shape[2], cells.shape[0])).reshape(2, -1).T * step
        centres.append((corners + np.add((top, left), patch / 2)) / image.shape)
    found, places = np.concatenate(descriptors), np.concatenate(centres)
    norms = np.sqrt(np.vecdot(found, found))
    if (live := norms > _FLAT).sum() < len(live):
        found, places, norms = found[live], places[live], norms[live]
    np.minimum(found, _CAP * norms[:, None], out=found)
    found *= 1 / np.sqrt(np.vecdot(found, found))[:, None]
    return found, places


def _direction_maps(image: Array) -> Array:
    """Return (height, width, 8): each gradient's length, shared between its two directions."""
    down, right = (part.ravel() for part in np.gradient(image))
    angle = np.arctan2(down, right) * np.float32(DIRECTIONS / (2 * np.pi))
    lower, length = np.floor(angle), np.sqrt(down * down + right * right)
    upper_share, direction = (angle - lower) * length, lower.astype(np.intp)
    maps = np.zeros(image.size * DIRECTIONS, np.float32)
    pixels = np.arange(0, len(maps), DIRECTIONS)
    maps[pixels + (direction & DIRECTIONS - 1)] = length - upper_share
    maps[pixels + (direction + 1 & DIRECTIONS - 1)] = upper_share
    return maps.reshape(*image.shape, DIRECTIONS)


def _pool(maps: Array, patch: int, step: int) -> Array:
    """Replace the first axis by two: the patches along it, and their cells."""
    windows = sliding_window_view(maps.reshape(len(maps), -1), patch, axis=0)[::step]
    return (cell_weights(patch) @ windows.swapaxes(1, 2)).reshape(-1, CELLS, *maps.shape[1:])


@cache
def cell_weights(patch: int) -> Array:
    """Return (4, patch): a tent over each cell, under a Gaussian over the patch."""
    at = (np.arange(patch) + 0.5) * CELLS / patch - CELLS / 2  # in cells, from the middle
    tents = np.maximum(1 - np.abs(at - (np.arange(CELLS)[:, None] - (CELLS - 1) / 2)), 0)
    return (tents * np.exp(-2 * (at / CELLS) ** 2) * CELLS / patch).astype(np.float32)
