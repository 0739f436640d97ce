"""The code in docs/decoding.md runs as written, with tiny models in place of the hub's."""

import re
from pathlib import Path

import language_models as lm
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

from manyclass.integrations.transformers import stats

PAGE = Path(__file__).parents[2] / "docs" / "decoding.md"


def numbers_tokenizer():
    numbers = Tokenizer(models.WordLevel({str(token): token for token in range(lm.N_TOKENS)}, "3"))
    numbers.pre_tokenizer = pre_tokenizers.Whitespace()
    names = ["input_ids", "attention_mask"]
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=numbers, pad_token="0", model_input_names=names
    )


def gpt2():
    """Its head has a low rank, which a screen pays for."""
    config = hf.GPT2Config(
        vocab_size=3000, n_embd=64, n_layer=1, n_head=2, bos_token_id=None, eos_token_id=None
    )
    model = lm.built(hf.GPT2LMHeadModel, config)
    model.lm_head.weight.data[:, 8:] = 0
    return model


def test_the_page_runs_and_samples_fast(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = lm.prompts(1000, seed=0).view(30, -1).tolist()
    Path("texts.txt").write_text("\n".join(" ".join(map(str, row)) for row in rows))
    monkeypatch.setattr(hf.AutoTokenizer, "from_pretrained", lambda name: numbers_tokenizer())
    monkeypatch.setattr(hf.AutoModelForCausalLM, "from_pretrained", lambda name: gpt2())
    monkeypatch.setattr(hf.AutoModelForSeq2SeqLM, "from_pretrained", lambda name: lm.t5())
    names = {}
    for code in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S):
        exec(code, names)
    counted = stats(names["adapted"])
    assert (counted.fast_steps, counted.exact_steps, counted.top_k) == (20, 0, 50)
    assert stats(names["t5"]).top_k == 50
