"""The first text tags keep their rows. Commit 47a800a wrote all that is in `released/`."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from texts import SENTENCE_MODELS, SENTENCES, sentence_model

import manyclass as mc

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
FOLDER = Path(__file__).parent / "released"
RECORDED = json.loads((FOLDER / "rows.json").read_text())


@pytest.fixture(params=["safetensors", "pickle"])
def released(request, tmp_path):
    """Opens an encoder, and saves and pickles it once more."""

    def opened(name):
        path = FOLDER / f"{name}.{request.param}"
        encoder = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else mc.load(path)
        mc.save(encoder, tmp_path / "again")
        return pickle.loads(pickle.dumps(mc.load(tmp_path / "again")))

    return opened


def test_ngrams_keep_their_rules(released):
    texts, rows = RECORDED["ngrams"]["texts"], RECORDED["ngrams"]["rows"]
    np.testing.assert_allclose(released("ngrams").transform(texts).toarray(), rows, atol=1e-6)


@pytest.mark.parametrize("name", RECORDED["embeddings"])
def test_a_sentence_model_keeps_its_embeddings(name, released, tmp_path):
    encoder, folder = released("embedding"), sentence_model(tmp_path, **SENTENCE_MODELS[name])
    encoder.coder_ = replace(encoder.coder_, source=folder)
    rows = encoder.transform(SENTENCES)
    np.testing.assert_allclose(rows, RECORDED["embeddings"][name], atol=1e-5)
