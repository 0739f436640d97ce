import copy
import warnings

import numpy as np
import pytest
import torch
import transformers as hf

from manyclass.integrations.transformers import accelerate, greedy, restore, stats

PROMPT = torch.tensor([[5, 17, 300]])
TEXTS = [" ".join(map(str, row)) for row in np.random.default_rng(0).integers(2000, size=(60, 64))]


def tokenizer(text, verbose):
    return {"input_ids": list(map(int, text.split()))}


@pytest.fixture(scope="module")
def plain():
    torch.manual_seed(0)
    sizes = {"vocab_size": 2000, "n_positions": 64, "n_embd": 32, "n_layer": 1, "n_head": 2}
    config = hf.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, pad_token_id=0)
    return hf.GPT2LMHeadModel(config).eval()


@pytest.fixture(scope="module")
def crude(plain):
    """A head that is nearly always wrong, so that any use of it shows."""
    accelerate(model := copy.deepcopy(plain), tokenizer, TEXTS, rank=1, shortlist=1)
    model.lm_head.top_k = None  # as in a head that was saved with none
    return model


def generate(model, **settings):
    torch.manual_seed(1)
    output = model.generate(PROMPT, max_new_tokens=8, **settings)
    return getattr(output, "sequences", output).tolist()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"do_sample": False, "num_beams": 1, "min_new_tokens": 8},
        {"no_repeat_ngram_size": 0, "suppress_tokens": [], "repetition_penalty": 1.0},
    ],
)
def test_greedy_decoding_uses_the_fast_head(plain, crude, settings):
    assert generate(crude, **settings) != generate(plain, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"do_sample": True},
        {"num_beams": 3},
        {"repetition_penalty": 1.5},
        {"no_repeat_ngram_size": 2},
        {"sequence_bias": [[[7], 0.5]]},
        {"prefix_allowed_tokens_fn": lambda *_: list(range(100, 200))},
        {"logits_processor": hf.LogitsProcessorList([lambda _, scores: -scores])},
        {"generation_config": hf.GenerationConfig(do_sample=True)},
        {"output_scores": True, "return_dict_in_generate": True},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_with_no_top_k_every_other_kind_of_decoding_is_exact(plain, crude, settings):
    before = stats(crude)
    with warnings.catch_warnings(action="ignore"):
        assert generate(crude, **settings) == generate(plain, **settings)
    assert stats(crude).fast_steps == before.fast_steps
    assert stats(crude).exact_steps == before.exact_steps + 8


@torch.no_grad()
def test_the_loss_is_exact(plain, crude):
    assert crude(PROMPT, labels=PROMPT).loss == plain(PROMPT, labels=PROMPT).loss


@torch.no_grad()
def test_greedy_logits_are_finite_and_the_largest_is_exact(plain, crude):
    with greedy():
        logits = crude(PROMPT).logits
    largest, tokens = logits.max(-1, keepdim=True)
    assert logits.isfinite().all()
    assert torch.allclose(largest, plain(PROMPT).logits.gather(-1, tokens), atol=1e-6)


@torch.no_grad()
def test_the_promise_holds_and_restoring_undoes_everything(plain):
    model, tokens = copy.deepcopy(plain), torch.randint(2000, (20, 64))
    assert 0.99 <= accelerate(model, tokenizer, TEXTS, rank=24).agreement_bound < 1
    assert model.lm_head.weight is model.transformer.wte.weight
    with greedy():
        same = model(tokens).logits.argmax(-1) == plain(tokens).logits.argmax(-1)
    assert same.float().mean() >= 0.99
    restore(model)
    assert type(model.lm_head) is torch.nn.Linear and vars(model).keys() == vars(plain).keys()
    assert model.lm_head.weight is model.transformer.wte.weight
    assert generate(model) == generate(plain)
