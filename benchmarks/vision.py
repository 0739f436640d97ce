"""Accuracy on Omniglot and the Caltech photos, and the speed of SIFT and of coding."""

import copy
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import manyclass as mc
from manyclass.datasets.images import open_image
from manyclass.evaluation.metrics import mean_class_accuracy
from manyclass.runtime.blocks import slices
from manyclass.vision import SiftLlcEncoder, llc
from manyclass.vision.codebook import as_head
from manyclass.vision.sift import dense_sift

from . import pictures
from .clock import ROUNDS, micros, print_header, print_row, race, timed


def run(store, names):
    for name in names or CHECKS:
        CHECKS[name](store)


def accuracy(name, store):
    workload = store.workload(name)
    fast = mc.compress(workload.head, workload.calibration, n_jobs=-1)
    print_header(name, "Mean per-class accuracy")
    for title, model in (("Exact", workload.head), (fast.report.plan, fast)):
        labels = model.predict(workload.test, n_jobs=-1)
        print_row(title, f"{mean_class_accuracy(labels, workload.arrays['y_test']):.2%}")


def stages(store):
    """Time SIFT and coding on one thread. Then classify Omniglot with exactly found words."""
    print_header("A descriptor", "SIFT", "OpenCV", "Coding", "With BLAS search")
    for name in ("caltech", "omniglot"):
        (train, y), _, (test, y_test) = getattr(pictures, name)(store.data)
        encoder = SiftLlcEncoder(n_jobs=-1).fit(train)
        images = test[:: len(test) // (20 if name == "caltech" else 300)]
        ours, theirs, descriptors = _sift_seconds(encoder.framing_, images)
        words = encoder.codebook_.head.weights
        searches = (encoder.codebook_, _BlasSearch(words))
        fast, exact = race(
            [(partial(llc.code, search=s, words=words), [descriptors[:16384]]) for s in searches]
        )
        print_row(
            name,
            micros(ours),
            f"{theirs / ours:.1f}× that",
            micros(fast),
            f"{exact / fast:.1f}× that",
        )

    encoder = copy.copy(encoder)
    encoder.codebook_ = mc.compress(encoder.codebook_, descriptors[:300], agreement=1.0)
    model = mc.OneVsAllClassifier(C=10, n_jobs=-1).fit(encoder.transform(train), y)
    print(f"\nOmniglot with exact words: {model.score(encoder.transform(test), y_test):.2%}")


class _BlasSearch:
    """Five passes of argmax, which are several times faster than argpartition."""

    def __init__(self, words):
        self.head = as_head(words)

    def _best(self, X, k, n_jobs):
        nearest = np.empty((len(X), k), np.int32)
        for rows in slices(len(X), 128):
            scores = X[rows] @ self.head.weights.T
            scores += self.head.bias
            for place in range(k):
                nearest[rows, place] = best = scores.argmax(axis=1)
                scores[np.arange(len(best)), best] = -np.inf
        return nearest, np.empty(nearest.shape, np.float32)


def _sift_seconds(framing, images):
    import cv2

    cv2.setNumThreads(1)
    opencv, sizes, step = cv2.SIFT_create(), framing.patch_sizes, framing.step
    images = [framing.pixels(open_image(image, "L")) for image in images]
    grids = []
    for image in images:
        # OpenCV's cell is 1.5 times a key point's size. Flat patches are dropped for both.
        found = [(size, dense_sift(image, (size,), step)[1] * image.shape) for size in sizes]
        points = [cv2.KeyPoint(x, y, size / 6, 0) for size, centres in found for y, x in centres]
        grids.append(((255 * image).astype(np.uint8), points))
    with threadpool_limits(1):
        ours = [
            timed(lambda: [dense_sift(i, sizes, step)[0] for i in images]) for _ in range(ROUNDS)
        ]
        theirs = min(timed(lambda: [opencv.compute(*g) for g in grids])[1] for _ in range(ROUNDS))
    descriptors = np.concatenate(ours[0][0])
    return (
        min(seconds for _, seconds in ours) / len(descriptors),
        theirs / len(descriptors),
        descriptors,
    )


CHECKS = {
    **{name: partial(accuracy, name) for name in ("omniglot", "caltech", "caltech_backbone")},
    "stages": stages,
}
