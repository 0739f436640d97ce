"""Heads with rows to calibrate and to test on, built once and cached."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import scipy.sparse

import manyclass as mc
from manyclass.classifiers.score_decomposition import default_estimator
from manyclass.runtime.files import replacing

from . import features, narrow


@dataclass
class Workload:
    name: str
    head: mc.LinearHead
    calibration: object
    test: object
    arrays: dict = field(default_factory=dict)  # whatever else its builder made

    @property
    def drifted(self):
        """Rows that are unlike the calibration's, by the name of their kind."""
        names = [name for name in self.arrays if name.startswith("drifted ")]
        return {name.removeprefix("drifted "): self.arrays[name] for name in names}

    def __str__(self):
        return f"{self.name} ({self.head.n_classes:,} x {self.head.n_features:,})"


@dataclass
class Store:
    data: Path | None
    cache: Path

    def arrays(self, name):
        path = self.cache / f"{name}.npz"
        if not path.exists():
            if self.data is None and name != "hanzi":
                raise SystemExit(f"Building {name} needs --data: see docs/benchmarks.md.")
            self.cache.mkdir(parents=True, exist_ok=True)
            built = (vars(features) | vars(narrow))[name](self.data)
            with replacing(path) as file:
                np.savez(file, **dict(_flatten(built)))
        with np.load(path) as stored:
            return _unflatten(dict(stored))

    def workload(self, name):
        if name == "million":
            return _fourfold(self.workload("xlmr"))
        arrays = self.arrays(name)
        if "weights" in arrays:
            head = mc.LinearHead(arrays["weights"], arrays.get("bias"), arrays.get("classes"))
        else:
            model = default_estimator(arrays["X_train"]).set_params(n_jobs=-1)
            head = model.fit(arrays["X_train"], arrays["y_train"]).head_
        return Workload(name, head, arrays["calibration"], arrays["test"], arrays)


def first_classes(hanzi, n_classes):
    """A part of hanzi, tested on all its rows from the held-out faces."""
    wanted = np.unique(hanzi["y_train"])[:n_classes]
    X = np.vstack([hanzi["calibration"], hanzi["test"]])
    y = np.concatenate([hanzi["y_calibration"], hanzi["y_test"]])
    train, test = np.isin(hanzi["y_train"], wanted), np.isin(y, wanted)
    return {
        "X_train": hanzi["X_train"][train],
        "y_train": hanzi["y_train"][train],
        "test": X[test],
        "y_test": y[test],
    }


def _fourfold(xlmr):
    """Synthetic: each class four times, with noise a third as long as its centred weights."""
    weights, rng = xlmr.head.weights, np.random.default_rng(0)
    norms = np.linalg.norm(weights - weights.mean(axis=0), axis=1, keepdims=True)
    copies = np.empty((4, *weights.shape), np.float32)
    for copy in copies:
        rng.standard_normal(dtype=np.float32, out=copy)
        copy *= norms / 3 / weights.shape[1] ** 0.5
        copy += weights
    head = mc.LinearHead(copies.reshape(-1, weights.shape[1]), np.tile(xlmr.head.bias, 4))
    return Workload("million", head, xlmr.calibration, xlmr.test)


_CSR_PARTS = ("data", "indices", "indptr", "shape")


def _flatten(arrays):
    for name, array in arrays.items():
        if scipy.sparse.issparse(array):
            yield from ((f"{name}.{part}", getattr(array, part)) for part in _CSR_PARTS)
        else:
            yield name, array


def _unflatten(arrays):
    for name in [name.removesuffix(".indptr") for name in arrays if name.endswith(".indptr")]:
        *parts, shape = (arrays.pop(f"{name}.{part}") for part in _CSR_PARTS)
        arrays[name] = scipy.sparse.csr_array(tuple(parts), shape=tuple(shape))
    return arrays
