"""The report answers its reader's questions, in figures and in a browser."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import blobs
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

import manyclass as mc
from manyclass.evaluation.evaluation import Evaluation

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
# The page's policy lets no other script run in it, so this one drives it through a frame.
DRIVER = """<iframe src="page.html"></iframe><pre></pre><script>onload = () => {
  const page = frames[0].document, search = page.getElementById("search"), seen = {};
  const cells = at => Array.from(page.querySelectorAll("#classes tbody tr"))
    .filter(row => row.offsetHeight).map(row => row.cells[at].innerText);
  const find = text => { search.value = text; search.dispatchEvent(new Event("input")); };
  seen.first = cells(0).length;
  find("c1234"); seen.code = cells(0);
  find("NAME 19999"); seen.name = cells(0);
  find("onerror"); seen.markup = [cells(0), cells(1), page.querySelectorAll("b, [onerror]").length];
  find(""); const rows = page.querySelectorAll("#classes button")[2];
  rows.click(); seen.up = cells(2); rows.click(); seen.down = cells(2);
  document.querySelector("pre").textContent = JSON.stringify(seen);
}</script>"""


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_reader_finds_a_class_by_code_and_by_name_and_sorts(tmp_path):
    markup = '</table><b>x</b><img src=x onerror="1">'
    labels = [*(f"c{n}" for n in range(20_000)), markup]
    truths = [*labels, *["c7"] * 11, *["c8"] * 2]
    names = {f"c{n}": f"Name {n}" for n in range(20_000)} | {markup: markup}
    best, sureness = np.array(["c0", *truths[:-1]], object)[:, None], np.ones(len(truths))
    result = Evaluation(
        list(zip(truths)), best, sureness, True, None, [markup] * len(truths), names
    )
    result.to_html(tmp_path / "page.html")
    (driver := tmp_path / "driver.html").write_text(DRIVER)
    flags = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --dump-dom"
    command = [BROWSER, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", driver.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert seen["first"] == 50 and seen["name"] == ["c19999"]
    assert seen["code"] == ["c1234", *(f"c1234{digit}" for digit in range(10))]
    assert seen["markup"] == [[markup], [markup], 0]
    assert set(seen["up"]) == {"1"} and seen["down"][:3] == ["12", "3", "1"]


def test_a_broken_promise_fails_and_the_comparison_shows_the_share_accepted(run):
    X, y = blobs(8, 6, 200, spread=1.2)
    labels, columns = np.array([f"{250 + c}.01" for c in y], float), pd.DataFrame(X).add_prefix("x")
    columns.assign(label=labels)[:1000].to_csv("train.csv", index=False)
    columns.assign(label=labels)[1000:].to_csv("test.csv", index=False)
    labels[::4] = 999
    np.savez("shifted.npz", X=X[1000:], y=labels[1000:])
    run("train train.csv -o old --min-precision 0.9")
    run("train train.csv -o strict --min-precision 0.9999")

    kept = run("evaluate old test.csv --json")
    assert kept.code == 0, kept.err
    figures = json.loads(kept.out)
    assert figures["promise_is_broken"] is False
    n = round(600 * figures["coverage"])
    interval = binomtest(round(n * figures["precision"]), n).proportion_ci()
    assert figures["precision_interval"] == pytest.approx(list(interval))
    assert figures["by_class"]["250.01"]["rows"] == 75

    broken = run("evaluate old shifted.npz -o page.html")
    assert broken.code == 3 and "90% of accepted answers are right. Broken" in broken.err
    worst, rest = Path("page.html").read_text("utf-8").split("The commonest confusions")
    assert "999" not in worst.split("The worst classes")[1] and "999.0 (not in the model)" in rest
    assert "250.01" in rest and "25001/100" not in rest

    change = json.loads(run("evaluate strict test.csv --against old -o page.html --json").out)
    assert (change["old_coverage"], change["coverage"]) == (figures["coverage"], 0)
    page = Path("page.html").read_text("utf-8")
    assert "Old: old" in page and "New: strict" in page
    assert "to 0.0%, which is more than chance would give" in page


def test_with_several_labels_a_row_every_predicted_one_counts():
    rng = np.random.default_rng(0)
    Y = (rng.random((900, 6)) < 0.4).astype(int)
    X = Y + 0.5 * rng.normal(size=Y.shape)
    model = mc.OneVsAllClassifier().fit(X[:600], Y[:600])
    expected = precision_recall_fscore_support(Y[600:], model.predict(X[600:]), average="macro")[:3]
    for asked in (model, model.head_, mc.Model.of(model)):
        found = mc.evaluate(asked, X[600:], Y[600:])
        assert (found.macro_precision, found.macro_recall, found.macro_f1) == pytest.approx(
            expected
        )
