"""Wrappers, hooks and new heads: a model writes what its plain twin does under the same change."""

import copy
import io
import pickle
import warnings

import indexes
import language_models as lm
import numpy as np
import peft
import pytest
import torch
import transformers as hf
from accelerate import cpu_offload
from accelerate.hooks import (
    AlignDevicesHook,
    ModelHook,
    add_hook_to_module,
    remove_hook_from_module,
)
from language_models import TEXTS, prompts, tokenizer
from torch import nn

import manyclass as mc
from manyclass.heads.compressed import index_of
from manyclass.integrations.decoding.fitting import _slimmed
from manyclass.integrations.decoding.recording import Recorder
from manyclass.integrations.transformers import (
    accelerate,
    calibrating,
    greedy,
    restore,
    save_head,
    stats,
)

SURE = {"rank": 32, "shortlist": 300}
WAYS = [{}, {"do_sample": True}, {"do_sample": True, "repetition_penalty": 1.5}]
N_STEPS = 6


def written(model, **settings):
    torch.manual_seed(1)
    lengths = {"max_new_tokens": N_STEPS, "min_new_tokens": N_STEPS}
    return model.generate(input_ids=prompts(2, seed=1), **lengths, **settings).tolist()


def assert_same(plain, model):
    with warnings.catch_warnings(action="ignore"):
        assert [written(model, **way) for way in WAYS] == [written(plain, **way) for way in WAYS]


def assert_same_and_fast(plain, model):
    before = stats(model).fast_steps
    assert_same(plain, model)
    assert (stats(model).fast_steps - before, stats(model).reasons) == (N_STEPS * len(WAYS), {})


def assert_same_and_exact(plain, model, reason):
    with pytest.warns(UserWarning, match=f"every token, as .*{reason}"):
        written(model)
    assert_same(plain, model)
    assert (stats(model).fast_steps, stats(model).exact_steps) == (0, N_STEPS * (len(WAYS) + 1))
    with torch.no_grad(), greedy():
        assert torch.equal(model(prompts(2, seed=2)).logits, plain(prompts(2, seed=2)).logits)


def assert_restored(plain, model):
    restore(model)
    assert [type(part) for part in model.modules()] == [type(part) for part in plain.modules()]
    assert_same(plain, model)
    with pytest.raises(ValueError, match="not been accelerated"):
        stats(model)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    accelerate(model := lm.causal(), tokenizer, TEXTS, **SURE)
    save_head(model, path := tmp_path_factory.mktemp("saved") / "head")
    return path


@pytest.fixture
def fast(saved):
    accelerate(model := lm.causal(), head=saved)
    return model


@pytest.mark.parametrize(("configured", "chosen"), [(None, 50), (0, 50), (20, 20), (64, 64)])
def test_sampling_is_fast_with_the_configured_top_k(configured, chosen, saved):
    plain, model = lm.causal(), lm.causal()
    plain.generation_config.top_k = model.generation_config.top_k = configured
    accelerate(model, tokenizer, TEXTS, **SURE)
    assert stats(model).top_k == chosen
    if configured != 0:  # which asks for no cut
        assert_same_and_fast(plain, model)
    accelerate(model, head=saved)
    assert stats(model).top_k == 50


def adapted(model, kind=peft.LoraConfig, task_type="CAUSAL_LM", **settings):
    torch.manual_seed(2)
    return peft.get_peft_model(model, kind(task_type=task_type, **settings)).eval()


def lora(model, target="q_proj", **settings):
    return adapted(model, target_modules=[target], init_lora_weights=False, **settings)


class Served:
    def __init__(self, model):
        self.inner = model

    def generate(self, **settings):
        return self.inner.generate(**settings)


class Nested(Served, nn.Module):
    def __init__(self, model):
        nn.Module.__init__(self)
        self.inner = model


WRAPPERS = {
    "lora": lora,
    "lora-with-no-task": lambda model: lora(model, task_type=None),
    "prompt": lambda model: adapted(model, peft.PromptTuningConfig, num_virtual_tokens=3),
    "prefix": lambda model: adapted(model, peft.PrefixTuningConfig, num_virtual_tokens=3),
    "compiled": lambda model: torch.compile(model, backend="eager"),
    "module": Nested,
    "object": Served,
    "twice": lambda model: Nested(lora(model)),
}


