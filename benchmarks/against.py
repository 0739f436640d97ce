"""This build's speed over an earlier commit's, as the median of many short turns.

A machine's speed drifts within seconds, so long runs cannot be compared. Three processes stay
alive and take turns on the same rows: this build, the commit, and the commit again. The last
against the second shows what a ratio is worth.
"""

import json
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import scipy.sparse

from .clock import micros, print_header, print_row
from .speed import DEFAULT, EXACT, MEASURED, NO_ROWS

ROOT = Path(__file__).parents[1]
TURNS, TURN_SECONDS, STARTS = 30, 0.02, 5
ASKED = (DEFAULT, MEASURED, NO_ROWS, EXACT)
# Rows a call, the method and its arguments.
QUESTIONS = {
    "A batch": (768, "predict", {}),
    "One row": (1, "predict", {}),
    "The best fifty": (48, "top_k", {"k": 50}),
    "Five probabilities": (48, "top_k", {"k": 5, "probabilities": True}),
}
START = "import sys, manyclass as mc; m = mc.load(sys.argv[1]); m.predict([[1] * m.n_features])"


def run(store, names, commit):
    pythons = [sys.executable, *[build(commit, store.cache)] * 2]
    print_header("Workload", "Asked", "Question", "Ours", commit, "Ratio", f"{commit} over itself")
    for name in names or ("hanzi", "gpt2"):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            write(store.workload(name), folder)
            sides = [stack.enter_context(Side(python)) for python in pythons]
            for request in ASKED:
                cells = name, ", ".join(f"{key} {value}" for key, value in request.items())
                qualities = [side.ask("compress", str(folder), request) for side in sides[:2]]
                sides[1].ask("save", str(folder / "theirs"))
                sides[2].ask("load", str(folder), "theirs")
                for quality in qualities[0]:
                    print_row(*cells, quality, *(own[quality] for own in qualities), "", "")
                for question, call in list(QUESTIONS.items())[: None if request == DEFAULT else 2]:
                    print_row(*cells, question, *summary(take_turns(sides, *call), micros))
                if request == DEFAULT:
                    tails = in_turns(sides, 5, lambda at, _: sides[at].ask("slowest"))  # noqa: B023
                    print_row(*cells, "One row, p99", *summary(tails, micros))
                    seconds = start_in_turns(sides, folder)
                    print_row(*cells, "Load, one row", *summary(seconds, "{:.2f} s".format))


def build(commit, cache):
    """Install the commit in a venv of its own, once, with this NumPy. Return its Python."""
    git = ["git", "-C", ROOT]
    found = subprocess.run(
        [*git, "rev-parse", f"{commit}^{{commit}}"], capture_output=True, text=True
    )
    if found.returncode:
        raise SystemExit(f"{commit} is not a commit of this clone.")
    folder = cache / "builds" / f"{found.stdout[:12]}-numpy-{np.__version__}"
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not (finished := folder / "finished").exists():
        print(f"Building {commit} in {folder}...", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True)
        source = folder / "source.tar.gz"
        subprocess.run([*git, "archive", "--prefix=source/", "-o", source, commit], check=True)
        install = ["-m", "pip", "install", "-q", source, f"numpy=={np.__version__}"]
        subprocess.run([python, *install], check=True)
        finished.touch()
    return python


def write(workload, folder):
    np.savez(folder / "head.npz", workload.head.weights, workload.head.bias)
    for name in ("calibration", "test"):
        if scipy.sparse.issparse(X := getattr(workload, name)):
            scipy.sparse.save_npz(folder / name, X, compressed=False)
        else:
            np.savez(folder / name, X=X)


class Side(subprocess.Popen):
    def __init__(self, python):
        # A PYTHONPATH that names this clone would make the commit's side run our code.
        self.python, pipe = [python, "-P" if python == sys.executable else "-I"], subprocess.PIPE
        line = [*self.python, Path(__file__).with_name("contestant.py")]
        super().__init__(line, stdin=pipe, stdout=pipe, text=True)

    def ask(self, *message):
        print(json.dumps(message), file=self.stdin, flush=True)
        if not (answer := self.stdout.readline()):
            raise SystemExit(f"{self.python[0]} has stopped: its error is above.")
        return json.loads(answer)


def in_turns(sides, n_turns, measure):
    """Return (turns, sides) figures. The order is shuffled, so that no side always follows one."""
    figures, rng = np.empty((n_turns, len(sides))), np.random.default_rng(0)
    for turn in range(n_turns):
        for at in rng.permutation(len(sides)):
            figures[turn, at] = measure(at, turn)
    return figures


def take_turns(sides, n_rows, method, arguments):
    """Return each turn's seconds a row."""
    a_call = max(side.ask("turn", 0, 3, n_rows, method, arguments) for side in sides) / 3
    n_calls = max(1, round(TURN_SECONDS / a_call))

    def measure(at, turn):
        return sides[at].ask("turn", turn * n_calls * n_rows, n_calls, n_rows, method, arguments)

    return in_turns(sides, TURNS, measure) / (n_calls * n_rows)


def start_in_turns(sides, folder):
    """Return the seconds that a new process takes to load the model and label a row."""
    for at, side in enumerate(sides):
        side.ask("save", str(folder / f"model-{at}"))

    def measure(at, _):
        started = time.perf_counter()
        subprocess.run([*sides[at].python, "-c", START, folder / f"model-{at}"], check=True)
        return time.perf_counter() - started

    return in_turns(sides, STARTS, measure)


def summary(seconds, as_time):
    """Both sides' median times, and the two ratios' medians with their quartiles."""
    ours, theirs, again = seconds.T
    ratios = (np.quantile(theirs / side, [0.5, 0.25, 0.75]) for side in (ours, again))
    cells = ("{:.2f}× ({:.2f}–{:.2f})".format(*quartiles) for quartiles in ratios)
    return as_time(np.median(ours)), as_time(np.median(theirs)), *cells
