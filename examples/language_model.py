"""Speed up sampling. It needs the [torch] extra, and fetches the model on its first run.

python examples/language_model.py [MODEL [TEXT_FILE]]
"""

import sys
import time
from pathlib import Path
from pydoc_data.topics import topics

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from manyclass.integrations.transformers import accelerate, restore, stats

name = sys.argv[1] if len(sys.argv) > 1 else "distilbert/distilgpt2"
# Without a file, the text of Python's own help stands in for yours.
text = Path(sys.argv[2]).read_text("utf-8") if len(sys.argv) > 2 else " ".join(topics.values())
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForCausalLM.from_pretrained(name)


def generate():
    prompt = tokenizer("A function definition is", return_tensors="pt")
    torch.manual_seed(0)
    started = time.perf_counter()
    tokens = model.generate(**prompt, max_new_tokens=40, do_sample=True, pad_token_id=0)
    print(f"{time.perf_counter() - started:.2f} s: {tokenizer.decode(tokens[0])!r}")


print(accelerate(model, tokenizer, [" ".join(text.split())[:100_000]]))
generate()
print(f"{stats(model).fast_steps} steps were fast")
restore(model)
generate()
