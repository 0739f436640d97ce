import argparse
from importlib import import_module
from pathlib import Path

from manyclass import _native

from .workloads import Store

# Each module has run(store, names), and its docstring says what it measures.
PUBLISHED = (
    "peers",
    "speed",
    "stages",
    "questions",
    "trust",
    "scaling",
    "changes",
    "coding",
    "text",
    "decoding",
    "ocr",
    "outside",
)
OTHERS = (
    "llama_cpp",
    "training",
    "methods",
    "vision",
    "frameworks",
    "cuda",
    "prices",
    "paper",
    "rivals",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument(
    "benchmark", choices=("all", *PUBLISHED, *OTHERS), help="all is docs/benchmarks.md"
)
parser.add_argument("workloads", nargs="*", help="by default, those in docs/benchmarks.md")
parser.add_argument("--data", type=Path, help="the folder of public data sets")
parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "manyclass-benchmarks")
parser.add_argument("--against", metavar="COMMIT", help="with speed: compare with that commit")

if __name__ == "__main__":
    arguments = parser.parse_intermixed_args()
    if arguments.against and arguments.benchmark != "speed":
        parser.error("--against goes with speed")
    print(f"Kernels: {_native.kernels()}\n")
    store = Store(arguments.data, arguments.cache.resolve())
    if arguments.against:
        import_module(".against", __package__).run(store, arguments.workloads, arguments.against)
    else:
        for name in PUBLISHED if arguments.benchmark == "all" else [arguments.benchmark]:
            print(f"\n## {name}")
            import_module(f".{name}", __package__).run(store, arguments.workloads)
