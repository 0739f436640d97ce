"""The image data sets, as (images, labels) to train, to calibrate and to test."""

import io
import tarfile
from pathlib import PurePosixPath

import numpy as np
from PIL import Image


def omniglot(data):
    """Drawers 1 to 10, 11 to 15, and 16 to 20."""
    paths, images = _read(data / "omniglot.tar.gz")
    drawers = np.array([int(path.stem.rpartition("_")[2]) for path in paths])
    labels = np.array(["/".join(path.parts[-3:-1]) for path in paths])
    return _parts(images, labels, np.digitize(drawers, [11, 16]))


def caltech(data):
    """30 random photos of each class train, and the rest test. None is left to calibrate."""
    paths, images = _read(data / "caltech101-45.tar.gz")
    labels, rng = np.array([path.parent.name for path in paths]), np.random.default_rng(0)
    part = np.full(len(paths), 2)
    for label in np.unique(labels):
        part[rng.permutation(np.flatnonzero(labels == label))[:30]] = 0
    return _parts(images, labels, part)


def _read(path):
    with tarfile.open(path) as archive:
        files = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    names = sorted(name for name in files if not name.endswith("LICENSE"))
    images = [Image.open(io.BytesIO(files[name])).copy() for name in names]
    return list(map(PurePosixPath, names)), images


def _parts(images, labels, part):
    return [([images[i] for i in np.flatnonzero(part == p)], labels[part == p]) for p in range(3)]
