"""`sample` against NumPy, and whole models' `generate` with and without a fast head."""

import io
import subprocess
import sys
import time
import wave
from functools import partial

import numpy as np
import scipy.signal
import torch
import transformers as hf

import manyclass as mc
from manyclass.integrations.transformers import accelerate, calibrating, save_head, stats

from .clock import micros, print_header, print_row, race, singles, timed
from .features import wikitext

WRITERS = ("distilbert/distilgpt2", "openai-community/gpt2")  # the second's head is unaligned
T5, WHISPER = "google/flan-t5-small", "openai/whisper-tiny"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOAD = """
import sys, time, psutil, torch, transformers as hf
from manyclass.integrations.transformers import accelerate
model = hf.AutoModelForCausalLM.from_pretrained(sys.argv[1])
options = {"max_new_tokens": 64, "do_sample": True, "pad_token_id": 0}
model.generate(prompt := torch.tensor([[464, 2106]]), **options)
before, started = psutil.Process().memory_info().rss, time.perf_counter()
accelerate(model, head=sys.argv[2])
seconds = time.perf_counter() - started
model.generate(prompt, **options)
share = (psutil.Process().memory_info().rss - before) / model.lm_head.weight.nbytes
print(f"A saved head loads in {seconds:.2f} s, and adds {share:.2f} of the head's memory")
"""


def run(store, names):
    """A name is a part's, or one of WRITERS for that model alone."""
    hf.logging.set_verbosity_error()
    for name in names or ("sampling", "writing", "translating", "listening", "chatting"):
        if name in WRITERS:
            writing(store, [name])
        else:
            globals()[name](store)


def sampling(store):
    """Both heads add the same noise, so the share of draws that differ bounds the variation."""
    gpt2 = store.workload("gpt2")
    head, X = gpt2.head, gpt2.test[::2]
    fast, rows = mc.compress(head, gpt2.calibration, batch_size=1, n_jobs=-1), singles(X[::5])
    print_header("Cut", "Temperature", "Total variation, at most", "One row", "Over NumPy")
    for cut in ({"top_k": 50}, {"top_p": 0.9}, {}):
        for temperature in (0.7, 1.0):
            asked = cut | {"temperature": temperature}
            drawn = (own.sample(X, **asked, random_state=0, n_jobs=-1) for own in (head, fast))
            differing = np.not_equal(*drawn).mean()
            asked["random_state"] = np.random.default_rng(0)
            sides = partial(numpy_sample, head, **asked), partial(fast.sample, **asked)
            theirs, ours = race([(side, rows) for side in sides], spell=0.5)
            print_row(cut, temperature, f"{differing:.2%}", micros(ours), f"{theirs / ours:.1f}×")


def numpy_sample(head, x, temperature, random_state, top_k=None, top_p=None):
    scores = head.weights @ x[0] + head.bias
    kept = np.argpartition(scores, -top_k)[-top_k:] if top_k else slice(None)
    odds = np.exp((scores[kept] - scores.max()) / temperature)
    if top_p:
        odds = odds[kept := np.argsort(-odds)]
    totals = odds.cumsum()
    total = totals[np.searchsorted(totals, top_p * totals[-1])] if top_p else totals[-1]
    place = np.searchsorted(totals, random_state.random() * total)
    return kept[place] if top_k or top_p else place


def sentences(store, part, n):
    found = [own.strip() + "." for own in wikitext(store.data, part).split(" . ")]
    found = [own for own in found if 60 < len(own) < 200 and not set(own) & set("=<@\n")]
    return [found[at] for at in np.random.default_rng(0).permutation(len(found))[:n]]


def with_saved_head(store, name, fast, calibrate):
    """Load `fast` as a user would: a copy of a model has its weights at other addresses."""
    path = store.cache / f"{name.split('/')[1]}.head"
    if not path.exists():
        torch.set_num_threads(2)
        calibrate(fast)
        save_head(fast, path)
    print(f"\n{name}\n{accelerate(fast, head=path)}")
    print_header(
        "Decoding",
        "Tokens a second",
        "Accelerated",
        "With a free head",
        "Of the head's time, removed",
        "Same token",
        "Same text",
        "Fast steps",
    )
    return fast, path


def writing(store, names=WRITERS):
    for name in names:
        write_with(store, name)


def write_with(store, name):
    load = partial(hf.AutoModelForCausalLM.from_pretrained, name)
    tokenizer, plain = hf.AutoTokenizer.from_pretrained(name), load()
    text = wikitext(store.data, "valid")[:100_000]
    fast, path = with_saved_head(
        store, name, load(), lambda m: accelerate(m, tokenizer, text, n_jobs=-1)
    )
    prompts = [tokenizer(own[:60], return_tensors="pt") for own in sentences(store, "test", 20)]
    options = {"max_new_tokens": 48, "pad_token_id": 0}
    compare("Greedy", plain, fast, prompts[:10], **options)
    compare(
        "Sampled, with a penalty",
        plain,
        fast,
        prompts,
        do_sample=True,
        repetition_penalty=1.2,
        **options,
    )
    subprocess.run([sys.executable, "-c", LOAD, name, path], check=True)


