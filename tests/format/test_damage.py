"""A damaged file loads and predicts, or gives a clear error. MANYCLASS_FUZZ sets the count."""

import os
import random
import tracemalloc
from contextlib import suppress

import pytest
import stored
from damage import damage_bytes, damage_json
from drawings import drawing

import manyclass as mc
from manyclass.format.file import stored_form

N_FILES = int(os.environ.get("MANYCLASS_FUZZ", 600))
LIBLINEAR = b"solver_type L2R_LR\nnr_class 3\nlabel 2 0 1\nnr_feature 2\nbias 1\nw\n"
LIBLINEAR += b"0.5 -1 2 \n1e-3 0 4 \n-2 1 0.25 \n"


def survives(load, content, path, use=stored.answers):
    """Return whether the file loaded."""
    path.write_bytes(content)
    tracemalloc.start()
    try:
        try:
            model = load(path)
        except ValueError as error:
            assert path.name in str(error)
            return False
        with suppress(ValueError):
            use(model)
        return True
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**28


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:X does not have valid feature")
def test_damaged_models(tmp_path):
    paths, loaded = stored.FILES, 0
    for seed in range(N_FILES):
        rng = random.Random(seed)
        content = rng.choice([damage_bytes, damage_json])(rng.choice(paths).read_bytes(), rng)
        loaded += survives(mc.load, content, tmp_path / f"{seed}.mc")
    assert 0 < loaded < N_FILES


@pytest.mark.parametrize("name", ["routed-refined", "sigmoids", "decomposition-of-ova"])
@pytest.mark.parametrize("load", [mc.load, mc.load_head])
def test_no_flipped_bit_changes_a_model_in_silence(name, load, tmp_path):
    whole, rng = (stored.FOLDER / "format-2" / f"{name}.safetensors").read_bytes(), random.Random(0)
    header_end, path = 8 + int.from_bytes(whole[:8], "little"), tmp_path / "model.safetensors"
    path.write_bytes(whole)
    expected = stored_form(load(path))[0]
    # The header is the smaller part and the subtler one, so it gets every bit of its start.
    places = [(at, bit) for at in range(48) for bit in range(8)]
    for end in (header_end, len(whole)):
        places += [(rng.randrange(end), rng.randrange(8)) for _ in range(N_FILES // 2)]
    for at, bit in places:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :])
        try:
            model = load(path)
        except ValueError as error:
            assert path.name in str(error)
        else:
            assert stored_form(model)[0] == expected


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("version", [1, 2])
def test_damaged_image_models_on_the_command_lines_short_way(tmp_path, version):
    whole, loaded = (stored.FOLDER / f"format-{version}" / "sift-llc.safetensors").read_bytes(), 0

    def load(path):
        return mc.Model.load(path)

    def label(model):
        model.answer([drawing(0, 0)], 2, probabilities=False)

    for seed in range(N_FILES // 3):
        content, path = damage_json(whole, random.Random(seed)), tmp_path / f"{seed}.mc"
        loaded += survives(load, content, path, label)
    assert 0 < loaded < N_FILES // 3


def test_damaged_liblinear_models(tmp_path):
    assert survives(mc.load_head, LIBLINEAR, tmp_path / "whole")
    for seed in range(N_FILES):
        survives(
            mc.load_head, damage_bytes(LIBLINEAR, random.Random(seed)), tmp_path / f"{seed}.model"
        )
