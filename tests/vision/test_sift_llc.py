import numpy as np
import pytest
from drawings import drawing
from PIL import ImageOps
from sklearn.pipeline import make_pipeline

import manyclass as mc
from manyclass.vision import SiftLlcEncoder, codebook, llc


def test_codes_equal_their_numpy_twin(kernels):
    rng = np.random.default_rng(0)
    X, words = rng.random((50, 37), np.float32), rng.random((200, 37), np.float32)
    words[:5] = X[0]  # a zero trace
    nearest, weights = llc.code(X, codebook.as_head(words), words)
    distances = np.square(X[:, None] - words).sum(axis=2)
    np.testing.assert_allclose(
        np.take_along_axis(distances, nearest, 1), np.sort(distances)[:, :5], atol=1e-5
    )
    offsets = (words[nearest] - X[:, None]).astype(float)[1:]
    gram = offsets @ offsets.mT
    gram += 1e-4 * np.trace(gram, axis1=1, axis2=2)[:, None, None] * np.eye(5)
    expected = np.linalg.solve(gram, np.ones(5))
    np.testing.assert_allclose(
        weights[1:], expected / expected.sum(axis=1, keepdims=True), atol=1e-4
    )
    np.testing.assert_allclose(weights[0], 0.2)


def test_pooling_keeps_each_words_largest_weight_in_each_cell():
    nearest, weights = np.array([[0, 1], [0, 2]]), np.float32([[0.3, 0.7], [1.2, -0.2]])
    row = llc.pool(nearest, weights, np.array([[0.1, 0.9], [0.6, 0.2]]), 3, (1, 2)).toarray()
    expected = np.array([[1.2, 0.7, 0], [0, 0, 0], [0.3, 0.7, 0], [1.2, 0, 0], [0, 0, 0]])
    np.testing.assert_allclose(row[0], expected.ravel() / np.linalg.norm(expected), rtol=1e-6)


def test_a_pipeline_learns_drawings_and_survives_saving(tmp_path):
    images = [drawing(shape, seed) for seed in range(6) for shape in range(10)]
    y = np.tile(range(10), 6)
    model = make_pipeline(SiftLlcEncoder(300), mc.OneVsAllClassifier()).fit(images[:40], y[:40])
    mc.save(model, tmp_path / "m")
    assert mc.load(tmp_path / "m").score(images[40:], y[40:]) == 1

    encoder = model[0]
    rows = encoder.transform(images).toarray()
    assert encoder.framing_.crop and rows.shape == (60, 1500)
    moved = ImageOps.expand(images[7], (90, 5, 0, 30), fill=255)
    for same in (np.asarray(images[7]), ImageOps.invert(images[7]), moved):
        np.testing.assert_array_equal(encoder.transform([same]).toarray()[0], rows[7])
    np.testing.assert_array_equal(encoder.set_params(n_jobs=2).transform(images).toarray(), rows)


def test_blank_and_tiny_images_give_rows_too():
    rng = np.random.default_rng(0)
    encoder = SiftLlcEncoder(20).fit(rng.random((3, 70, 90, 3)))
    assert not encoder.framing_.crop
    rows = encoder.transform([np.zeros((30, 30)), np.ones((1, 1)), rng.random((2, 500))])
    assert np.square(rows.toarray()).sum(axis=1) == pytest.approx([0, 0, 1])
    with pytest.raises(ValueError, match=r"missing\.png cannot be read"):
        encoder.transform(["missing.png"])
