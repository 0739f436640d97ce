"""Heads from GGUF files that the gguf package writes."""

import numpy as np
import pytest
from ggufs import write

import manyclass as mc
from manyclass.cli.main import main

RNG = np.random.default_rng(0)
OUTPUT, EMBEDDING = RNG.normal(size=(2, 300, 64)).astype(np.float32)
BIAS = RNG.normal(size=300).astype(np.float32)


@pytest.mark.parametrize(
    ("kind", "error"), [("F32", 0), ("F16", 2e-3), ("BF16", 2e-2), ("Q8_0", 2e-2), ("Q4_0", 0.5)]
)
def test_the_output_layer_or_else_the_tied_embedding(kind, error, tmp_path):
    tied = {"token_embd.weight": EMBEDDING}
    both = tied | {"output.weight": OUTPUT, "output.bias": BIAS}
    for tensors, weights, bias in ((tied, EMBEDDING, 0), (both, OUTPUT, BIAS)):
        head = mc.load_head(write(tmp_path / "m.gguf", tensors, kind=kind))
        np.testing.assert_allclose(head.weights, weights, 0, error)
        np.testing.assert_array_equal(head.bias, bias)


@pytest.mark.parametrize(
    ("name", "scale"), [("command-r", 4), ("granite", 0.25), ("granitemoe", 0.25)]
)
def test_a_scale_is_a_factor_or_a_divisor_as_in_llama_cpp(name, scale, tmp_path):
    path = write(tmp_path / "m.gguf", {"output.weight": OUTPUT}, name, logit_scale=4.0)
    np.testing.assert_array_equal(mc.load_head(path).weights, OUTPUT * scale)


def test_a_cap_leaves_the_labels_but_no_probabilities(tmp_path):
    path = write(tmp_path / "m.gguf", {"output.weight": OUTPUT}, final_logit_softcapping=30.0)
    with pytest.warns(UserWarning, match="caps its logits"):
        assert mc.load_head(path).link is None


@pytest.mark.parametrize(
    ("tensors", "settings", "message"),
    [
        ({"blk.0.ffn_up.weight": OUTPUT}, {}, "no output.weight or .*begin: blk.0.ffn_up"),
        ({"output.weight": OUTPUT}, {"logit_scale": 2.0}, "whether llama multiplies or divides"),
        ({"token_embd.weight": OUTPUT}, {"causal_attention": False}, "holds an encoder"),
    ],
)
def test_what_cannot_be_matched_is_refused(tensors, settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        mc.load_head(write(tmp_path / "m.gguf", tensors, **settings))


def test_the_command_compresses_one_and_refuses_half_of_one(tmp_path):
    path, output = write(tmp_path / "m.GGUF", {"output.weight": OUTPUT}), tmp_path / "head"
    with pytest.raises(SystemExit, match="0"):
        main(["compress", str(path), "-o", str(output)])
    np.testing.assert_array_equal(mc.load(output).head.weights, OUTPUT)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(SystemExit, match="cut short"):
        main(["compress", str(path), "-o", str(output)])
