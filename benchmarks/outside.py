"""Outside Python: the C library beside the package, and an export in ONNX Runtime."""

import ctypes
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import manyclass as mc
from manyclass.heads.compressed import index_of

from .clock import micros, print_header, print_row, race, singles

ROOT = Path(__file__).parents[1]


def run(store, names):
    with tempfile.TemporaryDirectory() as folder:
        for name in names or ("library", "onnx"):
            {"library": library, "onnx": onnx}[name](store, Path(folder))


def library(store, folder):
    """It is called through ctypes, whose own time counts against it."""
    build = store.cache / "library"
    for line in (
        ["-S", ROOT, "-B", build],
        ["--build", build, "--parallel", "2"],
        ["--install", build, "--prefix", folder, "--strip"],
    ):
        subprocess.run(["cmake", *line], check=True, stdout=subprocess.DEVNULL)
    path = next(folder.glob("lib*/libmanyclass.so"))
    print(f"The stripped library has {path.stat().st_size / 1e6:.2f} MB")
    search = ctypes.CDLL(path).manyclass_top_k
    search.argtypes = [*[ctypes.c_void_p] * 2, ctypes.c_int64, ctypes.c_int, *[ctypes.c_void_p] * 2]
    print_header("Workload", "Same bits", "C, a batch", "Python", "C, one row", "Python")
    for workload in map(store.workload, ("hanzi", "gpt2")):
        mc.save(mc.compress(workload.head, workload.calibration, n_jobs=-1), folder / "model")
        fast, X, model = mc.load(folder / "model"), workload.test[:3000], ctypes.c_void_p()
        assert not ctypes.CDLL(path).manyclass_open(bytes(folder / "model"), ctypes.byref(model))
        best = np.empty(50 * len(X), np.int64), np.empty(50 * len(X), np.float32)
        places = [own.ctypes.data for own in best]

        def from_c(rows, k=1, model=model, places=places):
            assert not search(model, rows.__array_interface__["data"][0], len(rows), k, *places)

        same = True
        for k in (1, 5, 50):
            from_c(X, k)
            expected = index_of(fast).best(X, k)
            same &= all(
                np.array_equal(a[: b.size], b.ravel()) for a, b in zip(best, expected, strict=True)
            )
        sides = from_c, partial(fast.top_k, k=1)
        print_row(
            workload.name,
            same,
            *map(micros, race([(side, rows) for rows in ([X], singles(X)) for side in sides], 0.5)),
        )


def onnx(store, folder):
    """The baseline is the float32 product alone, with no search for the best."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    gpt2, options = store.workload("gpt2"), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    print(mc.export_onnx(gpt2.head, folder / "ours.onnx", gpt2.calibration))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("X", "scores")
    ]
    weights = [numpy_helper.from_array(gpt2.head.weights.T, "W")]
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["X", "W"], ["scores"])], "head", *ends, weights
    )
    product = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    sessions = [
        onnxruntime.InferenceSession(own, options)
        for own in (product.SerializeToString(), folder / "ours.onnx")
    ]
    sides = [lambda X, own=own: own.run(None, {"X": X})[0] for own in sessions]
    batches = np.split(gpt2.test[:9984], 39)
    same = np.concatenate(list(map(sides[1], batches)))[:, 0] == gpt2.head.predict(
        gpt2.test[:9984], -1
    )
    print(f"Agreement on the test rows: {same.mean():.2%}")
    print_header("Rows a call", "The product, a row", "Exported", "Ratio")
    for rows in (singles(gpt2.test), batches):
        theirs, ours = race([(side, rows) for side in sides], 0.5)
        print_row(len(rows[0]), micros(theirs), micros(ours), f"{theirs / ours:.1f}×")
