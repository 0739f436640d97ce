"""Where a row's time goes under the default plan, by Linux's `perf`."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter

import manyclass as mc

from .clock import print_header, print_row, singles

# The first pattern that a function's name matches.
STAGES = {
    "Project": r"project|quantise|tabulate|[Ee]ncode|balance|_norm|::peak",
    "Sieve": r"Sieve|sift|::pick|bin_buckets|run_blocks",
    "All signs": r"bound_records|scan|collect|ByMargin|KeepRule|TopK|lane_peaks|add_scaled",
    "Refine": r"refine|drop_hopeless",
    "Verify": r"score|Verifier|BestK|widen|Head::",
    "Python and other": "",
}


def run(store, names):
    print_header("Workload", "Rows a call", *STAGES)
    for workload in map(store.workload, names or ("hanzi", "gpt2")):
        fast, X = mc.compress(workload.head, workload.calibration, n_jobs=-1), workload.test
        for calls in ([X[:1536]], singles(X)):
            shares = sampled(fast.predict, calls)
            print_row(workload.name, len(calls[0]), *(f"{shares[stage]:.0f}%" for stage in STAGES))


def sampled(predict, calls, seconds=3):
    with tempfile.NamedTemporaryFile() as samples:
        record = [
            "perf",
            "record",
            "-q",
            "-e",
            "cpu-clock",
            "-t",
            str(os.getpid()),
            "-o",
            samples.name,
        ]
        with subprocess.Popen(record) as perf:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                list(map(predict, calls))
            perf.send_signal(signal.SIGINT)
        report = ["perf", "report", "-i", samples.name, "--stdio", "--sort", "symbol"]
        lines = subprocess.run(report, capture_output=True, text=True, check=True).stdout
    shares = Counter()
    for share, name in re.findall(r"([\d.]+)%\s+\[.\] (.*)", lines):
        name = name.partition("<")[0] if "manyclass::" in name else ""
        stage = next(stage for stage, pattern in STAGES.items() if re.search(pattern, name))
        shares[stage] += float(share)
    return shares
