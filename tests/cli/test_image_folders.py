import json
from pathlib import Path

import pytest
from drawings import drawing, write_folder

import manyclass as mc
from manyclass.vision import SiftLlcEncoder, batches
from manyclass.vision.coder import Coder

CLASSES = ["latin/1", "greek/1", "=sum"]


@pytest.fixture(autouse=True)
def _pictures(run, monkeypatch):
    monkeypatch.setenv("MANYCLASS_CACHE", "cache")
    monkeypatch.setattr(SiftLlcEncoder.__init__, "__defaults__", (200, (1, 2)))
    write_folder(Path("data/train"), CLASSES, range(24))
    write_folder(Path("data/test"), CLASSES, range(30, 33))


def test_from_a_folder_to_labels_for_new_pictures(run):
    Path("data/train/alone").mkdir()
    drawing(9, 0).save("data/train/alone/only", "JPEG")
    Path("data/train/latin/1/broken.png").write_bytes(b"not a picture")
    done = run("train data -o model")
    assert "broken.png cannot be read" in done.err and "Skipped 1 of 74 files" in done.err
    assert "Saved 4 classes" in done.err

    drawing(1, 99).save("new.png")
    model = mc.load("model")
    assert model.predict(["new.png"]).tolist() == ["greek/1"]
    score = model[-1].top_k(model[0].transform(["new.png"]), 1)[1].item()
    assert run("predict model new.png").out.splitlines()[1] == f"new.png,1,greek/1,{score:.7g}"
    figures = json.loads(run("evaluate model data --json").out)
    assert (figures["rows"], figures["accuracy"]) == (9, 1)
    assert run("compress model --calibrate data -o again").code == 0
    assert ",'=sum," in run("predict again data/test").out


def test_an_interrupted_run_goes_on_where_it_stopped(run, monkeypatch):
    monkeypatch.setattr(batches, "BLOCK_IMAGES", 36)
    encode, calls = Coder.encode, []

    def interrupted_once(self, images, n_jobs):
        calls.append(images[0])
        if len(calls) == 2:
            raise KeyboardInterrupt
        return encode(self, images, n_jobs)

    monkeypatch.setattr(Coder, "encode", interrupted_once)
    assert run("train data -o model").code != 0 and not Path("model").exists()
    assert run("train data -o model").code == 0
    assert calls == [calls[0], calls[1], calls[1]]