@pytest.mark.filterwarnings("ignore:Position ids are not supported")
@pytest.mark.parametrize("when", ["before", "texts", "calls"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_model_is_fast(wrapper, when, fast):
    inner = fast if when == "before" else lm.causal()
    plain, model = WRAPPERS[wrapper](lm.causal()), WRAPPERS[wrapper](inner)
    if when == "texts":
        accelerate(model, tokenizer, TEXTS, **SURE)
    elif when == "calls":
        with calibrating(model, **SURE):
            model.generate(input_ids=prompts(60, seed=0), max_new_tokens=8)
    assert_same_and_fast(plain, model)
    restore(model)
    assert type(inner.lm_head) is nn.Linear and "generate" not in vars(inner)
    assert_same(plain, model)


def test_an_adapted_encoder_decoder_is_fast():
    plain, model = (lora(lm.t5(), "q", task_type="SEQ_2_SEQ_LM") for _ in range(2))
    with calibrating(model, **SURE):
        model.generate(input_ids=prompts(60, seed=0), max_new_tokens=8)
    assert_same_and_fast(plain, model)


@pytest.mark.filterwarnings("ignore:Position ids are not supported")
def test_the_steps_of_one_adapted_text_are_one_group():
    with (recorder := Recorder(model := WRAPPERS["prompt"](lm.causal()))).recording():
        written(model)
        written(model)
    rows, groups = recorder.rows_and_groups()
    assert (len(rows), len(set(groups))) == (2 * 2 * N_STEPS, 2 * 2)


def test_a_wrapper_of_two_models_is_refused():
    with pytest.raises(ValueError, match="it has 2"):
        accelerate(nn.ModuleList([lm.causal(), lm.causal()]), tokenizer, TEXTS)


@pytest.mark.parametrize("settings", [{"target": "lm_head"}, {"modules_to_save": ["lm_head"]}])
def test_an_adapter_on_the_head_is_refused_by_name(settings):
    with pytest.raises(ValueError, match=r"not peft\..*merge any adapter"):
        accelerate(lora(lm.causal(), **settings), tokenizer, TEXTS)


def test_an_adapter_that_is_put_on_the_head_later_counts(fast):
    plain, model = lora(lm.causal(), "lm_head"), lora(fast, "lm_head")
    assert_same_and_exact(plain, model, "replaced by a peft")
    plain, model = plain.merge_and_unload(), model.merge_and_unload()
    assert_same(plain, model)
    assert_restored(plain, model)


def pair_with(change, is_first, saved):
    plain, model = lm.causal(), lm.causal()
    change(plain)
    if is_first:
        handle = change(model)
        accelerate(model, tokenizer, TEXTS, **SURE)
    else:
        accelerate(model, head=saved)
        handle = change(model)
    return plain, model, handle


class Turning(AlignDevicesHook):
    def pre_forward(self, module, states):
        return super().pre_forward(module, -states)


class Flipping(ModelHook):
    def post_forward(self, module, logits):
        return logits.flip(-1)


def flip_in_place(module, inputs, output):
    output.logits.copy_(output.logits.flip(-1))


def wrap_forward(model):
    forward = model.lm_head.forward
    model.lm_head.forward = lambda states: forward(states).flip(-1)


def chain(model, last):
    add_hook_to_module(model.lm_head, AlignDevicesHook("cpu", io_same_device=True))
    add_hook_to_module(model.lm_head, last, append=True)


ON_INPUT = {
    "torch": lambda model: model.lm_head.register_forward_pre_hook(lambda _, inputs: -inputs[0]),
    "accelerate": lambda model: add_hook_to_module(model.lm_head, Turning("cpu")),
    "chained": lambda model: chain(model, Turning("cpu")),
}
ON_OUTPUT = {
    "torch": lambda model: model.lm_head.register_forward_hook(lambda *given: given[2].flip(-1)),
    "accelerate": lambda model: add_hook_to_module(model.lm_head, Flipping()),
    "chained": lambda model: chain(model, Flipping()),
    "model": lambda model: model.register_forward_hook(flip_in_place),
    "forward": wrap_forward,
}


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("hook", ON_INPUT)
def test_a_hook_on_the_input_runs_in_fast_steps(hook, is_first, saved):
    plain, model, _ = pair_with(ON_INPUT[hook], is_first, saved)
    assert written(plain) != written(lm.causal())
    assert_same_and_fast(plain, model)
    assert_restored(plain, model)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("hook", ON_OUTPUT)
def test_a_hook_on_the_output_gets_true_logits(hook, is_first, saved):
    plain, model, _ = pair_with(ON_OUTPUT[hook], is_first, saved)
    assert written(plain) != written(lm.causal())
    assert_same_and_exact(plain, model, "forward")
    assert_restored(plain, model)


def test_a_hook_on_every_module_gets_true_logits(fast):
    def flip(module, inputs, output):
        return output.flip(-1) if getattr(module, "out_features", 0) == lm.N_TOKENS else None

    with nn.modules.module.register_module_forward_hook(flip):
        assert_same_and_exact(lm.causal(), fast, "forward hook")


def test_a_model_is_fast_again_once_its_hooks_are_removed(saved):
    _, model, handle = pair_with(ON_OUTPUT["torch"], True, saved)
    handle.remove()
    assert_same_and_fast(lm.causal(), model)
    _, model, _ = pair_with(ON_OUTPUT["accelerate"], True, saved)
    remove_hook_from_module(model.lm_head)
    assert_same_and_fast(lm.causal(), model)
    assert_restored(lm.causal(), model)


def test_a_generate_of_the_users_own_is_kept(saved):
    def bar_half(model):
        generate = model.generate
        model.generate = lambda **settings: generate(**settings, suppress_tokens=range(1000))

    for is_first in (True, False):
        plain, model, _ = pair_with(bar_half, is_first, saved)
        assert_same(plain, model)
        accelerate(model, head=saved)
        assert_same(plain, model)
        assert_restored(plain, model)


def test_a_head_that_is_offloaded_later_is_exact(fast):
    assert_same(lm.causal(), cpu_offload(fast, "cpu"))
    assert_restored(lm.causal(), fast)


def tie(model):
    model.config.tie_word_embeddings = True
    model.lm_head.weight = model.get_input_embeddings().weight


CHANGES = {
    "grow": lambda model: model.resize_token_embeddings(2100, mean_resizing=False),
    "shrink": lambda model: model.resize_token_embeddings(lm.N_TOKENS - 1),
    "replace": lambda model: model.set_output_embeddings(nn.Linear(lm.WIDTH, lm.N_TOKENS)),
    "wrap": lambda model: model.set_output_embeddings(nn.Sequential(model.lm_head, nn.Tanh())),
    "tie": tie,
}


@pytest.mark.filterwarnings("ignore:The layer's weights have changed")
@pytest.mark.parametrize(
    ("change", "is_tied"), [*((name, False) for name in CHANGES), ("grow", True), ("shrink", True)]
)
def test_a_new_head_is_exact_until_it_is_calibrated(change, is_tied):
    plain, model = lm.causal(tie_word_embeddings=is_tied), lm.causal(tie_word_embeddings=is_tied)
    accelerate(model, tokenizer, TEXTS, **SURE)
    for twin in (plain, model):
        torch.manual_seed(3)
        CHANGES[change](twin)
    assert_same_and_exact(plain, model, "(replaced|changed)")
    if change != "wrap":
        texts = [text for text in TEXTS if "1999" not in text]
        accelerate(again := copy.deepcopy(model), tokenizer, texts, **SURE)
        assert_same_and_fast(plain, again)
    assert_restored(plain, model)
    assert vars(model).keys() == vars(plain).keys()


def test_a_write_to_one_tokens_weights_counts_from_the_next_call(fast, monkeypatch):
    monkeypatch.setattr("manyclass.integrations.watch._MARKS_A_CALL", 1)
    monkeypatch.setattr("manyclass.integrations.watch._MARKS_A_ROW", 1)
    assert_same_and_fast(plain := lm.causal(), fast)
    for twin in (plain, fast):
        twin.lm_head.weight.data[77] *= 100
    with pytest.warns(UserWarning, match="weights have changed"):
        assert written(fast) == written(plain)


def test_an_audit_outlasts_a_return_to_evaluation_mode(saved):
    accelerate(model := lm.causal(), head=saved, audit=1.0)
    written(model)
    written(model.train().eval())
    assert model.lm_head.guard.report.n_audited == 2 * 2 * N_STEPS


def test_a_change_to_the_bias_after_the_head_counts():
    plain, model = lm.marian(), lm.marian()
    with calibrating(model, **SURE):
        model.generate(input_ids=prompts(60, seed=0), max_new_tokens=8)
    for twin in (plain, model):
        twin.final_logits_bias[0, 77] = 100
    with pytest.warns(UserWarning, match="bias .* has changed"):
        assert written(model) == written(plain)


AFTER_HEAD = {
    "scale": (lambda: lm.causal("Cohere"), lambda model: setattr(model, "logit_scale", 4.0)),
    "divisor": (
        lambda: lm.causal("Granite"),
        lambda model: setattr(model.config, "logits_scaling", 9.0),
    ),
    "cap": (
        lambda: lm.causal("Gemma2"),
        lambda model: setattr(model.config, "final_logit_softcapping", None),
    ),
    "bias": (lm.marian, lambda model: model.final_logits_bias.zero_()),
}


@pytest.mark.parametrize("name", AFTER_HEAD)
def test_a_change_after_the_head_makes_steps_exact_and_refuses_a_saved_head(name, tmp_path):
    make, change = AFTER_HEAD[name]
    plain, model, path = make(), make(), tmp_path / "head"
    with calibrating(model, **SURE):
        model.generate(input_ids=prompts(60, seed=0), max_new_tokens=8)
    save_head(model, path)
    accelerate(model, head=path)
    for twin in (plain, model):
        change(twin)
    with pytest.warns(UserWarning, match="(scale or soft cap|after its head) has changed"):
        written(model)
    assert_same(plain, model)
    with pytest.raises(ValueError, match="another logit scale, soft cap or bias"):
        accelerate(plain, head=path)


@pytest.mark.parametrize("hook", ON_INPUT)
def test_calibration_sees_the_states_as_a_hook_leaves_them(hook):
    ON_INPUT[hook](model := lm.causal())
    with (recorder := Recorder(model)).recording():
        model(tokens := prompts(2, seed=0))
    states = model.model(tokens).last_hidden_state
    assert torch.equal(recorder.rows_and_groups()[0], -states.flatten(0, 1))


def test_no_pickle_or_file_holds_a_hidden_state(tmp_path):
    plain, model, states = lm.causal(), lm.causal(), []
    plain.lm_head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0].detach()))
    with calibrating(model, audit=1.0, **SURE):
        for twin in (plain, model):
            twin(prompts(100, seed=0))
        stored = [pickle.dumps(model)]
    assert_same_and_fast(plain, model)
    torch.save(model, buffer := io.BytesIO())
    save_head(model, tmp_path / "head")
    stored += [pickle.dumps(model), buffer.getvalue(), (tmp_path / "head").read_bytes()]
    everything = b"".join(stored)
    rows = torch.cat([part.flatten(0, -2) for part in states]).numpy()
    assert not any(row[:4].tobytes() in everything for row in rows)
    assert_same(plain, pickle.loads(stored[0]))
    assert_same_and_fast(plain, pickle.loads(stored[1]))


