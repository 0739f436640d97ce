"""Which column is which, and the way from an answer back to its row."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from problems import blobs

import manyclass as mc

X, Y = blobs(10, 4, 30, spread=30.0)
TABLE = pd.DataFrame(X.round(3), columns=list("abcd"))


def answers(result):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out, newline="")))


def labels(result):
    return [row["label"] for row in answers(result)]


@pytest.fixture
def trained(run):
    TABLE.assign(label=Y).to_csv("train.csv", index=False)
    assert "Label: column 'label'. Features (4): 'a', 'b'" in run("train train.csv -o model").err


@pytest.mark.parametrize(
    "columns",
    [
        {"y": Y, "file": [f"{n}.png" for n in range(300)]},
        {"digit": Y, "file": TABLE.a.astype(str) + "x"},
    ],
)
def test_where_the_label_is_in_doubt_it_asks(run, columns):
    TABLE.assign(**columns).to_csv("train.csv", index=False)
    assert "with --label" in run("train train.csv -o model").err
    assert "Saved 10 classes" in run(f"train train.csv -o model --label {next(iter(columns))}").err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_ids_are_no_features_but_a_measured_index_is(run, suffix):
    ids = {"n": range(300), "PassengerId": np.random.default_rng(0).permutation(300) * 7}
    table = TABLE.assign(**ids, mass_index=Y // 2, label=Y)  # noqa: F841  (DuckDB finds it)
    duckdb.sql(f"COPY (FROM \"table\") TO 'train.{suffix}'")
    said = run(f"train train.{suffix} -o model").err
    assert "'n' numbers the rows" in said and "'PassengerId' numbers the rows" in said
    assert "Features (5)" in said
    assert "Features (2): 'n', 'b'" in run(f"train train.{suffix} -o m --features n b").err
    assert "Features (3)" in run(f"train train.{suffix} -o m --ignore a,B").err
    assert "no column 'z'" in run(f"train train.{suffix} -o m --ignore z").err


def test_columns_without_a_header_are_chosen_by_number(run):
    TABLE.assign(label=Y).to_csv("train.csv", header=False)
    TABLE.to_csv("bare.csv", header=False, index=False)
    assert "Features (4): '#2'" in run("train train.csv -o model --label 6").err
    for name in ("train", "bare"):
        assert labels(run(f"predict model {name}.csv")) == list(map(str, Y))


@pytest.mark.parametrize("header", [[2019, 2020, 2021, 2022], [400.5, 401.0, 401.5, 402.0]])
def test_a_header_of_years_or_wavelengths_is_no_row(run, header):
    TABLE.set_axis(header, axis=1).assign(kind=[f"k{y}" for y in Y]).to_csv("t.csv", index=False)
    TABLE.set_axis(header, axis=1)[:1][header[::-1]].to_csv("one.csv", index=False)
    assert "Saved 10 classes" in run("train t.csv -o model").err
    assert labels(run("predict model one.csv")) == ["k0"]


def test_row_and_id_lead_back_to_the_input(run, trained):
    table = TABLE.assign(key=[f'=k,"{n}"' for n in range(300)])
    table.loc[[0, 10]] = None
    table.to_csv("gaps.csv", index=False)
    result = run("predict model gaps.csv --id key")
    assert "keep their numbers: 2" in result.err and len(answers(result)) == 298
    for row in answers(result):
        assert (row["label"], row["key"]) == (str(Y[int(row["row"])]), f'\'=k,"{row["row"]}"')


@pytest.mark.parametrize("name", ["train.csv", "train.csv.gz", "rows.npy", "rows.parquet"])
def test_any_kind_of_file_may_come_on_standard_input(trained, name):
    TABLE.to_csv("train.csv.gz", index=False)
    np.save("rows.npy", X)
    duckdb.from_df(TABLE).to_parquet("rows.parquet")
    line = [sys.executable, "-m", "manyclass", "predict", "model", "-"]
    out = subprocess.run(
        line, input=Path(name).read_bytes(), capture_output=True, check=True
    ).stdout
    assert [int(row.split(b",")[2]) for row in out.split()[1:]] == Y.tolist()


def test_labels_of_any_kind_come_back_as_they_went_in(run):
    names = np.array(["a\rb", "c\nd", 'e,"f"', "é" * 200, *"ghijkl"])
    for y in (names, np.char.encode(names), np.arange(10, dtype=np.uint64) + np.uint64(2**63 + 1)):
        np.savez("data.npz", X=X, y=(y := y[Y]))
        assert run("train data.npz -o model").code == 0
        assert labels(run("predict model data.npz")) == list(
            map(str, names[Y] if y.dtype.kind == "S" else y)
        )
        assert "100.00%" in run("evaluate model data.npz --min-accuracy 1").out


def test_libsvm_labels_are_numbers(run):
    def write(name, spellings):
        lines = (f"{spellings[n % 4]} {n % 2 + 1}:1 3:.{n}\n" for n in range(80))
        Path(name).write_text("".join(lines))

    write("mixed.svm", ["+1", "-1", "1.0", "-1"])
    write("plain.svm", ["1", "-1.0"] * 2)
    assert "+1 and 1.0 count as one class" in run("train mixed.svm -o model").err
    assert mc.load("model").classes.tolist() == ["+1", "-1"]
    mc.save(mc.LinearHead(np.eye(3)[[0, 1, 2]], classes=["+1", "-1", "1"]), "older")
    for model in ("model", "older"):
        assert run(f"evaluate {model} plain.svm --min-accuracy 1").code == 0


def test_a_model_from_the_command_line_knows_its_columns_in_python(trained):
    assert mc.load("model").predict(TABLE[list("dcba")]).tolist() == list(map(str, Y))


@pytest.mark.skipif(sys.platform != "linux", reason="It needs ulimit -v.")
def test_a_file_of_vast_width_is_refused_under_a_cap(run):
    Path("wide.svm").write_text("1 1:1\n2 2:1\n3 100000000:1\n")
    line = f'ulimit -v 2000000; "{sys.executable}" -m manyclass train wide.svm -o model'
    said = subprocess.run(line, shell=True, capture_output=True, text=True).stderr
    assert said.startswith("Error: Training on 100,000,000 features needs about")


def test_labels_that_differ_only_by_case_are_pointed_out(run):
    TABLE.assign(label=np.array(["Cat", "cat", "dog"])[Y % 3]).to_csv("a.csv", index=False)
    said = run("train a.csv -o model").err
    assert "are different classes" in said and "Saved 3 classes" in said
