"""One side of `speed --against`: a process that times what it is told to, a line at a time.

It runs under either build, so it uses only the released API and nothing else of this folder.
"""

import json
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil
import scipy.sparse
from threadpoolctl import threadpool_limits

import manyclass as mc


def read_rows(path):
    stored = np.load(path)
    return stored["X"] if "X" in stored else scipy.sparse.load_npz(path)


class Contestant:
    def compress(self, folder, request):
        head = mc.LinearHead(*np.load(f"{folder}/head.npz").values())
        self.fast = mc.compress(head, read_rows(f"{folder}/calibration.npz"), **request)
        self.X = read_rows(f"{folder}/test.npz")
        return float(np.mean(self.fast.predict(self.X) == head.predict(self.X, n_jobs=-1)))

    def save(self, path):
        mc.save(self.fast, path)

    def turn(self, first, n_calls, n_rows, method, arguments):
        """Return the seconds that the calls take, after as many on other rows to warm the cache."""
        rows = (first + np.arange(2 * n_calls * n_rows)) % self.X.shape[0]
        batches = [self.X[part] for part in np.split(rows, 2 * n_calls)]
        ask, seconds = getattr(self.fast, method), 0
        with threadpool_limits(1), one_core():
            for half in (batches[:n_calls], batches[n_calls:]):
                started = time.perf_counter()
                for batch in half:
                    ask(batch, **arguments)
                seconds = time.perf_counter() - started
        return seconds


@contextmanager
def one_core():
    """Every side gets the same core, since virtual cores differ."""
    process = psutil.Process()
    if cores := hasattr(process, "cpu_affinity") and process.cpu_affinity():
        process.cpu_affinity(cores[-1:])
    yield
    if cores:
        process.cpu_affinity(cores)


if __name__ == "__main__":
    contestant = Contestant()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(contestant, name)(*arguments)), flush=True)
