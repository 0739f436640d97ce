"""The manual's code runs as written."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
from drawings import write_folder
from fastapi.testclient import TestClient
from PIL import Image
from problems import blobs
from texts import topics

from manyclass.vision import SiftLlcEncoder

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MANYCLASS_CACHE", "cache")


def run_page(name):
    """Run a page's code in order. Return its variables."""
    names, text = {}, next(page for page in PAGES if page.name == name).read_text("utf-8")
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.S):
        if language == "python":
            exec(code, names)
        else:
            for line in re.findall(r"^(?:manyclass(?! serve)|echo) .*", code, re.M):
                line = line.replace("manyclass ", f'"{sys.executable}" -m manyclass ', 1)
                subprocess.run(line, shell=True, check=True)
    return SimpleNamespace(**names)


def test_every_page_with_code_is_run_below():
    pages = {page.name for page in PAGES if "```python" in page.read_text("utf-8")}
    assert pages == {
        "README.md",
        "bounds.md",
        "changes.md",
        "confidence.md",
        "decoding.md",
        "guide.md",
        "models.md",
        "outside.md",
        "pytorch.md",
        "recommenders.md",
        "text.md",
    }


def test_the_readme_screens_and_agrees():
    page = run_page("README.md")
    test = page.X[8000:]
    nearest = (test @ page.words.T).argmax(axis=1)
    assert page.fast.report.plan.mode == "screen"
    assert np.mean(page.labels == nearest) >= 0.99


def test_the_readmes_commands_for_coding_run_as_typed():
    texts, labels = topics(5, 500)
    table = pd.DataFrame({"title": texts, "code": np.ravel(labels)})
    for name, rows in (("coded", table[:400]), ("checked", table[400:]), ("new", table[["title"]])):
        rows.to_csv(f"{name}.csv", index=False)
    lines = re.findall(r"^manyclass .* -o .*", (ROOT / "README.md").read_text("utf-8"), re.M)
    for line in lines:
        subprocess.run([sys.executable, "-m", *line.split()], check=True)
    assert len(lines) == 3 and len(pd.read_csv("worksheet.csv")) == 3 * 500


def test_the_commands_for_images_and_for_drift_run_as_typed():
    write_folder(Path("photos"), "ab", range(3))
    Image.open("photos/a/0.png").convert("RGB").save("new.jpg")
    run_page("images.md")

    X, y = blobs(5, 8, 200)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("today.csv", index=False)
    (line,) = re.findall(r"^manyclass .*", (ROOT / "docs/changes.md").read_text("utf-8"), re.M)
    for typed in ("manyclass train today.csv -o model.safetensors", line):
        subprocess.run([sys.executable, "-m", *typed.split()], check=True)


def test_the_guide_screens_and_its_commands_label_the_rows():
    page = run_page("guide.md")
    assert page.fast.report.proved and page.faster.report.plan.mode == "screen"
    first_labels = np.loadtxt("labels.csv", int, delimiter=",", skiprows=1, usecols=2)[::3]
    assert np.mean(first_labels == page.y_test) > 0.95
    assert np.mean(page.labels == page.y_train[:8000]) > 0.95


def test_the_page_on_bounds_prints_them(capsys):
    page = run_page("bounds.md")
    error = 1 - page.model.score(page.X[1000:] / 16, page.y[1000:])
    assert f" error={error:.10f}"[:-2] in capsys.readouterr().out


def test_the_page_on_changes_rejects_a_stranger_and_guards_a_screen(capsys):
    report = run_page("changes.md").guard.report
    assert capsys.readouterr().out.startswith("['person 2999' '?']")
    assert report.plan.mode == "screen" and report.n_audited and not report.n_alarms


def test_the_page_on_recommenders_prints_what_it_shows_and_agrees_with_implicit(capsys):
    pytest.importorskip("implicit")
    page, text = run_page("recommenders.md"), (ROOT / "docs" / "recommenders.md").read_text("utf-8")
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print.*\)  # (.*)", text, re.M)
    users = np.arange(50)
    ours = page.fast.top_k(page.model.user_factors[users], 10, exclude=page.seen[users])
    np.testing.assert_allclose(ours[1], page.model.recommend(users, page.seen[users])[1], atol=1e-5)


def test_the_page_on_models_prints_and_serves_what_it_shows(capsys):
    page, text = run_page("models.md"), (ROOT / "docs" / "models.md").read_text("utf-8")
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print.*\)  # (.*)", text, re.M)
    answer = TestClient(page.app).post("/jobs/predict", json={"texts": ["nurse"]}).json()
    assert answer["predictions"][0]["names"] == ["Nurse"]


def test_the_page_on_pytorch_screens():
    assert run_page("pytorch.md").network[-1].report.plan.mode == "screen"


def test_the_page_on_confidence_keeps_its_promise():
    page = run_page("confidence.md")
    assert page.result.calibration_error < 0.04 and page.result.precision >= 0.9
    assert page.result.coverage > 0.1 and "Accepted" in Path("report.html").read_text("utf-8")


def test_the_page_on_text_prints_and_serves_what_it_shows(capfd):
    run_page("text.md")
    printed, page = capfd.readouterr().out, (ROOT / "docs" / "text.md").read_text("utf-8")
    assert all(shown in printed for shown in re.findall(r"\)  # (.*)", page))
    for line in re.findall(r"^\d,[ABC],.*", page, re.M):
        assert without_decimals(line) in without_decimals(printed)

    command = re.search(r"^manyclass serve .* --port", page, re.M)[0].split()
    route, body = re.search(r"^curl localhost:8000(\S+) --json '(.*)'", page, re.M).groups()
    line = [sys.executable, "-m", *command, "0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stderr.readline().split()[-1]
            answer = httpx.post(address + route, json=json.loads(body), trust_env=False).json()
        finally:
            server.terminate()
    assert without_decimals(json.dumps(answer)) in without_decimals(page)


def without_decimals(text):
    return re.sub(r"\d\.\d+", "", text)


def test_the_page_on_exporting_screens_and_agrees():
    page = run_page("outside.md")
    assert np.mean(page.indices == page.head.top_k(page.X[1500:], 3)[0]) >= 0.99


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
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out

    return run


def test_the_pipeline_example(example):
    assert "-> gethostbyname" in example("sklearn_pipeline.py")


def test_the_text_example(example):
    assert re.search("-> statistics .*-> tarfile", example("raw_text.py"), re.S)


def test_the_image_example(example, monkeypatch):
    monkeypatch.setattr(SiftLlcEncoder.__init__, "__defaults__", (200, (1, 2)))
    write_folder(Path("pictures"), "abc", range(8))
    assert example("image_folder.py", "pictures", "pictures/b/0.png").endswith("0.png b\n")


def test_the_language_model_example(example):
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({str(number): number for number in range(3000)}, "0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    hf.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained("tiny")
    config = hf.GPT2Config(vocab_size=3000, n_embd=64, n_layer=1, n_head=2)
    torch.manual_seed(0)
    model = hf.GPT2LMHeadModel(config)
    model.save_pretrained("tiny")
    Path("text").write_text(" ".join(map(str, np.random.default_rng(0).integers(3000, size=6000))))
    plan, *_, fast, steps, exact = example("language_model.py", "tiny", "text").splitlines()
    assert "int8 scan" in plan and steps == "40 steps were fast"
    assert fast.partition(":")[2] == exact.partition(":")[2]
