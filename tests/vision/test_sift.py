import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from manyclass.vision import SiftLlcEncoder
from manyclass.vision.sift import cell_weights, dense_sift


def plain_sift(image, top, left, patch):
    """Lowe's descriptor, a pixel at a time."""
    down, right = np.gradient(image.astype(float))
    histogram = np.zeros((4, 4, 8))
    for y, x in np.ndindex(patch, patch):
        at = top + y, left + x
        v, u = (np.array([y, x]) + 0.5) * 4 / patch - 0.5
        angle = np.arctan2(down[at], right[at]) * 4 / np.pi
        weight = np.hypot(down[at], right[at]) * np.exp(-((v - 1.5) ** 2 + (u - 1.5) ** 2) / 8)
        for i, j, d in np.ndindex(4, 4, 8):
            distances = np.abs([v - i, u - j, (angle - d + 4) % 8 - 4])
            histogram[i, j, d] += weight * np.prod(np.maximum(1 - distances, 0))
    capped = np.minimum(histogram.ravel() / np.linalg.norm(histogram), 0.2)
    return capped / np.linalg.norm(capped)


def test_dense_sift_equals_the_plain_descriptor():
    image = np.random.default_rng(0).random((15, 19), np.float32)
    descriptors, centres = dense_sift(image, (8, 10), 5)
    assert len(descriptors) == 6 + 4
    for at, patch in ((1, 8), (5, 8), (8, 10)):
        top, left = np.rint(centres[at] * image.shape - patch / 2).astype(int)
        np.testing.assert_allclose(descriptors[at], plain_sift(image, top, left, patch), atol=1e-5)


def twin(image, patch, step):
    down, right = np.gradient(image.astype(float))
    distances = np.abs((np.arctan2(down, right)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4)
    maps = np.hypot(down, right)[..., None] * np.maximum(1 - distances, 0)
    top, left = first = np.subtract(image.shape, patch) % step // 2
    windows = sliding_window_view(maps, (patch, patch), (0, 1))[top::step, left::step]
    weights = cell_weights(patch)
    found = np.einsum("rcdyx,iy,jx->rcijd", windows, weights, weights, optimize=True)
    norms = np.linalg.norm(found := found.reshape(*found.shape[:2], 128), axis=2)
    live = norms > 0.002
    capped = np.minimum(found[live] / norms[live, None], 0.2)
    centres = (first + np.argwhere(live) * step + patch / 2) / image.shape
    return capped / np.linalg.norm(capped, axis=1, keepdims=True), centres


@pytest.mark.parametrize("seed", range(12))
def test_dense_sift_equals_its_numpy_twin(kernels, seed):
    rng = np.random.default_rng(seed)
    image = rng.random(rng.integers(12, 50, 2), np.float32)
    if seed % 2:
        image = image.round()  # gradients that lie exactly on a direction
    image[:, : rng.integers(image.shape[1])] = 0  # flat patches
    patch_sizes, step = (4, int(rng.integers(5, 13)), min(image.shape)), int(rng.integers(1, 9))
    descriptors, centres = zip(*(twin(image, patch, step) for patch in patch_sizes), strict=True)
    found, places = dense_sift(image, patch_sizes, step)
    np.testing.assert_allclose(found, np.concatenate(descriptors), atol=1e-5)
    np.testing.assert_array_equal(places, np.concatenate(centres))


def test_a_patch_larger_than_the_image_is_refused():
    with pytest.raises(ValueError, match="do not fit"):
        dense_sift(np.ones((8, 8), np.float32), (9,), 2)


def test_a_step_longer_than_any_image_is_refused():
    with pytest.raises(ValueError, match="step must be from 1 to 2,048"):
        SiftLlcEncoder(step=10**30).fit(np.ones((3, 20, 20)))
