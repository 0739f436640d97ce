import argparse
from importlib import import_module
from pathlib import Path

from manyclass import _native

from .workloads import Store

# Each module has run(store, names), and its docstring says what it measures.
BENCHMARKS = ("speed", "peers", "trust", "scaling", "training", "methods", "vision", "frameworks")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("benchmark", choices=BENCHMARKS)
parser.add_argument("workloads", nargs="*", help="by default, those in docs/benchmarks.md")
parser.add_argument("--data", type=Path, help="the folder of public data sets")
parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "manyclass-benchmarks")

if __name__ == "__main__":
    arguments = parser.parse_args()
    print(f"Kernels: {_native.kernels()}\n")
    benchmark = import_module(f".{arguments.benchmark}", __package__)
    benchmark.run(Store(arguments.data, arguments.cache), arguments.workloads)