def translating(store):
    load = partial(hf.AutoModelForSeq2SeqLM.from_pretrained, T5)
    tokenizer, plain = hf.AutoTokenizer.from_pretrained(T5), load()
    options = {"num_beams": 4, "max_new_tokens": 48}

    def asked(texts):
        texts = [f"translate English to German: {text}" for text in texts]
        return tokenizer(texts, return_tensors="pt", padding=True)

    def calibrate(model):
        with calibrating(model, n_jobs=-1):
            for texts in np.reshape(sentences(store, "valid", 128), (-1, 16)):
                model.generate(**asked(texts), **options)

    fast, _ = with_saved_head(store, T5, load(), calibrate)
    compare(
        "Four beams", plain, fast, [asked([own]) for own in sentences(store, "test", 60)], **options
    )


def listening(store):
    """The speech is synthetic: eSpeak NG reads Wikipedia."""
    extractor = hf.AutoFeatureExtractor.from_pretrained(WHISPER)
    load = partial(hf.AutoModelForSpeechSeq2Seq.from_pretrained, WHISPER)
    plain, options = load(), {"language": "en", "max_new_tokens": 100}

    def spoken(texts):
        sounds = []
        for text in np.reshape(texts, (-1, 3)):
            said = subprocess.run(
                ["espeak-ng", "--stdout", "--", " ".join(text)], capture_output=True, check=True
            )
            with wave.open(io.BytesIO(said.stdout)) as file:
                samples = np.frombuffer(file.readframes(2**22), np.int16) / 2**15
                sounds.append(scipy.signal.resample_poly(samples, 16_000, file.getframerate()))
        return extractor(sounds, sampling_rate=16_000, return_tensors="pt")

    def calibrate(model):
        with calibrating(model, n_jobs=-1):
            for texts in np.reshape(sentences(store, "valid", 288), (-1, 48)):
                model.generate(**spoken(texts), **options)

    fast, _ = with_saved_head(store, WHISPER, load(), calibrate)
    clips = [spoken(own) for own in np.reshape(sentences(store, "test", 30), (-1, 3))]
    compare("Greedy", plain, fast, clips, **options)
    compare("With timestamps", plain, fast, clips[:4], return_timestamps=True, **options)


def chatting(store):
    tokenizer = hf.AutoTokenizer.from_pretrained(CHAT)
    load = partial(hf.AutoModelForCausalLM.from_pretrained, CHAT, dtype=torch.bfloat16)
    chats = [
        [{"role": "user", "content": "Explain this."}, {"role": "assistant", "content": own}]
        for own in sentences(store, "valid", 30)
    ]
    fast, _ = with_saved_head(
        store, CHAT, load(), lambda m: accelerate(m, tokenizer, chats, agreement=1.0, n_jobs=-1)
    )
    asked = partial(tokenizer.apply_chat_template, add_generation_prompt=True, return_tensors="pt")
    prompts = [
        asked([{"role": "user", "content": f"Explain: {own}"}])
        for own in sentences(store, "test", 10)
    ]
    compare("Greedy, in bfloat16", load(), fast, prompts, max_new_tokens=48)


def compare(name, plain, fast, prompts, **options):
    """The two take turns on each prompt. A text is compared as far as its first difference."""
    torch.set_num_threads(1)
    before, marks, figures, n_compared, n_differing = stats(fast), [], [], 0, 0
    head = plain.get_output_embeddings()
    registers = head.register_forward_pre_hook, head.register_forward_hook
    hooks = [register(lambda *_: marks.append(time.perf_counter())) for register in registers]
    for seed, prompt in enumerate([prompts[0], *prompts]):
        texts, seconds = [], []
        marks.clear()
        for model in (plain, fast):
            torch.manual_seed(seed)
            tokens, took = timed(partial(model.generate, **prompt, **options))
            texts.append(tokens[0].tolist())
            seconds.append(took)
        if not seed:  # to warm up
            continue
        n_steps, in_head = len(marks) // 2, np.diff(marks)[::2].sum()
        same = [*(a == b for a, b in zip(*texts, strict=False)), False].index(False)
        n_compared += n_steps - (len(texts[0]) - same)
        n_differing += texts[0] != texts[1]
        if len(texts[0]) == len(texts[1]):
            figures.append(np.array([*seconds, seconds[0] - in_head]) / n_steps)
    for hook in hooks:
        hook.remove()
    slow, quick, free = np.transpose(figures)
    n_fast, n_exact = (
        stats(fast).fast_steps - before.fast_steps,
        stats(fast).exact_steps - before.exact_steps,
    )
    print_row(
        name,
        *(f"{1 / own.mean():.1f}" for own in (slow, quick, free)),
        f"{np.median((slow - quick) / (slow - free)):.0%}",
        f"{n_compared / (n_compared + n_differing):.1%}",
        f"{len(prompts) - n_differing} of {len(prompts)}",
        f"{n_fast / (n_fast + n_exact):.1%}",
    )
