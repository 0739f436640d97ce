"""One side of `speed --against`: a process that times what it is told to, a line at a time.

It runs under either build, so it uses only the released API and nothing else of this folder.
"""

import inspect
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
    request = None

    def compress(self, folder, request):
        """Return how true the answers are. An argument that this build lacks is left out."""
        known = inspect.signature(mc.compress).parameters
        if (request := {n: value for n, value in request.items() if n in known}) == self.request:
            return self.quality
        head = mc.LinearHead(*np.load(f"{folder}/head.npz").values())
        rows = read_rows(f"{folder}/calibration.npz")
        started = time.perf_counter()
        fast = mc.compress(head, **{"X": rows} | request, n_jobs=-1)
        seconds, X = time.perf_counter() - started, read_rows(f"{folder}/test.npz")[:4000]
        some = X[:: -(-X.shape[0] // 500)]
        fifty, exact = head.top_k(some, 50, probabilities=True, n_jobs=-1)
        found, best = fast.top_k(some, 50)[0], fast.top_k(some, 5, probabilities=True)[1][:, 0]
        self.fast, self.X, self.request = fast, X, request
        self.quality = {
            "Compressing": f"{seconds:.1f} s",
            "Agreement": f"{np.mean(fast.predict(X, -1) == head.predict(X, -1)):.2%}",
            "Of the fifty": f"{np.mean(list(map(np.isin, fifty, found))):.2%}",
            "Probability's error": f"{np.abs(best - exact[:, 0]).mean():.4f}",
        }
        return self.quality

    def load(self, folder, name):
        self.fast, self.X = mc.load(f"{folder}/{name}"), read_rows(f"{folder}/test.npz")[:4000]

    def save(self, path):
        mc.save(self.fast, path)

    def slowest(self):
        """Return the seconds that one row in a hundred exceeds."""
        moments = [time.perf_counter()]
        with one_core():
            for row in range(min(2000, self.X.shape[0])):
                self.fast.predict(self.X[row : row + 1])
                moments.append(time.perf_counter())
        return np.quantile(np.diff(moments), 0.99)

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
