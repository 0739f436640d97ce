"""With a screen that never misses, fast decoding must write what the plain model does.

Beams may also part at a near tie, since their normalisers are estimated.
"""

import copy
import pickle
import re
import warnings

import language_models as lm
import pytest
import stored
import torch
import transformers as hf
from language_models import TEXTS, prompts, tokenizer

import manyclass as mc
from manyclass.integrations.decoding.head import DecodingHead
from manyclass.integrations.decoding.recording import Recorder
from manyclass.integrations.decoding.step import Stepper
from manyclass.integrations.transformers import (
    accelerate,
    calibrating,
    greedy,
    save_head,
    stats,
)

SURE = {"rank": 32, "shortlist": 300}
SAMPLED = {"do_sample": True}


@pytest.fixture(scope="module")
def pair():
    accelerate(fast := lm.causal(), tokenizer, TEXTS, top_k=50, **SURE)
    return lm.causal(), fast


def written(model, inputs=None, **settings):
    torch.manual_seed(1)
    inputs = prompts(3, seed=1) if inputs is None else inputs
    return model.generate(inputs, **{"max_new_tokens": 12} | settings).tolist()


def assert_same_and_fast(plain, fast, inputs=None, **settings):
    before = stats(fast)
    assert written(fast, inputs, **settings) == written(plain, inputs, **settings)
    assert stats(fast).reasons == before.reasons and stats(fast).fast_steps > before.fast_steps


@pytest.mark.parametrize(
    "settings",
    [
        {},
        SAMPLED,
        SAMPLED | {"temperature": 0.7, "top_k": 20, "top_p": 0.9},
        SAMPLED | {"min_p": 0.1, "typical_p": 0.8, "epsilon_cutoff": 0.01, "eta_cutoff": 0.01},
        SAMPLED | {"repetition_penalty": 3.0, "num_return_sequences": 2},
        SAMPLED | {"prefix_allowed_tokens_fn": lambda *_: list(range(100, 120))},
        {"repetition_penalty": 0.2},
        {"encoder_repetition_penalty": 5.0},
        {"no_repeat_ngram_size": 1, "min_new_tokens": 12},
        {"sequence_bias": [[[7], 6.0], [[7, 8], 20.0]]},
        {"suppress_tokens": list(range(1000))},
        {"bad_words_ids": [[token] for token in range(3, 900)], "remove_invalid_values": True},
        {"forced_eos_token_id": 2, "exponential_decay_length_penalty": (4, 1.3)},
        {"num_beams": 4, "num_return_sequences": 2},
        {"num_beams": 4, "repetition_penalty": 1.5, "no_repeat_ngram_size": 2},
        {"num_beams": 3, "renormalize_logits": True, "suppress_tokens": list(range(500))},
        SAMPLED | {"num_beams": 2},
        {"prefill_chunk_size": 4},
        {"use_cache": False},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_fast_decoding_writes_the_same(pair, settings):
    assert_same_and_fast(*pair, **settings)


@pytest.mark.parametrize("penalty", [1.3, 1.5])
@pytest.mark.parametrize("n_beams", [2, 3, 4])
def test_only_their_estimated_normalisers_can_part_beams(pair, n_beams, penalty, monkeypatch):
    """Three beams meet a near tie on these prompts. Given true normalisers, none may differ."""
    search, errors = DecodingHead.best, []

    def with_true_normalisers(head, states, k, normalises):
        tokens, logits, estimated = search(head, states, k, normalises)
        true = pair[0].lm_head(states).logsumexp(1, keepdim=True)
        errors.append((estimated - true).abs())
        return tokens, logits, true

    monkeypatch.setattr(DecodingHead, "best", with_true_normalisers)
    settings = {"num_beams": n_beams, "repetition_penalty": penalty, "no_repeat_ngram_size": 2}
    assert_same_and_fast(*pair, **settings, num_return_sequences=n_beams)
    assert torch.cat(errors).mean() < 0.005 and torch.cat(errors).max() < 0.02


@pytest.mark.parametrize("penalty", [1.3, 1.5])
def test_each_of_three_beams_gets_nearly_the_models_best_scores(pair, penalty, monkeypatch):
    step, steps = Stepper.scores, []

    def noted(stepper, sequences, states):
        steps.append((sequences, found := step(stepper, sequences, states)))
        return found

    monkeypatch.setattr(Stepper, "scores", noted)
    written(pair[1], num_beams=3, repetition_penalty=penalty, no_repeat_ngram_size=2)
    shaping = [hf.RepetitionPenaltyLogitsProcessor(penalty), hf.NoRepeatNGramLogitsProcessor(2)]
    assert len(steps) == 12
    for sequences, found in steps:
        exact = pair[0](sequences).logits[:, -1].detach().log_softmax(1)
        exact, (scores, tokens) = hf.LogitsProcessorList(shaping)(sequences, exact), found.topk(6)
        for true in (exact.gather(1, tokens), exact.topk(6).values):
            assert (scores - true).abs().max() < 0.02 * penalty


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (SAMPLED | {"top_k": 0, "top_p": 0.9}, "samples with no top_k"),
        (SAMPLED | {"top_k": 51}, "best 51 tokens"),
        ({"logits_processor": [lambda _, scores: -scores]}, "lambda.* may read every logit"),
        ({"prompt_lookup_num_tokens": 2}, "assisted generation"),
        ({"suppress_tokens": list(range(1700))}, "ruled out"),
    ],
)
def test_a_fallback_is_exact_and_warns_once(pair, settings, reason, monkeypatch):
    monkeypatch.setattr("manyclass.integrations.decoding.step._TRIES", 1)
    plain, fast, inputs = pair[0], copy.deepcopy(pair[1]), prompts(1, seed=1)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert written(fast, inputs, **settings) == written(plain, inputs, **settings)
    (message,) = (str(own.message) for own in caught if "manyclass" in str(own.message))
    assert re.search(reason, message)
    assert stats(fast).exact_steps > stats(pair[1]).exact_steps + 1


