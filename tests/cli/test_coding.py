"""From a spreadsheet and a code list to a reviewer's worksheet, a pipe and a server."""

import csv
import io
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from problems import blobs
from texts import sentence_model, topics

import manyclass as mc
from manyclass.cli.main import main

COMMAND = [sys.executable, "-m", "manyclass"]
SECONDS = float(os.environ.get("MANYCLASS_SERVE_SECONDS", 2))
TEXTS, LABELS = topics(20, 1600)
# Every third text has only one telling word, and half of those are coded as a sibling.
TEXTS = [
    text if at % 3 else f"kin{at % 20 // 2:x}{at % 20 // 2:x} {at // 20}"
    for at, text in enumerate(TEXTS)
]
CODES = [f"{at % 20:03}" for at in range(1600)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coding")
    table = pd.DataFrame({"key": range(1600), "title": TEXTS, "score": "=1", "label": CODES})
    table[:1200].to_csv(folder / "train.csv", index=False)
    table[1200:].to_csv(folder / "test.csv", index=False)
    codes = {"Code": [*CODES[:20], "999"], "Name": [*(f"job {c}" for c in CODES[:20]), "zymurgist"]}
    parents = [*(f"kin {at // 2}" for at in range(20)), None]
    pd.DataFrame(codes | {"Parent": parents}).to_excel(folder / "codes.xlsx", index=False)
    line = "train {0}/train.csv --text title --codes {0}/codes.xlsx --min-precision 0.9 -o {0}/m"
    with pytest.raises(SystemExit, match="0"):
        main(line.format(folder).split())
    return folder


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def test_the_worksheet_marks_each_row_and_keeps_its_suggestions(run, folder):
    sheet = table(run(f"predict {folder}/m {folder}/test.csv --id key score --top 2").out)
    assert " ".join(sheet) == "row key input_score rank label score name accepted parent"
    assert set(sheet.input_score) == {"'=1"} and set(sheet.name[sheet.label == "007"]) == {
        "job 007"
    }
    first = sheet[sheet["rank"] == "1"].assign(true=CODES[1200:])
    sure, unsure = (first[first.accepted == word] for word in ("true", "false"))
    assert len(sure) > 200 and (sure.label == sure.true).mean() >= 0.9
    assert (unsure.label != "").all() and (unsure.parent != "").mean() > 0.5
    answers = mc.load(folder / "m").predict(TEXTS[1200:], unknown="")
    assert answers.tolist() == first.label.where(first.accepted == "true", first.parent).tolist()


def test_evaluate_writes_a_page_and_compares_with_an_old_model(run, folder):
    assert run(f"train --codes {folder}/codes.xlsx -o old").code == 0
    result = run(f"evaluate {folder}/m {folder}/test.csv -o page.html --against old --json")
    figures, page = json.loads(result.out), Path("page.html").read_text("utf-8")
    gain = (figures["rows_better"] - figures["rows_worse"]) / 400
    assert gain == pytest.approx(figures["accuracy"] - figures["old_accuracy"]) and gain > 0.5
    assert figures["precision"] >= 0.9 and figures["calibration_error"] < 0.2
    assert "Against the old model" in page and " job 0" in page
    assert "an input" in run(f"evaluate {folder}/m {folder}/test.csv -o {folder}/m").err


def test_rows_of_numbers_and_several_encoders_take_a_promise(run, folder):
    X, y = blobs(10, 6, 100, spread=1.5)
    np.savez("rows.npz", X=X, y=y)
    assert "90% of accepted answers" in run("train rows.npz --min-precision 0.9 -o m").out
    assert set(table(run("predict m rows.npz").out).accepted) == {"true", "false"}
    tiny = sentence_model(Path("tiny").absolute())
    trained = run(f"train {folder}/test.csv --text title --encoder {tiny} --encoder ngrams -o m")
    assert "1 × ngrams + " in trained.out
    assert (table(run(f"predict m {folder}/test.csv").out).label == CODES[1200:]).mean() > 0.9


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("code,title,label\n1,a,c\n2,b,d", "with --name-column"),
        ("code,name\n1,a\n2,", "'2' has no name"),
        ("code,name,parent\n1,a,x\n1,b,y", "two parents"),
    ],
)
def test_a_bad_code_list_is_refused(run, lines, message):
    Path("codes.csv").write_text(lines)
    assert message in run("train --codes codes.csv -o m").err