def test_a_released_pickle_opens_though_its_attachment_was_called_a_seat():
    plain, model = lm.causal(), lm.causal()
    with calibrating(model, **SURE):
        model(prompts(100, seed=0))
    hook = vars(vars(model)["generate"])
    hook["seat"] = hook.pop("attachment")
    stored = pickle.dumps(model, protocol=2)
    released = stored.replace(b"decoding.attachment\nAttachment", b"decoding.seat\nSeat")
    assert released != stored
    assert_same_and_fast(plain, pickle.loads(released))


def test_a_model_that_runs_the_loop_for_its_decoder_is_fast():
    sizes = {"vocab_size": lm.N_TOKENS, "hidden_size": lm.WIDTH, "intermediate_size": 64}
    sides = [hf.BertConfig(**sizes, num_hidden_layers=1, num_attention_heads=2) for _ in range(2)]
    config = hf.EncoderDecoderConfig.from_encoder_decoder_configs(*sides)
    plain, model = (lm.built(hf.EncoderDecoderModel, config) for _ in range(2))
    for twin in (plain, model):
        twin.generation_config.decoder_start_token_id = 1
    with calibrating(model, **SURE):
        model.generate(input_ids=prompts(100, seed=0), max_new_tokens=8, do_sample=True)
    assert_same_and_fast(plain, model)


def test_an_exact_screen_that_sheds_a_table_still_verifies_few_classes():
    rng = np.random.default_rng(0)
    head = mc.LinearHead(rng.standard_normal((4000, 256), np.float32))
    X = rng.standard_normal((100, 256), np.float32)
    whole = indexes.compressed(head, indexes.exact(head, X, bits=4), X)
    slim = _slimmed(whole, X)
    assert slim.report.screen_bytes < 0.3 * head.weights.nbytes < whole.report.screen_bytes
    assert index_of(slim).work(X, 1).verified < 20
    assert np.array_equal(slim.predict(X), (X @ head.weights.T).argmax(axis=1))