@pytest.mark.parametrize(
    "settings", [{}, SAMPLED, {"min_new_tokens": 9, "repetition_penalty": 1.3}]
)
def test_a_draft_is_fast_and_leaves_the_targets_choice(pair, settings):
    (plain, fast), target, inputs = pair, lm.causal(num_hidden_layers=2), prompts(1, seed=2)
    before = stats(fast)
    texts = [written(target, inputs, assistant_model=own, **settings) for own in (plain, fast)]
    assert texts[0] == texts[1]
    assert stats(fast).fast_steps > before.fast_steps and stats(fast).reasons == before.reasons


@pytest.mark.parametrize("make", [lm.t5, lm.marian])
def test_an_encoder_decoder_is_calibrated_on_its_own_calls(make):
    plain, fast = make(), make()
    with pytest.raises(ValueError, match="calibrating"):
        accelerate(fast, tokenizer, TEXTS)
    with calibrating(fast, top_k=50, **SURE):
        assert written(fast, prompts(40, seed=0)) == written(plain, prompts(40, seed=0))
    for settings in ({}, SAMPLED, {"num_beams": 4, "renormalize_logits": True}):
        assert_same_and_fast(plain, fast, **settings)


@pytest.mark.parametrize("has_timestamps", [False, True])
def test_whisper_needs_no_top_k(has_timestamps):
    plain, fast, sounds = lm.whisper(), lm.whisper(), torch.randn(24, 8, 100)
    with calibrating(fast, **SURE):
        written(fast, sounds[4:], return_timestamps=has_timestamps)
    assert_same_and_fast(plain, fast, sounds[:4], return_timestamps=has_timestamps)


@pytest.mark.parametrize(
    ("family", "own"),
    [("Granite", {"logits_scaling": 3.0}), ("Gemma2", {"final_logit_softcapping": 4.0})],
)
def test_a_scale_or_a_cap_after_the_head_is_honoured(family, own):
    plain, fast = lm.causal(family, **own), lm.causal(family, **own)
    accelerate(fast, tokenizer, TEXTS, top_k=50, **SURE)
    assert_same_and_fast(plain, fast, **SAMPLED, repetition_penalty=1.2)
    with warnings.catch_warnings(action="ignore"):
        assert written(fast, num_beams=3) == written(plain, num_beams=3)
    assert bool(stats(fast).reasons) == (family == "Gemma2")


class Changed(hf.LlamaForCausalLM):
    def forward(self, input_ids, **kwargs):
        output = super().forward(input_ids, **kwargs)
        output.logits = self.change(output.logits)
        return output


def changed(change):
    model = lm.built(Changed, lm.causal().config)
    model.change = change
    return model


def test_tokens_that_the_model_bars_stay_barred():
    plain, fast = (changed(lambda x: x.index_fill(-1, torch.arange(1500), -3e38)) for _ in range(2))
    accelerate(fast, tokenizer, TEXTS, top_k=50, **SURE)
    assert_same_and_fast(plain, fast, **SAMPLED)


