"""After any edits, a file or a pickle holds no calibration row and nothing of a removed class."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from safetensors.numpy import load
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator

import manyclass as mc

N_CLASSES, WIDTH, GONE = 300, 48, "Greta Gone"
WEIGHTED = {"class_weight": {GONE: 2.0}}


class World:
    """Classes of one to eight examples, and rows to calibrate on."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.centres = 3 * rng.normal(size=(N_CLASSES, WIDTH)).astype("f")
        self.gone = int(rng.integers(N_CLASSES))
        self.names = np.array([f"person {at}" for at in range(N_CLASSES)], object)
        self.names[self.gone] = GONE
        y = np.arange(N_CLASSES).repeat(rng.integers(1, 9, N_CLASSES))
        self.X, self.y = self.near(y), self.names[y]
        self.calibration = self.near(rng.integers(N_CLASSES, size=900))
        self.head = mc.LinearHead(
            self.centres, -np.vecdot(self.centres, self.centres) / 2, self.names
        )

    def near(self, y):
        return self.centres[y] + self.rng.normal(size=(len(y), WIDTH)).astype("f")

    def fit(self, model):
        return model.fit(self.X, self.y)

    def compress(self, n_rows=900, repeats=1, **asked):
        return mc.compress(self.head, self.calibration[:n_rows].repeat(repeats, axis=0), **asked)

    def calibrate(self, estimator):
        return mc.ScoreDecompositionClassifier(estimator, rank=16).fit(self.calibration)


KINDS = {
    "head": lambda w: w.head,
    "screen": lambda w: w.compress(rank=32),
    "exact": lambda w: w.compress(agreement=1.0),
    "int8": lambda w: w.compress(agreement=0.9, precision="int8"),
    "ranking": lambda w: w.compress(screen="ranking", rank=16, shortlist=8),
    "one row": lambda w: w.compress(1),
    "two rows": lambda w: w.compress(2, rank=8, shortlist=8),
    "one row, often": lambda w: w.compress(1, 500, agreement=1.0),
    "frozen head": lambda w: w.calibrate(w.head),
    "frozen foreign": lambda w: w.calibrate(FrozenEstimator(w.fit(LinearDiscriminantAnalysis()))),
    "fitted inside": lambda w: w.fit(
        mc.ScoreDecompositionClassifier(w.fit(mc.DiscriminantClassifier("lda", **WEIGHTED)))
    ),
    "default": lambda w: w.fit(mc.ScoreDecompositionClassifier(**WEIGHTED)),
    "lda": lambda w: w.fit(mc.DiscriminantClassifier("lda")),
    "squared": lambda w: w.fit(mc.OneVsAllClassifier("squared", 1e-5)),
    "one-vs-all": lambda w: w.fit(mc.OneVsAllClassifier(C=0.01, tol=0.5, **WEIGHTED)),
    "cosine": lambda w: mc.CentroidClassifier().fit(w.centres, w.names),
    "euclidean": lambda w: mc.CentroidClassifier("euclidean").fit(w.centres + 99, w.names),
}


def head_of(model):
    return getattr(model, "head_", None) or getattr(model, "head", model)


def edit(model, world):
    """Remove the class between two other changes."""
    steps = [
        lambda: model.rename_classes({world.names[world.gone - 1]: "renamed"}),
        lambda: model.remove_classes([world.names[world.gone - 2]]),
    ]
    if hasattr(model, "fit"):
        steps.append(lambda: model.add_classes(world.near([world.gone - 3] * 4), ["new"] * 4))
    first, last = world.rng.permutation(steps)[:2]
    model = first()
    model = model.remove_classes([GONE])
    return last()


def rows_in(content):
    """Every row of features' width in a file's tensors."""
    found = [t.reshape(-1, WIDTH) for t in load(content).values() if t.shape[-1:] == (WIDTH,)]
    return np.vstack([t.astype(float) for t in found if t.dtype.kind == "f"])


def likeness(guesses, truths):
    """The largest cosine of any guess with any truth."""
    units = (a / np.linalg.norm(a, axis=1, keepdims=True).clip(1e-30) for a in (guesses, truths))
    return np.abs(next(units) @ next(units).T).max()


@pytest.mark.filterwarnings("ignore:Only one sample")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_no_row_or_removed_class_can_be_read_or_rebuilt(kind, seed, tmp_path):
    model = KINDS[kind](world := World(seed))
    before = head_of(model)
    secret = before.weights[list(before.classes).index(GONE)]
    others = before.weights.sum(axis=0, dtype=float) - secret
    examples = world.X[world.y == GONE].mean(axis=0, dtype=float)
    mc.save(model := edit(model, world), tmp_path / "model")
    mc.save(pickle.loads(pickled := pickle.dumps(model)), tmp_path / "unpickled")

    for content in (pickled, (tmp_path / "model").read_bytes()):
        assert not any(GONE.encode(form) in content for form in ("utf-8", "utf-32-le"))
        assert not any(row[:4].tobytes() in content for row in (secret, *world.calibration))
    for path in tmp_path.iterdir():
        rows = rows_in(path.read_bytes())
        assert likeness(rows, np.vstack([world.calibration, examples])) < 0.995
        rebuilt = np.vstack([N_CLASSES * rows - others, others])
        if kind not in ("squared", "one-vs-all"):  # whose classes are trained against each other
            assert likeness(rebuilt, secret[None]) < 0.8
    np.testing.assert_equal(mc.load(tmp_path / "model").top_k(world.X), model.top_k(world.X))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_class_of_one_or_two_examples_leaves_no_mean(form, tmp_path):
    world = World(0)
    model = mc.OneVsAllClassifier(C=0.01, tol=0.5).fit(form(world.X), world.y)
    model.add_classes(form(lone := world.rng.normal(size=(1, WIDTH))), ["lone"])
    rare = [rows for name in world.names if len(rows := world.X[world.y == name]) < 3]
    means = scipy.sparse.csr_array(model.class_means_.means).toarray()
    assert likeness(means, np.vstack([lone, *(rows.mean(axis=0) for rows in rare)])) < 0.85


def test_a_gallery_that_began_with_one_member_forgets_her(tmp_path):
    world = World(0)
    gallery = mc.CentroidClassifier("euclidean").fit(world.centres[:1], [GONE])
    gallery.partial_fit(world.centres[1:9], list("abcdefgh")).remove_classes([GONE])
    mc.save(gallery, tmp_path / "model")
    assert likeness(rows_in((tmp_path / "model").read_bytes()), world.centres[:1]) < 0.8
