"""The manual's code runs as written."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from drawings import write_folder

from manyclass.vision import SiftLlcEncoder

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MANYCLASS_CACHE", "cache")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=lambda page: page.name
)
def test_a_pages_code_runs(page):
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, names)
        else:
            for line in re.findall(r"^manyclass .*", code, re.M):
                subprocess.run(f'"{sys.executable}" -m {line}', shell=True, check=True)
    assert names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(ROOT / "examples" / name)
        return capsys.readouterr().out

    return run


def test_the_pipeline_example(example):
    assert "-> gethostbyname" in example("sklearn_pipeline.py")


def test_the_image_example(example, monkeypatch):
    monkeypatch.setattr(SiftLlcEncoder.__init__, "__defaults__", (200, (1, 2)))
    write_folder(Path("pictures"), "abc", range(8))
    assert example("image_folder.py", "pictures", "pictures/b/0.png").endswith("0.png b\n")


def test_the_language_model_example(example):
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({str(number): number for number in range(500)}, "0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    hf.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained("tiny")
    config = hf.GPT2Config(vocab_size=500, n_embd=32, n_layer=1, n_head=2)
    hf.GPT2LMHeadModel(config).save_pretrained("tiny")
    Path("text").write_text("1 2 3")  # too little to screen with, so the answers are exact
    fast, exact = example("language_model.py", "tiny", "text").splitlines()[-2:]
    assert fast.partition(":")[2] == exact.partition(":")[2]
