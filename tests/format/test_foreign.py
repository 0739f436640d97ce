import shutil
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
import transformers as hf
from liblinear import liblinearutil
from problems import blobs
from safetensors.numpy import save_file

import manyclass as mc

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = {**SMALL, "vocab_size": 50, "intermediate_size": 8}
NAMES = {0: "crane", 1: "hen", 2: "crane"}
MODELS = {
    "tied": lambda: hf.GPT2LMHeadModel(
        hf.GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2)
    ),
    "untied": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**TEXT)),
    "bias apart": lambda: hf.BertForMaskedLM(hf.BertConfig(**TEXT)),
    "two layers": lambda: hf.RobertaForSequenceClassification(
        hf.RobertaConfig(**TEXT, id2label=NAMES)
    ),
    "cnn": lambda: hf.ResNetForImageClassification(
        hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], id2label=NAMES)
    ),
}


def assert_scores_as(head, layer):
    X = torch.randn(5, layer.in_features)
    expected = layer.float()(X).detach()
    np.testing.assert_allclose(head.decision_function(X.numpy()), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoints_head_scores_as_its_last_layer(name, dtype, tmp_path):
    model = MODELS[name]().to(dtype)
    last = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)][-1]
    if last.bias is not None:
        torch.nn.init.normal_(last.bias)
    model.save_pretrained(tmp_path, max_shard_size="2KB" if dtype == torch.bfloat16 else "1GB")
    head = mc.load_head(tmp_path)
    assert head.classes.tolist() == (list(range(50)) if head.n_classes > 3 else [*NAMES.values()])
    assert_scores_as(mc.load_head(last), last)
    assert_scores_as(head, last)


def test_a_hub_id_fetches_only_the_heads_shard(tmp_path, monkeypatch):
    import huggingface_hub
    from huggingface_hub.errors import RemoteEntryNotFoundError

    model, fetched = MODELS["untied"](), set()
    model.save_pretrained(tmp_path, max_shard_size="2KB")

    def download(model_id, name):
        if not (tmp_path / name).exists():
            raise RemoteEntryNotFoundError("absent", response=MagicMock())
        fetched.add(name)
        return tmp_path / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert_scores_as(mc.load_head("someone/model"), model.lm_head)
    assert (
        sum(name.endswith(".safetensors") for name in fetched)
        <= 2
        < len(list(tmp_path.glob("*.safetensors")))
    )


def test_several_candidates_are_listed(tmp_path):
    path = tmp_path / "net.safetensors"
    save_file({"0.weight": np.ones((8, 4)), "2.weight": np.eye(3, 8), "2.bias": np.ones(3)}, path)
    with pytest.raises(ValueError, match=r"--tensor.*0.weight \(8, 4\), 2.weight \(3, 8\)"):
        mc.load_head(path)
    assert mc.load_head(path, tensor="2.weight").bias.tolist() == [1, 1, 1]


def test_an_encoders_embedding_is_no_head_and_a_pickle_stays_shut(tmp_path):
    hf.BertModel(hf.BertConfig(**TEXT)).save_pretrained(tmp_path / "bert")
    with pytest.raises(ValueError, match="no plain head"):
        mc.load_head(tmp_path / "bert")
    torch.save({}, tmp_path / "model.pt")
    with pytest.raises(ValueError, match="never unpickled"):
        mc.load_head(tmp_path / "model.pt")
    shutil.copy(tmp_path / "bert" / "model.safetensors", cut := tmp_path / "cut.safetensors")
    cut.write_bytes(cut.read_bytes()[:-9])
    with pytest.raises(ValueError, match="truncated"):
        mc.load_head(cut)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("options", ["-s 0", "-s 0 -B 2.5", "-s 1 -B 1", "-s 4", "-s 4 -B 3"])
def test_a_liblinear_model_scores_as_liblinear_does(n_classes, options, tmp_path):
    X, y = blobs(n_classes, 5, 20, spread=1.0)
    model = liblinearutil.train(np.array([7, -1, 3, 0])[y], X, f"{options} -q")
    liblinearutil.save_model(str(tmp_path / "m"), model)
    head = mc.load_head(tmp_path / "m")
    labels, _, scores = liblinearutil.predict([], X, model, "-q")
    assert head.predict(X).tolist() == labels
    np.testing.assert_allclose(head.decision_function(X)[:, : len(scores[0])], scores, atol=1e-9)
    if "-s 0" in options:
        probabilities = liblinearutil.predict([], X, model, "-q -b 1")[2]
        np.testing.assert_allclose(head.predict_proba(X), probabilities, atol=1e-9)
