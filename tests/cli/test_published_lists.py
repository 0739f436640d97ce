"""Code lists as they are published, and worksheets as files."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import manyclass as mc
from manyclass.datasets.code_columns import CodeColumns
from manyclass.datasets.code_lists import read_code_list
from manyclass.datasets.code_nesting import parents_by_prefix

CODES = ["0110", "2221", "8331"]
NAMES = ["Army officers", "Nurses, all kinds", "Bus drivers"]
LAYOUTS = [
    {"SOC Group": ["Detailed"] * 3, "SOC Code": CODES, "SOC Title": NAMES},
    {"section": ["I", "II", "II"], "hscode": CODES, "description": NAMES, "level": [6] * 3},
    {"Seq. No.": [1, 2, 3], "2022 NAICS US   Code": CODES, "2022 NAICS US Title": NAMES},
    {"Major code": [0, 2, 2], "Major title": list("abb"), "Unit code": CODES, "Unit title": NAMES},
    {"ISCO": CODES, "English": NAMES},
    {"Code": CODES, "Title": NAMES, "Parent title": ["x", "y", "z"]},
]


@pytest.mark.filterwarnings("ignore:.*titles above")
@pytest.mark.parametrize("form", ["csv", "titled.csv", "xlsx", "titled.xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: next(iter(layout)))
def test_the_columns_are_found(layout, form, tmp_path):
    table, path = pd.DataFrame(layout), tmp_path / f"list.{form}"
    above = [["The Standard Classification"], ["November 2017"], []] * ("titled" in form)
    if form.endswith("xlsx"):
        book = openpyxl.Workbook()
        for row in [*above, list(table), *table.values.tolist()]:
            book.active.append(row)
        book.save(path)
    elif form.endswith("csv"):
        path.write_text("".join(f"{''.join(row)}\n" for row in above) + table.to_csv(index=False))
    elif form == "jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_parquet(path)
    is_untold = form == "parquet" and "ISCO" in layout  # whose text is not sampled
    found = read_code_list(path, None, CodeColumns(*layout) if is_untold else CodeColumns())
    assert found.names == dict(zip(CODES, NAMES, strict=True)) and not found.parents


def test_an_unclear_list_is_refused_until_its_columns_are_named(run):
    table = {"Old code": ["1", "2", "3"], "New code": CODES, "Title": NAMES, "Up": ["0", "2", "8"]}
    pd.DataFrame(table).to_csv("list.csv", index=False)
    refusal = run("train --codes list.csv -o m").err
    assert all(f"--{role}-column" in refusal for role in ("code", "name", "parent"))
    done = run("train --codes list.csv -o m --code-column new_code --parent-column Up")
    assert "name 'Title', parent 'Up'" in done.err
    assert mc.Model.load("m").classes.tolist() == CODES


@pytest.mark.parametrize(
    ("codes", "parents"),
    [
        ("1 11 111 112 2 21", "11:1 111:11 112:11 21:2"),
        ("A 01 01.1 01.11 03 03.12", "01.1:01 01.11:01.1 03.12:03"),
        ("11-0000 11-1000 11-1010 11-1011", "11-1000:11-0000 11-1010:11-1000 11-1011:11-1010"),
        (" ".join(map(str, range(1, 121))), ""),
        (" ".join(f"T{n}" for n in range(1, 40) if n % 7), ""),
        (" ".join(map(str, range(100, 300))), ""),
        ("222 2221 8331", ""),
        ("0110 0210 2220 2221 8331", ""),
        ("net network pay", ""),
    ],
)
def test_prefixes_make_parents_only_where_the_whole_list_nests(codes, parents):
    assert parents_by_prefix(codes.split()) == dict(pair.split(":") for pair in parents.split())


def test_a_heading_is_a_class_only_if_examples_are_coded_to_it(run):
    lines = ["01,Farming", "011,Crops", "0111,Cereals", "0112,Rice", "03,Fishing", "031,Sea"]
    Path("list.csv").write_text("\n".join(["code,name", *lines]))
    Path("coded.csv").write_text("text,label\n" + "wheat,0111\nmixed crops,011\n" * 5)
    assert "By their prefixes, 3 are headings" in run("train --codes list.csv -o m").err
    assert mc.Model.load("m").classes.tolist() == ["0111", "0112", "031"]
    run("train coded.csv --codes list.csv -o m")
    assert mc.Model.load("m").classes.tolist() == ["011", "0111", "0112", "031"]


@pytest.fixture
def coded(run):
    Path("list.csv").write_text("code,name\n0110,=officer\n2221,nurse\n")
    pd.DataFrame({"id": ["=1+1", "007"], "text": ["officer", "???"]}).to_csv("new.csv", index=False)
    run("train --codes list.csv -o m")
    return "predict m new.csv --id id --min-score -9"


def test_every_kind_of_worksheet_holds_the_printed_answers(coded, run):
    printed = run(coded).out
    for name in ("w.csv", "w.TSV", "w.jsonl", "w.xlsx"):
        assert run(f"{coded} -o {name}").out == ""
    assert Path("w.csv").read_text() == printed == Path("w.TSV").read_text().replace("\t", ",")
    score = float(printed.splitlines()[1].split(",")[4])
    expected = [[0, "=1+1", 1, "0110", score, "=officer"], [1, "007", 1, None, None, None]]
    records = list(map(json.loads, Path("w.jsonl").read_text().splitlines()))
    assert [list(record.values()) for record in records] == expected
    header, *rows = openpyxl.load_workbook("w.xlsx").active.rows
    assert [cell.value for cell in header] == list(records[0]) == printed.split()[0].split(",")
    assert [[cell.value for cell in row] for row in rows] == expected
    assert {cell.data_type for cell in rows[0]} == {"n", "s"}


def test_a_worksheet_that_cannot_be_written_leaves_the_old_one(coded, run):
    Path("w.xlsx").write_text("old")
    Path("new.csv").write_text(f"id,text\n{'x' * 40_000},nurse\n")
    assert "32,767 characters" in run(f"{coded} -o w.xlsx").err
    assert Path("w.xlsx").read_text() == "old"
    assert "must end in .csv" in run(f"{coded} -o w.pdf").err
    assert "is an input" in run(f"{coded} -o new.csv").err
