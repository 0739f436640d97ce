import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest
from texts import topics

import manyclass as mc
from manyclass.datasets.data import read_data
from manyclass.datasets.dataset import Schema

TEXTS, LABELS = topics(10, 120)
TEXTS = [
    [text, f'"{text}", he said', text.replace(" ", ";\n\n", 1)][at % 3]
    for at, text in enumerate(TEXTS)
]
Y = np.ravel(LABELS).tolist()


def write(name, *columns, header=(), above="", **dialect):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        file.write(above)
        csv.writer(file, **dialect).writerows(
            [*[header] * bool(header), *zip(*columns, strict=True)]
        )


def answers(result):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("above", ["", "Tickets of May\n\n"])
@pytest.mark.parametrize("schema", [Schema(), Schema(text=("SUBJECT",))])
def test_cells_are_read_whole(tmp_path, separator, above, schema):
    ids = [f"T-{at}" for at in range(120)]
    write(
        path := tmp_path / "a.csv",
        ids,
        TEXTS,
        Y,
        header=["ticket_id", "Subject", "Label"],
        above=above,
        delimiter=separator,
    )
    dataset = read_data(path, None, schema, labelled=True)
    assert (dataset.X.tolist(), dataset.y.tolist()) == (TEXTS, Y)


def test_train_predict_evaluate_and_compare(run, monkeypatch):
    write(
        "a.csv",
        TEXTS,
        ["note"] * 120,
        range(120, 0, -1),
        Y,
        header=["subject", "body", "age", "team"],
    )
    trained = run("train a.csv --text subject body --label team -o m")
    assert "Text: 'subject', 'body'" in trained.err
    assert [row["label"] for row in answers(run("predict m a.csv"))] == Y
    figures = json.loads(run("evaluate m a.csv --json").out)
    assert figures["precision_at"] == pytest.approx({"1": 1, "3": 1 / 3, "5": 1 / 5})
    assert mc.load("m").predict(TEXTS[:3]).tolist() == Y[:3]

    lines = f"{TEXTS[0]}\n\n{TEXTS[1]}\n???\n".encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines)))
    result = run("predict m - --min-score -0.5")
    assert [(row["row"], row["label"]) for row in answers(result)] == [
        ("0", Y[0]),
        ("2", Y[1]),
        ("3", ""),
    ]
    assert "no known word" in result.err
    compared = run("compare a.csv --text subject --label team --method ova-pruned -o r.html --json")
    assert json.loads(compared.out)["methods"][0]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        (["a", "b", "label"], "", "--text"),
        (["a", "b", "c"], "--text a", "--label"),
        (["a", "b", "label"], "--text label --label label", "the label and the text"),
    ],
)
def test_what_is_ambiguous_is_asked(run, header, options, message):
    write("a.csv", TEXTS, TEXTS[::-1], Y, header=header)
    assert message in run(f"train a.csv -o m {options}").err and not Path("m").exists()


def test_a_table_with_no_header_loses_no_row(run):
    write("a.tsv", Y, TEXTS, delimiter="\t")
    assert run("train a.tsv --label 1 -o m").code == 0
    assert [row["label"] for row in answers(run("predict m a.tsv"))] == Y


def test_one_column_keeps_its_commas_and_a_huge_cell(run):
    write("a.csv", TEXTS, Y, header=["text", "label"])
    run("train a.csv -o m")
    Path("b.csv").write_text(f"Text\n{TEXTS[0].replace(' ', ', ')}\n{(TEXTS[3] + ' ') * 30_000}\n")
    assert [row["label"] for row in answers(run("predict m b.csv"))] == [Y[0], Y[3]]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.svm"])
def test_several_labels_a_row(run, name):
    texts, labels = topics(8, 400, n_labels=3)
    labels = [[label.removeprefix("topic ") for label in row] for row in labels]
    write("a.csv", texts, ["; ".join(row) for row in labels], header=["text", "labels"])
    duckdb.sql("COPY (SELECT text, split(labels, '; ') AS labels FROM 'a.csv') TO 'a.parquet'")
    Path("a.svm").write_text(
        "".join(f"{','.join(row)} {' '.join(f'{label}:1' for label in row)}\n" for row in labels)
    )
    assert run(f"train {name} -o m {'--multi-label ;' * (name == 'a.csv')}").code == 0
    for options in ("", "--probabilities"):
        found = {
            (int(row["row"]), row["label"]) for row in answers(run(f"predict m {name} {options}"))
        }
        assert found == {(at, label) for at, row in enumerate(labels) for label in row}
    precision = json.loads(run(f"evaluate m {name} --json").out)["precision_at"]
    assert precision["5"] == pytest.approx(sum(map(len, labels)) / 400 / 5)


def test_a_pruned_text_model_starts_without_the_slow_imports(run):
    texts, labels = topics(400, 2400)
    write("a.csv", texts, np.ravel(labels), header=["text", "label"])
    assert "pruning kept" in run("train a.csv -o m").out
    code = (
        "from manyclass.cli.main import app; app(['predict', 'm', 'a.csv'], standalone_mode=False)"
    )
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not {"sklearn", "scipy", "duckdb"} & set(done.stdout.split())


def test_several_files_in_another_encoding_with_rows_not_labelled_yet(run):
    texts, y = [f"é {text}" for text in TEXTS], [*Y[:-3], "", "", ""]
    records = [{"Team": label, "subject": text} for text, label in zip(texts, y, strict=True)]
    write("a.csv", texts[:60], y[:60], header=["subject", "team"])
    Path("a.csv").write_bytes(Path("a.csv").read_bytes().decode().encode("cp1252"))
    Path("b.json").write_text(json.dumps(records[60:]))
    train = "train a.csv b.json --label team -o m"
    assert "--encoding" in run(train).err
    assert run(f"{train} --encoding base64").code == 2
    assert "rows with no label are left out: 3." in run(f"{train} --encoding cp1252").err
    assert mc.load("m").classes_.tolist() == sorted(set(Y))
    assert [row["label"] for row in answers(run("predict m a.csv --encoding cp1252"))] == Y[:60]
    assert len(answers(run("predict m b.json"))) == 60
    assert json.loads(run("evaluate m b.json --json").out)["rows"] == 57
    assert json.loads(run("inspect b.json --label team --json").out)["unlabelled_rows"] == 3
    assert "is an input" in run("train a.csv b.json -o b.json").err