def test_each_line_is_answered_before_the_next_is_sent(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "predict", folder / "m", "-", "--lines"], **pipes) as child:
        header, answers = child.stdout.readline().decode(), []
        for line in (TEXTS[1].encode(), b"", b"caf\xe9", b"zymurgists"):
            child.stdin.write(line + b"\n")
            child.stdin.flush()
            answers += csv.DictReader([header, child.stdout.readline().decode()])
        assert b"line 3: it is in another encoding" in child.communicate()[1]
    assert [answer["accepted"] for answer in answers[:3]] == ["true", "false", "false"]
    assert [answers[at]["label"] for at in (0, 2, 3)] == [
        "001",
        "",
        "999",
    ] and child.returncode == 1


@contextmanager
def serving(model):
    line = [*COMMAND, "serve", model, "--port", "0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stderr.readline().split()[-1]
            with httpx.Client(base_url=address, trust_env=False, timeout=30) as client:
                yield server, client
        finally:
            server.kill()


@pytest.fixture(scope="module")
def served(folder):
    with serving(folder / "m") as both:
        yield both


def test_many_clients_get_the_answers_that_predict_gives(run, folder, served):
    (server, client), line = served, f"predict {folder}/m {folder}/test.csv --top 3"
    sheet, chances = (table(run(line + more).out) for more in ("", " --probabilities"))
    expected = sheet.assign(chance=chances.score).to_dict("list")
    assert client.base_url.host == "127.0.0.1"

    def ask(row, seconds):
        options = {"trust_env": False, "timeout": 30, "verify": False}  # or each loads certificates
        with httpx.Client(base_url=client.base_url, **options) as own_client:
            keep_asking(own_client, row, time.monotonic() + seconds)

    def keep_asking(client, row, end):
        while time.monotonic() < end:
            row = (row + 37) % 400
            body = {"texts": [TEXTS[1200 + row]], "top": 3}
            (found,) = client.post("/predict", json=body).raise_for_status().json()["predictions"]
            own = {name: cells[3 * row : 3 * row + 3] for name, cells in expected.items()}
            assert (found["labels"], found["names"]) == (own["label"], own["name"])
            assert (json.dumps(found["accepted"]), found.get("parent", "")) == (
                own["accepted"][0],
                own["parent"][0],
            )
            figures = found["scores"] + found["probabilities"]
            assert figures == pytest.approx(
                list(map(float, own["score"] + own["chance"])), rel=1e-5
            )

    memory = []
    for seconds in (SECONDS / 4, SECONDS):
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(ask, range(32), [seconds] * 32))
        memory.append(psutil.Process(server.pid).memory_info().rss)
    assert memory[1] < 1.1 * memory[0]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ('{"texts": ', 422, "JSON"),
        ('{"rows": [[1]]}', 422, "texts: Field required"),
        ('{"texts": []}', 422, "at least 1"),
        ('{"texts": ["a", null]}', 422, "texts.1"),
        ('{"texts": [NaN]}', 422, "texts.0"),
        ('{"texts": ["a"], "top": 101}', 422, "top: Input should be less than or equal to 100"),
        ('{"texts": ["a"], "top": true}', 422, "top"),
        (json.dumps({"texts": ["a"] * 1001}), 422, "at most 1000"),
        ("[" * 100_000, 400, "body"),
        (" " * (2**23 + 1), 413, "8,388,608 bytes"),
        ([b" " * 2**20] * 9, 413, "8,388,608 bytes"),
    ],
    ids=range(11),
)
def test_a_bad_request_is_told_why(served, body, status, message):
    content = body if isinstance(body, str) else iter(body)
    answer = served[1].post(
        "/predict", content=content, headers={"content-type": "application/json"}
    )
    assert (answer.status_code, message in answer.json()["detail"]) == (status, True)


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize(("path", "status"), [("predict", 413), ("health", 405), ("nowhere", 404)])
def test_a_refusal_reaches_a_client_that_sends_all_before_it_reads(
    served, path, status, is_chunked
):
    parts = [b" " * 2**20] * 40
    body = iter(parts) if is_chunked else b"".join(parts)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        opener.open(str(served[1].base_url.join(path)), body, timeout=30)
    assert refusal.value.code == status and json.load(refusal.value)["detail"]


