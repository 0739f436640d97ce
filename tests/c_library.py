"""The C library through ctypes."""

import ctypes
import os
import shutil
import subprocess
import sysconfig
from ctypes import POINTER, c_float, c_int64, c_void_p
from pathlib import Path

import numpy as np
import stored

ROOT = Path(__file__).parents[1]
CMAKE = shutil.which("cmake", path=sysconfig.get_path("scripts")) or "cmake"
HEADS = [
    path
    for path in stored.FOLDER.glob("format-2/*.safetensors")
    if b'\\"model\\":{\\"type\\":\\"' in (start := path.read_bytes()[:130]) and b'_head\\"' in start
    if path.stem != "two-blocks"  # which only a text model has
]
HEADS.sort()


def run(*line, **options):
    return subprocess.run(line, check=True, capture_output=True, **options).stdout


READ = ctypes.CFUNCTYPE(None, c_void_p, c_int64, POINTER(c_float))


class HostWeights(ctypes.Structure):
    _fields_ = (
        ("shape", c_int64 * 2),
        ("read", READ),
        ("prefetch", c_void_p),
        ("context", c_void_p),
    )

    def __init__(self, matrix):
        def read(_, index, out):
            self.n_read += 1
            ctypes.memmove(out, matrix[index].ctypes, matrix[index].nbytes)

        self.n_read = 0
        super().__init__(matrix.shape, READ(read))


class Model:
    """From a path or from bytes, and with any weights of a host's."""

    def __init__(self, prefix, source, weights=None):
        self.library = library = ctypes.CDLL(next(prefix.glob("lib*/libmanyclass.*")))
        library.manyclass_error.restype = library.manyclass_label.restype = ctypes.c_char_p
        self.own, self.host = c_void_p(), None if weights is None else HostWeights(weights)
        host, place = self.host and ctypes.byref(self.host), ctypes.byref(self.own)
        if isinstance(source, bytes):
            size = ctypes.c_size_t(len(source))
            self.check(library.manyclass_open_memory(source, size, host, place))
        elif host:
            self.check(library.manyclass_open_screen(os.fsencode(source), host, place))
        else:
            self.check(library.manyclass_open(os.fsencode(source), place))

    def __del__(self):
        self.library.manyclass_close(self.own)

    def check(self, error):
        if error:
            raise ValueError(self.library.manyclass_error().decode())

    def top_k(self, X, k, excluded=None, probabilities=False):
        best = np.empty((len(X), k), np.int64), np.empty((len(X), k), np.float32)
        ask, more = self.library.manyclass_top_k, ()
        if probabilities or excluded is not None:
            name = "probabilities" if probabilities else "top_k_excluding"
            classes = np.array([] if excluded is None else excluded, np.int64)
            ask = getattr(self.library, f"manyclass_{name}")
            more = classes.ctypes, c_int64(len(classes))
        self.check(
            ask(self.own, X.ctypes, c_int64(len(X)), k, *more, *(own.ctypes for own in best))
        )
        return best

    def label(self, index):
        return self.library.manyclass_label(self.own, c_int64(index))
