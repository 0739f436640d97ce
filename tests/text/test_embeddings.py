import json

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

import manyclass as mc
from manyclass.text import EmbeddingEncoder, TextClassifier

TEXTS = ["1 2 3 4 5 6 7 8", "9", "3 3 4"]


@pytest.fixture
def folder(tmp_path):
    words = Tokenizer(models.WordLevel({str(number): number for number in range(20)}, "0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="0").save_pretrained(tmp_path)
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 16,
    }
    torch.manual_seed(0)
    hf.BertModel(hf.BertConfig(vocab_size=20, **sizes)).save_pretrained(tmp_path)
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 6}')
    return tmp_path


def declare(folder, **steps):
    modules = [{"type": "sentence_transformers.models.Transformer", "path": ""}]
    for kind, config in steps.items():
        (folder / kind).mkdir(exist_ok=True)
        (folder / kind / "config.json").write_text(json.dumps(config))
        modules.append({"type": f"sentence_transformers.models.{kind}", "path": kind})
    (folder / "modules.json").write_text(json.dumps(modules))


@torch.no_grad()
def states(folder):
    model = hf.AutoModel.from_pretrained(folder)
    return [model(torch.tensor([list(map(int, text.split()))[:6]]))[0][0].numpy() for text in TEXTS]


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda own: own[0]),
        ({"pooling_mode_mean_tokens": True}, lambda own: own.mean(0)),
        ({"pooling_mode": "max"}, lambda own: own.max(0)),
        ({"pooling_mode_lasttoken": True}, lambda own: own[-1]),
        (
            {"pooling_mode_weightedmean_tokens": True},
            lambda own: np.average(own, 0, 1 + np.arange(len(own))),
        ),
    ],
)
def test_the_declared_pooling_is_used(folder, config, pool):
    declare(folder, Pooling=config)
    rows = EmbeddingEncoder(str(folder)).fit_transform(TEXTS)
    np.testing.assert_allclose(rows, list(map(pool, states(folder))), atol=1e-5)


def test_later_steps_are_run_and_the_model_is_saved_by_name(folder):
    declare(
        folder,
        Pooling={"pooling_mode": "mean"},
        Dense={"activation_function": "torch.nn.Tanh"},
        Normalize={},
    )
    save_file(
        {"linear.weight": (weight := torch.randn(5, 16))}, folder / "Dense" / "model.safetensors"
    )
    expected = np.tanh([weight.numpy() @ own.mean(0) for own in states(folder)])
    model = TextClassifier(EmbeddingEncoder(str(folder))).fit(TEXTS * 2, ["a", "b", "c"] * 2)
    mc.save(model, folder / "saved")
    rows = (loaded := mc.load(folder / "saved")).encoder_.transform(TEXTS)
    np.testing.assert_allclose(
        rows, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-5
    )
    assert loaded.predict(TEXTS).tolist() == ["a", "b", "c"]


def test_no_declaration_is_said_and_an_unknown_step_is_refused(folder):
    with pytest.warns(UserWarning, match="declares no pooling"):
        EmbeddingEncoder(str(folder), device="cpu").fit()
    declare(folder, LSTM={})
    with pytest.raises(ValueError, match="LSTM"):
        EmbeddingEncoder(str(folder)).fit()
