"""The C library reads and searches what Python saved. MANYCLASS_FUZZ sets the damaged files."""

import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import stored
from c_library import HEADS, ROOT, Model, run
from damage import damage_bytes, damage_json, damage_tensors
from problems import decaying

import manyclass as mc
from manyclass.heads.compressed import index_of
from manyclass.runtime.labels import as_text

pytestmark = pytest.mark.xdist_group("library")

N_FILES = int(os.environ.get("MANYCLASS_FUZZ", 600))


def assert_same(model, head, X, lengths):
    for k in lengths:
        (indices, scores), expected = model.top_k(X, k), index_of(head).best(X, k)
        assert np.array_equal(indices, expected[0])
        np.testing.assert_allclose(
            scores,
            expected[1],
            rtol=1e-6 * (expected[1].dtype == float),
            atol=1e-6 * (expected[1].dtype == float),
        )


def test_every_stored_head_gives_pythons_bits_and_labels(prefix):
    assert len(HEADS) >= 25
    for path in HEADS:
        model, head = Model(prefix, path), mc.load(path)
        assert_same(model, head, stored.rows_for(head).astype(np.float32), (1, 2))
        assert list(map(model.label, range(head.n_classes))) == [
            as_text(own).encode() for own in head.classes.tolist()
        ]


def test_long_lists_and_threads(prefix, tmp_path):
    head, X = decaying(3000, 128, 6000)
    mc.save(fast := mc.compress(head, X[:4000], proved=False), tmp_path / "modèle")
    model = Model(prefix, tmp_path / "modèle")
    assert index_of(fast).long_lists
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: assert_same(model, fast, X[4000:], [k]), (1, 9, 10, 50, 120)))


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [0.5, 2.0],
        [1e-4, 1e5],
        [9.5e-5, 1e16],
        ["a", 1e15],
        np.array([2**63, 1], np.uint64),
        [b"a", b"bcd"],
        [None, 1e30],
        ["é", "東"],
    ],
)
def test_labels_are_as_python_prints_them(prefix, tmp_path, labels):
    mc.save(head := mc.LinearHead(np.eye(2), None, labels), tmp_path / "model")
    expected = [as_text(own).encode() for own in head.classes.tolist()]
    assert list(map(Model(prefix, tmp_path / "model").label, (0, 1, 2, -1))) == [
        *expected,
        None,
        None,
    ]


def test_errors_name_their_cause(prefix, tmp_path):
    (tmp_path / "flipped").write_bytes(HEADS[0].read_bytes()[:-1] + b"\x55")
    for path, message in {
        stored.FOLDER / "format-2" / "tree-beam.safetensors": "label_tree",
        stored.FOLDER / "format-2" / "text.safetensors": "text_classifier",
        stored.FOLDER / "format-1" / "head.safetensors": "format 1",
        tmp_path / "missing": "No such file",
        tmp_path / "flipped": "checksum",
        Path(__file__): "not a manyclass model",
    }.items():
        with pytest.raises(ValueError, match=message):
            Model(prefix, path)
    model, X = Model(prefix, HEADS[0]), stored.rows_for(mc.load(HEADS[0])).astype(np.float32)
    for rows, k, message in ((X * np.nan, 1, "NaN"), (X, 0, "k must"), (X, 10**5, "k must")):
        with pytest.raises(ValueError, match=message):
            model.top_k(rows, k)


def test_the_example_builds_with_cmake_and_with_pkg_config(prefix, tmp_path):
    programs, head = [prefix / "users" / "predict"], mc.load(HEADS[0])
    if shutil.which("pkg-config"):
        (folder,) = prefix.glob("lib*/pkgconfig")
        flags = run(
            "pkg-config",
            "--cflags",
            "--libs",
            "manyclass",
            env=os.environ | {"PKG_CONFIG_PATH": str(folder)},
        )
        programs.append(tmp_path / "predict")
        run(
            "cc",
            "-std=c99",
            "-Wall",
            "-Werror",
            ROOT / "examples" / "predict.c",
            *flags.decode().split(),
            f"-Wl,-rpath,{folder.parent}",
            "-o",
            programs[-1],
        )
    X = stored.rows_for(head).astype(np.float32)
    for program in programs:
        printed = np.loadtxt(
            run(program, HEADS[0], "2", input=X.tobytes()).splitlines(), np.float32
        )
        assert np.array_equal(printed, np.stack(head.top_k(X, 2), -1).reshape(-1, 4))


def test_a_damaged_file_opens_or_gives_an_error(prefix, tmp_path):
    contents, n_opened = [path.read_bytes() for path in HEADS], 0
    for first in range(0, N_FILES, 200):
        paths = [tmp_path / str(at) for at in range(200)]
        for seed, path in enumerate(paths, first):
            rng = random.Random(seed)
            damage = rng.choice(
                [damage_bytes, damage_json, damage_json, damage_tensors, damage_tensors]
            )
            path.write_bytes(damage(rng.choice(contents), rng))
        done = subprocess.run(
            [prefix / "users" / "try_files", *paths], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        n_opened += int(done.stdout)
    assert N_FILES / 10 < n_opened < N_FILES
