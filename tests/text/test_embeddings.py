import json

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from texts import MEAN, SENTENCE_MODELS, SENTENCES, WORDS, sentence_model

import manyclass as mc
from manyclass.text import EmbeddingEncoder, TextClassifier


@pytest.mark.parametrize("name", SENTENCE_MODELS)
def test_a_text_in_a_batch_gets_what_the_library_gives_it_alone(name, tmp_path):
    folder = sentence_model(tmp_path, **SENTENCE_MODELS[name])
    expected = SentenceTransformer(folder).encode(SENTENCES, batch_size=1)
    rows = EmbeddingEncoder(folder, batch_size=3).fit_transform(SENTENCES)
    np.testing.assert_allclose(rows, expected, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        None,
        {"max_seq_length": 99},
        {"processing_kwargs": {"text": {"max_length": 99, "padding_side": "left"}}},
    ],
)
@pytest.mark.parametrize(("network", "usable"), [("roberta", 18), ("mpnet", 18), ("gpt2", 20)])
def test_a_long_text_is_cut_at_the_usable_positions(network, usable, settings, tmp_path):
    folder = sentence_model(tmp_path, network, settings=settings)
    model, words = hf.AutoModel.from_pretrained(folder), ["red", "cat", "dog"] * 40
    tokens = torch.tensor([list(map(WORDS.index, words))])
    expected = [model(tokens[:, :n])[0][0].mean(0).detach() for n in (usable, 2)]
    rows = EmbeddingEncoder(folder).fit_transform([" ".join(words), "red cat"])
    np.testing.assert_allclose(rows, torch.stack(expected), atol=1e-5)


def test_a_text_with_no_tokens_gets_one_row_alone_and_in_a_batch(tmp_path):
    encoder = EmbeddingEncoder(sentence_model(tmp_path)).fit()
    np.testing.assert_array_equal(encoder.transform([""]), encoder.transform(["", "cat"])[:1])


def test_a_fit_reads_what_the_folder_holds_now(tmp_path):
    assert EmbeddingEncoder(sentence_model(tmp_path)).fit_transform(["cat"]).shape == (1, 8)
    folder = sentence_model(tmp_path, asked={"truncate_dim": 4})
    assert EmbeddingEncoder(folder).fit_transform(["cat"]).shape == (1, 4)


def test_a_saved_model_still_runs_as_the_library_does(tmp_path):
    folder = sentence_model(tmp_path, **SENTENCE_MODELS["residual"])
    model = TextClassifier(EmbeddingEncoder(folder)).fit(SENTENCES * 2, list("abcd") * 2)
    mc.save(model, tmp_path / "saved")
    loaded = mc.load(tmp_path / "saved")
    expected = SentenceTransformer(folder).encode(SENTENCES)
    np.testing.assert_allclose(loaded.encoder_.transform(SENTENCES), expected, atol=1e-5)
    assert loaded.predict(SENTENCES).tolist() == list("abcd")


@pytest.mark.parametrize("step", ["", "Dense"])
def test_pickled_weights_are_refused_in_any_step(step, tmp_path):
    folder, load = sentence_model(tmp_path, **SENTENCE_MODELS["dense"]), torch.load
    weights = tmp_path / step / "model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    with pytest.raises((OSError, ValueError), match="safetensors"):
        EmbeddingEncoder(folder).fit()
    assert torch.load is load


def test_a_models_own_code_is_refused(tmp_path):
    folder = sentence_model(tmp_path, steps=[MEAN])
    steps = json.loads((tmp_path / "modules.json").read_text())
    steps[1]["type"] = "custom.Pooling"
    (tmp_path / "modules.json").write_text(json.dumps(steps))
    with pytest.raises(ValueError, match="third-party code"):
        EmbeddingEncoder(folder).fit()


def test_half_of_an_emoji_is_read_as_an_unknown_character(tmp_path):
    encoder = EmbeddingEncoder(str(sentence_model(tmp_path))).fit(["cat"])
    np.testing.assert_allclose(*encoder.transform(["cat \ud83d", "cat ?"]), atol=1e-6)
