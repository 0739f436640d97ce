"""A model is pinned by its hub id, whatever lies at its top. The hub is a cache made here."""

import numpy as np
import peft
import pytest
import transformers as hf
from drawings import drawing
from huggingface_hub import constants, errors
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from texts import SENTENCES, sentence_model

from manyclass.runtime.pretrained import pinned
from manyclass.text import EmbeddingEncoder
from manyclass.vision import BackboneEncoder


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Returns the folder of a new model's only commit, which no other test's model has."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.delenv("SENTENCE_TRANSFORMERS_HOME", raising=False)

    def folder_for(name, cache="hub"):
        repository = tmp_path / cache / f"models--tests--{name}"
        commit = f"{abs(hash((name, tmp_path))):040x}"
        (repository / "refs").mkdir(parents=True)
        (repository / "refs" / "main").write_text(commit)
        (folder := repository / "snapshots" / commit).mkdir(parents=True)
        return folder

    return folder_for


def lora(*layers):
    return peft.LoraConfig(r=2, target_modules=list(layers), init_lora_weights=False)


@pytest.mark.parametrize("kind", ["static", "router", "adapter"])
def test_a_sentence_model_needs_no_config(kind, publish):
    sentence_model(publish("base"))
    model = SentenceTransformer("tests/base", device="cpu")
    if kind == "adapter":
        model.add_adapter(lora("query", "value"))
    elif kind == "router":
        router = modules.Router.for_query_document(list(model), list(model))
        model = SentenceTransformer(modules=[router], device="cpu")
    else:
        static = modules.StaticEmbedding(model.tokenizer, embedding_dim=4)
        model = SentenceTransformer(modules=[static], device="cpu")
    model.save(str(folder := publish(kind)), create_model_card=False)
    assert not (folder / "config.json").exists()
    (absent := folder.parents[1] / ".no_exist" / folder.name).mkdir(parents=True)
    (absent / "config.json").touch()  # as a cache notes what the hub lacks
    assert pinned(f"tests/{kind}", None) == (f"tests/{kind}", folder.name)
    rows = EmbeddingEncoder(f"tests/{kind}", device="cpu").fit_transform(SENTENCES)
    np.testing.assert_allclose(rows, model.encode(SENTENCES), atol=1e-5)


def test_a_sentence_model_is_found_in_the_librarys_own_cache(publish, monkeypatch, tmp_path):
    sentence_model(publish("base", cache="own"))
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path / "own"))
    assert EmbeddingEncoder("tests/base", device="cpu").fit_transform(["cat"]).shape == (1, 8)


def test_a_backbone_may_be_an_adapter_whose_base_has_no_pooler(publish):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 8, "image_size": 32}
    config = hf.ViTConfig(**sizes, num_hidden_layers=1, initializer_range=0.3)
    hf.ViTModel(config, add_pooling_layer=False).save_pretrained(publish("base"))
    (model := hf.AutoModel.from_pretrained("tests/base")).add_adapter(lora("projection"))
    processor = hf.ViTImageProcessor(size={"height": 32, "width": 32})
    model.save_pretrained(folder := publish("adapter"))
    processor.save_pretrained(folder)
    images = [drawing(0, 0).convert("RGB")]
    states = model.eval()(**processor(images, return_tensors="pt")).last_hidden_state.detach()
    for source in ("tests/adapter", folder):
        (row,) = BackboneEncoder(source, device="cpu").fit().transform(images)
        np.testing.assert_allclose(row, states[0, 0] / states[0, 0].norm(), atol=1e-5)


def test_what_is_no_model_is_told_from_what_cannot_be_reached(publish, monkeypatch):
    with pytest.raises(errors.LocalEntryNotFoundError):
        pinned("tests/absent", None)

    def lacking(*_, **__):
        raise errors.EntryNotFoundError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", lacking)
    with pytest.raises(ValueError, match="tests/empty is not a model"):
        pinned("tests/empty", None)
