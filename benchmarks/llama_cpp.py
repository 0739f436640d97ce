"""Stock llama.cpp beside examples/llama, on models in Q8_0. LLAMA_CPP names its source folder."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import manyclass as mc

from .clock import micros, print_header, print_row
from .features import wikitext

ROOT = Path(__file__).parents[1]
MODELS = {
    "distilgpt2": "distilbert/distilgpt2",
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
N_PROMPTS, N_STEPS, PROMPT_WORDS = 40, 32, 12
_PARTS_NOT_NEEDED = ("APP", "COMMON", "EXAMPLES", "SERVER", "TESTS", "TOOLS")


def run(store, names):
    if "LLAMA_CPP" not in os.environ:
        raise SystemExit("Set LLAMA_CPP to llama.cpp's source folder: see docs/benchmarks.md.")
    source, folder = Path(os.environ["LLAMA_CPP"]), store.cache / "llama"
    programs = built(source, folder)
    (text := folder / "calibration.txt").write_text(wikitext(store.data, "valid")[:100_000])
    articles = [line.split() for line in wikitext(store.data, "test").splitlines()]
    starts = [" ".join(words[:PROMPT_WORDS]) for words in articles if len(words) > 100]
    prompts = "\n".join(starts[:: len(starts) // N_PROMPTS][:N_PROMPTS])

    columns = (
        "Stock's head",
        "Ours",
        "Saved",
        "Tokens a second",
        "Same best",
        "Same list",
        "Stock's",
    )
    print_header("Model", "Calibration", "Size", "k", *columns)
    for name in names or MODELS:
        head = mc.load_head(model := converted(source, MODELS[name], folder / f"{name}.gguf"))
        if not (rows := folder / f"{name}.npy").exists():
            call(programs / "example" / "record", model, text, rows)
        for options in ([], ["--calibrate", rows]):
            screen = folder / f"{name}{'-calibrated' * bool(options)}.screen"
            compress = sys.executable, "-m", "manyclass", "compress", model, "--screen-only"
            call(*compress, *options, "-o", screen)
            size = screen.stat().st_size / (head.weights.size * 34 / 32)
            for k in (1, 40):
                call(programs / "race", model, screen, str(k), folder / "steps", input=prompts)
                steps = np.fromfile(folder / "steps", "f").reshape(N_PROMPTS * N_STEPS, -1)
                cells = f"{len(np.load(rows)):,} rows" if options else "None", f"{size:.2f}", k
                print_row(name, *cells, *times(steps), *agreements(head, steps, k))


def times(steps):
    """A prompt's three turns are moments apart, so each difference is taken within one."""
    stock, ours, free, search = steps[:, :4].reshape(N_PROMPTS, N_STEPS, 4).mean(axis=1).T
    head = np.median(stock - free)
    speeds = f"{1 / np.median(stock):.0f} to {1 / np.median(ours):.0f}"
    return micros(head), micros(search.mean()), f"{1 - search.mean() / head:.0%}", speeds


def agreements(head, steps, k):
    """With the dequantised head. llama.cpp's own product rounds the row, so it differs too."""
    exact, ours = head.top_k(steps[:, 6 + k :], k, n_jobs=-1)[0], steps[:, 6 : 6 + k]
    shares = [np.mean(ours[:, 0] == exact[:, 0]), (ours == exact).all(axis=1).mean()]
    theirs = f"{np.mean(steps[:, 4] == exact[:, 0]):.1%}" if k == 1 else ""
    return *map("{:.1%}".format, shares), theirs


def built(source, folder):
    """llama.cpp is built for this machine. Return the folder of the programs."""
    prefix, skipped = folder / "prefix", [f"-DLLAMA_BUILD_{part}=OFF" for part in _PARTS_NOT_NEEDED]
    for name, home, options in (
        ("stock", source, ["-DGGML_NATIVE=ON", *skipped]),
        ("library", ROOT, []),
        ("programs", Path(__file__).parent / "llama", [f"-DCMAKE_PREFIX_PATH={prefix}"]),
    ):
        paths = f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DCMAKE_INSTALL_RPATH={prefix / 'lib'}"
        call("cmake", "-S", home, "-B", folder / name, *paths, *options)
        call("cmake", "--build", folder / name, "--parallel", "2")
        call("cmake", "--install", folder / name)
    return folder / "programs"


def converted(source, model_id, path):
    """By llama.cpp's own converter, which needs a checkpoint as today's transformers writes it."""
    if not path.exists():
        import transformers as hf

        with tempfile.TemporaryDirectory() as checkpoint:
            for kind in (hf.AutoModelForCausalLM, hf.AutoTokenizer):
                kind.from_pretrained(model_id).save_pretrained(checkpoint)
            converter = sys.executable, source / "convert_hf_to_gguf.py"
            call(*converter, checkpoint, "--outtype", "q8_0", "--outfile", path)
    return path


def call(*line, input=None):
    done = subprocess.run(line, input=input, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr or done.stdout)
