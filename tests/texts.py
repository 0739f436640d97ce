"""Seeded texts, where each class has a few made-up words of its own, and tiny sentence models."""

import json

import numpy as np


def topics(n_classes, n_rows, seed=0, n_labels=1):
    """Return texts, and each one's list of labels."""
    rng = np.random.default_rng(seed)
    words = [
        "".join(rng.choice(list("abcdefghijklmnop"), rng.integers(4, 9)))
        for _ in range(3 * n_classes + 40)
    ]
    texts, labels = [], []
    for row in range(n_rows):
        own = {row % n_classes, *rng.integers(n_classes, size=rng.integers(n_labels)).tolist()}
        chosen = [3 * c + at for c in sorted(own) for at in rng.permutation(3)[:2]]
        chosen += list(rng.integers(3 * n_classes, len(words), 3))
        texts.append(" ".join(words[at] for at in rng.permutation(chosen)))
        labels.append([f"topic {c}" for c in sorted(own)])
    return texts, labels


WORDS = ["[PAD]", "[UNK]", "user", "assistant", ":", "red", "green", "blue", "cat", "dog", "Dog"]
SENTENCES = ["red green blue Dog cat dog red", " cat ", "blue blue dog", "green " * 30]
MEAN = ("Pooling", {"pooling_mode": "mean"})
_WAY = {"method": "forward", "method_output_name": "last_hidden_state"}
_TANH = {"in_features": 8, "out_features": 8, "activation_function": "torch.nn.Tanh"}
_FLAGS = {"pooling_mode_lasttoken": True, "pooling_mode_weightedmean_tokens": True}

# Arguments of `sentence_model`.
SENTENCE_MODELS = {
    "mean": {},
    "undeclared": {"network": "llama", "steps": None},
    "flags": {"steps": [("Pooling", _FLAGS | {"pooling_mode_cls_token": True})]},
    "max": {"steps": [("Pooling", {"pooling_mode": ["max", "cls"]}), ("Normalize", {})]},
    "dense": {"steps": [MEAN, ("Dense", _TANH), ("Normalize", {})]},
    "residual": {"steps": [MEAN, ("Dense", _TANH | {"use_residual": True})]},
    "lowered": {"settings": {"max_seq_length": 5, "do_lower_case": True}},
    "prompt": {"asked": {"prompts": {"query": "user : "}, "default_prompt_name": "query"}},
    "cuts": {
        "asked": {"truncate_dim": 4},
        "settings": {"processing_kwargs": {"text": {"max_length": 3}}},
    },
    "chat": {
        "network": "llama",
        "settings": {
            "modality_config": {"text": _WAY, "message": _WAY | {"format": "flat"}},
            "module_output_name": "token_embeddings",
        },
        "chat_template": "user : {{ messages[0]['content'] }} assistant :",
    },
    "left": {"network": "gpt2", "padding_side": "left"},
    "t5": {"network": "t5"},
    "bart": {"network": "bart"},
}


def sentence_model(folder, network="bert", steps=(MEAN,), settings=None, asked=None, **tokenizing):
    """Write a tiny model in the layout of Sentence Transformers, the same everywhere."""
    import torch
    import transformers as hf
    from safetensors.torch import save_file
    from tokenizers import Tokenizer, models, pre_tokenizers

    rng = np.random.RandomState(0)  # whose stream never changes

    def drawn(*shape):
        return torch.tensor(rng.normal(0, 0.4, shape)).float()

    words = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]", **tokenizing)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 8, "vocab_size": len(WORDS), "max_position_embeddings": 20}
    sizes |= {
        "t5": {"d_kv": 4, "d_ff": 8, "num_decoder_layers": 1},
        "bart": {"encoder_ffn_dim": 8, "decoder_layers": 1, "decoder_attention_heads": 2},
        "gpt2": {"bos_token_id": 0, "eos_token_id": 0},
    }.get(network, {})
    model = hf.AutoModel.from_config(hf.AutoConfig.for_model(network, **sizes))
    for _, weights in sorted(model.named_parameters()):
        weights.data = drawn(*weights.shape)
    model.save_pretrained(folder)

    files = {"sentence_bert_config.json": settings, "config_sentence_transformers.json": asked}
    for kind, config in steps or ():
        (folder / kind).mkdir(exist_ok=True)
        width = {"embedding_dimension": 8} if kind == "Pooling" else {}
        files[f"{kind}/config.json"] = config | width
        if kind == "Dense":
            parts = {"linear.weight": drawn(8, 8), "linear.bias": drawn(8)}
            save_file(parts, folder / kind / "model.safetensors")
    paths = {"Transformer": ""} | {kind: kind for kind, _ in steps or ()}
    files["modules.json"] = steps and [
        {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"}
        for kind, path in paths.items()
    ]
    for name, content in files.items():
        if content:
            (folder / name).write_text(json.dumps(content))
    return str(folder)
