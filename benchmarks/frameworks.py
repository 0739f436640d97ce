"""Heads from real checkpoints against their own frameworks, and a whole language model's speed."""

import numpy as np
import torch
import transformers

import manyclass as mc
from manyclass.integrations.transformers import accelerate, greedy, restore

from .clock import ROUNDS, print_header, print_row, timed
from .features import wikitext

CHECKPOINTS = {
    "openai-community/gpt2": transformers.AutoModelForCausalLM,
    "HuggingFaceTB/SmolLM2-135M-Instruct": transformers.AutoModelForCausalLM,
    "FacebookAI/xlm-roberta-base": transformers.AutoModelForMaskedLM,
    "google-bert/bert-base-uncased": transformers.AutoModelForMaskedLM,
    "microsoft/resnet-50": transformers.AutoModelForImageClassification,
    "google/vit-base-patch16-224": transformers.AutoModelForImageClassification,
    "timm/resnet18.a1_in1k": transformers.AutoModelForImageClassification,
}
LANGUAGE_MODEL, NEW_TOKENS = "distilbert/distilgpt2", 64


def run(store, names):
    with torch.no_grad():
        for name in names or CHECKS:
            CHECKS[name](store)


def heads(store):
    print_header("Checkpoint", "Head", "Largest difference", "First label")
    for name, kind in CHECKPOINTS.items():
        head = mc.load_head(name)
        try:
            model = kind.from_pretrained(name, dtype=torch.float32)
        except (ImportError, RuntimeError) as error:
            print_row(name, head, f"not compared: {type(error).__name__}", head.classes[0])
            continue
        layers = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
        last = model.get_output_embeddings() or layers[-1]
        X = torch.randn(64, last.in_features)
        difference = np.abs(head.decision_function(X.numpy()) - last(X).numpy()).max()
        print_row(name, head, f"{difference:.1e}", head.classes[0])


def decoding(store):
    tokenizer = transformers.AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL).eval()
    tokens = tokenizer(wikitext(store.data, "test")[:400_000], verbose=False)["input_ids"]
    windows = torch.tensor(tokens[: 256 * 300]).view(-1, 256)[::8]
    options = {"max_new_tokens": NEW_TOKENS, "min_new_tokens": NEW_TOKENS, "pad_token_id": 0}

    def generate(prompts):
        mask = torch.ones_like(prompts)
        return model.generate(prompts, attention_mask=mask, do_sample=False, **options)

    def rates():
        for n_threads in (1, 2):
            torch.set_num_threads(n_threads)
            prompts = windows[:3, None, :16]
            seconds = min(timed(lambda: list(map(generate, prompts)))[1] for _ in range(ROUNDS))  # noqa: B023
            yield len(prompts) * NEW_TOKENS / seconds

    continued = generate(windows[:, :16])
    print(accelerate(model, tokenizer, wikitext(store.data, "valid")[:100_000], n_jobs=-1))
    for name, texts, start in (("Wikipedia", windows, 0), ("its own text", continued, 15)):
        same = []
        for text in texts[:, None]:
            with greedy():
                fast = model(text).logits.argmax(-1)
            same.append((fast == model(text).logits.argmax(-1))[0, start:])
        print(f"Same next token on {name}: {torch.cat(same).float().mean():.2%}")
    fast = list(rates())
    restore(model)
    print_header("Threads", "Tokens a second", "Accelerated", "Gain")
    for n_threads, before, after in zip((1, 2), rates(), fast, strict=True):
        print_row(n_threads, f"{before:.0f}", f"{after:.0f}", f"{after / before:.2f}×")


CHECKS = {"heads": heads, "decoding": decoding}
