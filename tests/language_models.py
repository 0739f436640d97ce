"""Tiny models with random weights, large enough that their tokens differ."""

import numpy as np
import torch
import transformers as hf

N_TOKENS, WIDTH = 2000, 32
TEXTS = [" ".join(map(str, row)) for row in np.random.default_rng(0).integers(2000, size=(20, 64))]
_ENDS = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0, "vocab_size": N_TOKENS}
_LLAMA = {"hidden_size": WIDTH, "intermediate_size": 64, "num_hidden_layers": 1, "head_dim": 16}
_LLAMA |= {"num_attention_heads": 2, "num_key_value_heads": 2, "tie_word_embeddings": False}
_BART = {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 64}.items()
}
_BART |= {"d_model": WIDTH, "decoder_start_token_id": 1}


def tokenizer(text, verbose):
    return {"input_ids": list(map(int, text.split()))}


def built(kind, config):
    torch.manual_seed(0)
    model = kind(config).eval()
    with torch.no_grad():
        for weight in model.parameters():
            if weight.dim() > 1:
                weight.normal_(0, 0.4)
    return model


def causal(family="Llama", **own):
    config = getattr(hf, f"{family}Config")(**_ENDS | _LLAMA | own)
    return built(hf.AutoModelForCausalLM.from_config, config)


def t5():
    config = hf.T5Config(
        **_ENDS,
        d_model=WIDTH,
        d_kv=16,
        d_ff=64,
        num_layers=1,
        num_heads=2,
        decoder_start_token_id=0,
    )
    return built(hf.T5ForConditionalGeneration, config)


def marian():
    model = built(hf.MarianMTModel, hf.MarianConfig(**_ENDS, **_BART, forced_eos_token_id=2))
    model.final_logits_bias.normal_(0, 2)
    return model


def whisper():
    sizes = {"num_mel_bins": 8, "max_source_positions": 50, "max_target_positions": 64}
    config = hf.WhisperConfig(**_ENDS | {"eos_token_id": 1880}, **_BART, **sizes)
    model = built(hf.WhisperForConditionalGeneration, config)
    model.generation_config = hf.GenerationConfig(
        decoder_start_token_id=1,
        eos_token_id=1880,
        pad_token_id=1880,
        max_length=24,
        suppress_tokens=list(range(3, 300)),
        begin_suppress_tokens=[1880],
        is_multilingual=False,
        no_timestamps_token_id=1949,
        max_initial_timestamp_index=5,
    )
    return model


def prompts(n, seed):
    return torch.randint(3, N_TOKENS, (n, 6), generator=torch.Generator().manual_seed(seed))
