import json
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
from manyclass.integrations.torch import FastLinear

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


LLAMA = {
    **TEXT,
    "num_key_value_heads": 2,
    "initializer_range": 1.0,
    "eos_token_id": 2,
    "bos_token_id": 1,
}
WHOLE_MODELS = {
    "scaled": lambda: hf.CohereForCausalLM(hf.CohereConfig(**LLAMA, logit_scale=0.3)),
    "divided": lambda: hf.GraniteForCausalLM(hf.GraniteConfig(**LLAMA, logits_scaling=8.0)),
    "mamba": lambda: hf.MambaForCausalLM(hf.MambaConfig(**TEXT)),
    "marian": lambda: hf.MarianMTModel(
        hf.MarianConfig(
            vocab_size=50,
            d_model=16,
            encoder_layers=1,
            decoder_layers=1,
            pad_token_id=0,
            decoder_start_token_id=0,
        )
    ),
}


@pytest.mark.parametrize("name", WHOLE_MODELS)
@torch.no_grad()
def test_a_checkpoints_head_gives_the_models_logits(name, tmp_path):
    model, seen, ids = WHOLE_MODELS[name]().eval(), [], torch.arange(3, 11)[None]
    getattr(model, "final_logits_bias", torch.empty(1)).normal_()
    model.lm_head.register_forward_pre_hook(lambda _, given: seen.append(given[0][0]))
    logits = model(ids, **{"decoder_input_ids": ids} if name == "marian" else {}).logits[0]
    model.save_pretrained(tmp_path)
    np.testing.assert_allclose(mc.load_head(tmp_path).decision_function(seen[0]), logits, atol=1e-4)


@pytest.mark.parametrize(
    "config",
    [
        {"text_config": {"final_logit_softcapping": 30}},
        {"problem_type": "regression"},
    ],
)
def test_a_cap_or_a_regression_leaves_no_probabilities(config, tmp_path):
    save_file({"classifier.weight": np.eye(3)}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.warns(UserWarning, match="no probabilities"):
        assert mc.load_head(tmp_path).link is None
    (tmp_path / "config.json").write_text('{"problem_type": "multi_label_classification"}')
    assert mc.load_head(tmp_path).predict_proba([[0, 0, 0]]).tolist() == [[0.5] * 3]


@pytest.mark.parametrize(
    ("other", "message"), [("head_dist.weight", "averages two"), ("lm_head.lora_A.weight", "LoRA")]
)
def test_half_of_a_head_is_refused(other, message, tmp_path):
    save_file({"head.weight": np.eye(3), other: np.eye(3)}, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=message):
        mc.load_head(tmp_path)


@pytest.mark.parametrize(
    "twist",
    [
        lambda x, logits: logits / x.norm(dim=1, keepdim=True),
        lambda x, logits: 30 * (logits / 30).tanh(),
        lambda x, logits: logits + x[:, :1] * torch.arange(9) / 50,
    ],
)
def test_a_layer_that_is_not_its_weights_is_refused(twist):
    class Twisted(torch.nn.Linear):
        def forward(self, x):
            return twist(x, super().forward(x))

    for take in (mc.load_head, lambda layer: FastLinear.calibrate(layer, torch.ones(3, 16))):
        with pytest.raises(ValueError, match="does not compute"):
            take(Twisted(16, 9))


def test_cached_shards_load_offline_and_a_gate_says_to_log_in(tmp_path, monkeypatch):
    import huggingface_hub
    from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError

    (model := MODELS["untied"]()).save_pretrained(tmp_path, max_shard_size="2KB")

    def download(model_id, name):
        if model_id.endswith("gated"):
            raise GatedRepoError("no", response=MagicMock())
        if not (tmp_path / name).exists():
            raise LocalEntryNotFoundError("offline")
        return str(tmp_path / name)

    for name in ("hf_hub_download", "try_to_load_from_cache"):
        monkeypatch.setattr(huggingface_hub, name, download)
    assert_scores_as(mc.load_head("someone/model"), model.lm_head)
    with pytest.raises(ValueError, match=r"gated.*login"):
        mc.load_head("someone/gated")