def test_a_client_that_asks_first_is_refused_before_it_sends(served):
    with socket.create_connection(("127.0.0.1", served[1].base_url.port), timeout=10) as client:
        head = f"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: {2**30}\r\n"
        client.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert client.recv(1000).startswith(b"HTTP/1.1 413")


def test_the_server_describes_itself_truly(served):
    client = served[1]
    assert client.get("/health").json() == {"status": "ok"}
    described, api = client.get("/model").json(), client.get("/openapi.json").json()
    assert (described["takes"], described["classes"], described["min_precision"]) == (
        "texts",
        21,
        0.9,
    )
    schemas, operation = api["components"]["schemas"], api["paths"]["/predict"]["post"]
    (found,) = client.post("/predict", json={"texts": [""]}).json()["predictions"]
    assert (
        set(schemas["Prediction"]["required"])
        <= set(found)
        <= set(schemas["Prediction"]["properties"])
    )
    assert (
        set(operation["responses"]) == {"200", "400", "413", "422"} and found["accepted"] is False
    )
    assert schemas["Texts"]["properties"]["texts"]["maxItems"] == described["max_rows"]


def test_it_serves_rows_logs_none_and_finishes_its_work_on_sigterm(tmp_path):
    mc.save(mc.LinearHead(np.eye(3), classes=[5, 6, 7], link=None), tmp_path / "m")
    with serving(tmp_path / "m") as (server, client):
        for row, message in (
            ("[1, 2]", "2 numbers, but the model expects 3"),
            ("[1, 2, NaN]", "NaN"),
        ):
            headers = {"content-type": "application/json"}
            refusal = client.post(
                "/predict?secret", content=f'{{"rows": [{row}]}}', headers=headers
            )
            assert refusal.status_code == 422 and message in refusal.text
        body = b'{"rows": [[0, 2, 1]]}'
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as slow:
            head = "POST /predict HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
            slow.sendall(
                f"{head}Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode()
            )
            assert b"100 Continue" in slow.recv(1000)
            server.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            slow.sendall(body)
            answer = slow.makefile("rb").read()
        assert answer.endswith(b'[{"labels":[6],"scores":[2.0],"probabilities":null}]}')
        assert (server.wait(20), server.stderr.read()) == (0, "")


def test_codes_that_were_saved_as_numbers_are_the_lists(run, folder):
    labels = [None, *map(float, CODES[1:400])]
    pd.DataFrame({"title": TEXTS[:400], "label": labels}).to_parquet("coded.parquet")
    trained = run(f"train coded.parquet --text title --codes {folder}/codes.xlsx -o m")
    assert "such as 1.0 as 001" in trained.err
    assert mc.load("m").classes_.tolist() == [*CODES[:20], "999"]


def test_an_old_model_reads_its_own_columns_and_a_line_its_own_cells(run):
    X, y = blobs(4, 3, 50)
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(label=y)
    frame.to_csv("new.csv", index=False)
    frame[["c", "b", "a", "label"]].to_csv("old.csv", index=False)
    assert run("train new.csv -o new").code == run("train old.csv -o old").code == 0
    figures = json.loads(run("evaluate new new.csv --against old --json").out)
    assert figures["old_accuracy"] == pytest.approx(figures["accuracy"], abs=0.02)
    Path("lines").write_text("[1, 2, 3]\n1;2;3\n1 2\t3\n1,,2,3\n1,5;2\n")
    answers = table(run("predict new lines --lines").out)
    assert (answers.label != "").tolist() == [True, True, True, False, False]