@pytest.mark.parametrize(
    "change", [torch.neg, torch.sin, lambda x: x.flip(-1), lambda x: x[..., 5:]]
)
def test_any_other_change_is_refused_and_leaves_the_model_as_it_was(change):
    with pytest.raises(ValueError, match="logits"):
        accelerate(model := changed(change), tokenizer, TEXTS)
    assert vars(model).keys() == vars(changed(change)).keys() and not model._forward_pre_hooks


@torch.no_grad()
def test_bfloat16_ties_go_as_in_the_model():
    plain, fast, tokens = lm.causal().bfloat16(), lm.causal().bfloat16(), prompts(300, seed=3)
    accelerate(fast, tokenizer, TEXTS, top_k=50, **SURE)
    logits = plain(tokens).logits
    assert (logits.topk(2).values.diff() == 0).sum() > 20
    with greedy():
        assert (fast(tokens).logits.argmax(-1) != logits.argmax(-1)).sum() <= 1
    assert_same_and_fast(plain, fast, **SAMPLED, repetition_penalty=1.2)


def test_padding_and_finished_sequences_are_not_recorded():
    model, inputs = lm.causal(), prompts(4, seed=0)
    end = written(model, inputs)[0][6 + 2]
    with (recorder := Recorder(model)).recording():
        texts = written(model, inputs, eos_token_id=end)
        model(inputs, attention_mask=(torch.arange(6) >= 2).expand(4, -1))
    lengths = [[*text[6:], end].index(end) + (end in text[6:]) for text in texts]
    rows, groups = recorder.rows_and_groups()
    assert lengths[0] <= 3 and len(rows) == sum(lengths) + 4 * 4 and len(set(groups)) == 8


def test_chats_go_through_the_template():
    class Chatty:
        def apply_chat_template(self, chat, return_dict):
            return tokenizer(" ".join(f"1 {turn['content']}" for turn in chat), False)

    chats = [[{"role": "user", "content": text}] for text in TEXTS]
    for given in (chats, chats[0]):
        assert accelerate(lm.causal(), Chatty(), given, **SURE).plan.rank == 32


def test_beams_are_the_models_own_under_full_agreement():
    plain, fast, settings = lm.causal(), lm.causal(), {"num_beams": 3, "repetition_penalty": 1.5}
    accelerate(fast, tokenizer, TEXTS, agreement=1.0)
    with pytest.warns(UserWarning, match="scoring every token"):
        texts = written(fast, **settings, no_repeat_ngram_size=2)
    assert texts == written(plain, **settings, no_repeat_ngram_size=2)


def test_a_saved_head_suits_only_its_own_weights(pair, tmp_path):
    save_head(pair[1], path := tmp_path / "head")
    assert path.stat().st_size < pair[0].lm_head.weight.nbytes
    model = lm.causal()
    assert accelerate(model, head=path) == stats(pair[1]).report
    assert_same_and_fast(pair[0], model, **SAMPLED)
    assert model.lm_head.compressed.head.weights.ctypes.data == model.lm_head.weight.data_ptr()
    (other := lm.causal()).lm_head.weight.data[-1, -1] += 0.001
    with pytest.raises(ValueError, match="other weights"):
        accelerate(other, head=path)
    with pytest.raises(ValueError, match="accelerate"):
        mc.load(path)


def test_a_stored_head_writes_what_it_wrote():
    model = stored.language_model()
    assert accelerate(model, head=stored.DECODING_HEAD).plan.rank == 32
    assert_same_and_fast(stored.language_model(), model, **SAMPLED)


def test_a_copy_follows_its_own_weights_until_they_change(pair):
    for model in (copy.deepcopy(pair[1]), pickle.loads(pickle.dumps(pair[1]))):
        assert_same_and_fast(pair[0], model, **SAMPLED)
        assert model.lm_head.compressed.head.weights.ctypes.data == model.lm_head.weight.data_ptr()
    with torch.no_grad():
        model.lm_head.weight.neg_()
    with pytest.warns(UserWarning, match="weights have changed"):
        assert written(model) != written(pair[0])


def test_an_audit_measures_the_live_agreement():
    model = lm.causal()
    report = accelerate(model, tokenizer, TEXTS, rank=24, shortlist=2, audit=1.0)
    assert stats(model).agreement is None
    written(model, prompts(30, seed=5))
    assert 0.5 < report.agreement < 0.95 and abs(stats(model).agreement - report.agreement) < 0.15


def test_a_compiled_model_stays_fast(pair):
    fast = copy.deepcopy(pair[1])
    fast.lm_head.forward = torch.compile(fast.lm_head.forward, backend="eager", fullgraph=True)
    assert_same_and_fast(pair[0], fast, **SAMPLED)
