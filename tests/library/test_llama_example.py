"""examples/llama on a tiny random model. CMake must be able to find an installed llama.cpp."""

import subprocess

import numpy as np
import pytest
from c_library import CMAKE, ROOT, run
from ggufs import write

import manyclass as mc
from manyclass.cli.main import main

pytestmark = pytest.mark.xdist_group("library")

WIDTH, N_WORDS = 64, 2000
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
TOKENS += [f"▁w{number}" for number in range(N_WORDS)]
FIRST_WORD = len(TOKENS) - N_WORDS


@pytest.fixture(scope="module")
def programs(prefix):
    folder = prefix / "llama"
    line = [CMAKE, "-S", ROOT / "examples" / "llama", "-B", folder, f"-Dmanyclass_ROOT={prefix}"]
    configured = subprocess.run(line, capture_output=True, text=True)
    if "Findllama" in configured.stderr:
        pytest.skip("needs llama.cpp")
    run(CMAKE, "--build", folder, "--parallel", "2")
    return folder


def bigram_model(path, kind, seed=0):
    """Its one layer adds nothing, so NumPy can tell the next token from the last one alone."""
    rng = np.random.default_rng(seed)
    embedding, output = rng.standard_normal((2, len(TOKENS), WIDTH), np.float32)
    output[:FIRST_WORD] = 0
    tensors = {"token_embd.weight": embedding, "output.weight": output}
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[f"{name}.weight"] = np.ones(WIDTH, np.float32)
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}.weight"] = np.zeros((WIDTH, WIDTH), np.float32)
    sizes = {"embedding_length": WIDTH, "feed_forward_length": WIDTH, "context_length": 512}
    layers = {"block_count": 1, "head_count": 1, "layer_norm_rms_eps": 1e-6}
    words = {"tokenizer_model": "llama", "token_list": TOKENS}
    words["token_types"] = [2, 3, 3] + [6] * 256 + [1] * N_WORDS
    write(path, tensors, "llama", kind, **sizes, **layers, **words)
    rows = mc.load_head(path, tensor="token_embd.weight").weights.astype(np.float32)
    return rows / np.sqrt(np.mean(rows**2, axis=1, keepdims=True) + 1e-6)


def screen_for(model, *options):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["compress", str(model), "--screen-only", "-o", f"{model}.screen", *options])
    return f"{model}.screen"


def written(programs, *arguments):
    text = run(programs / "generate", *map(str, arguments)).decode()
    return [FIRST_WORD + int(word[1:]) for word in text.split()[1:]]


@pytest.mark.parametrize("kind", ["F32", "F16", "Q8_0", "Q4_0"])
def test_it_writes_what_the_dequantised_head_would(programs, tmp_path, kind):
    rows = bigram_model(model := tmp_path / "m.gguf", kind)
    screen, head = screen_for(model), mc.load_head(model)
    greedy, sampled = (written(programs, model, screen, "x", 30, k) for k in (1, 5))
    assert len(greedy) == 30 and greedy[1:] == head.predict(rows[greedy[:-1]]).tolist()
    places = head.top_k(rows[sampled[:-1]], 5)[0] == np.array(sampled[1:])[:, None]
    assert places.any(axis=1).all() and not places[:, 0].all()


def test_recorded_rows_are_the_layers_input_and_calibrate_a_screen(programs, tmp_path):
    rows = bigram_model(model := tmp_path / "m.gguf", "Q8_0")
    text = bytes(np.random.default_rng(0).integers(33, 127, 700, np.uint8))
    (tmp_path / "text").write_bytes(text)
    run(programs / "record", model, tmp_path / "text", recorded := tmp_path / "rows.npy")
    np.testing.assert_allclose(np.load(recorded)[-700:], rows[3 + np.array([*text])], atol=1e-4)
    screens = (screen_for(model, *options) for options in ([], ["--calibrate", str(recorded)]))
    plain, calibrated = (written(programs, model, screen, "x", 20, 1) for screen in screens)
    assert plain == calibrated


def test_another_models_screen_is_refused(programs, tmp_path):
    for name, seed in (("ours", 0), ("other", 1)):
        bigram_model(tmp_path / f"{name}.gguf", "Q8_0", seed)
    line = [programs / "generate", tmp_path / "ours.gguf", screen_for(tmp_path / "other.gguf"), "x"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 1 and "made for other weights" in done.stderr and not done.stdout
