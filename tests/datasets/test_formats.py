"""Every format gives the table that a CSV does."""

import gzip
import io
import json
import re
from dataclasses import replace

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from manyclass.datasets.data import read_data
from manyclass.datasets.dataset import Schema
from manyclass.datasets.joining import read_all

TEXTS = ["café au lait", 'a "b", c', "=1+1"]
LABELS = ["007", "1.10", "7"]
FRAME = pd.DataFrame({"text": TEXTS, "label": LABELS})
RECORDS = FRAME.to_dict("records")
ROWS = [["text", "label"], *FRAME.to_numpy().tolist()]
MODEL = Schema(label="label", text=("text",), takes_text=True)


def workbook(merged=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    if merged:
        sheet.merge_cells(merged)
    book.save(file := io.BytesIO())
    return file.getvalue()


FILES = {
    "lines.jsonl": FRAME.to_json(orient="records", lines=True),
    "lines.txt": FRAME.to_json(orient="records", lines=True),
    "packed.jsonl.gz": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "numbers.jsonl": re.sub(r'"(1.10|7)"', r"\1", FRAME.to_json(orient="records", lines=True)),
    "utf16.json": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"),
    "pretty.json": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped.json": json.dumps({"version": 2, "data": RECORDS}),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    **{
        f"{way}.json": FRAME.to_json(orient=way) for way in ("records", "columns", "index", "split")
    },
    "plain.xlsx": workbook(May=ROWS),
    "titled.xlsx": workbook(May=[["Tickets"], [], *([None, *row] for row in ROWS)]),
    "notes.xlsx": workbook(Notes=[["About"], ["Made in May"]], May=ROWS),
    "fasttext.train": "".join(f"__label__{label} {text}\n" for text, label in ROWS[1:]),
    "last.txt": "".join(f"{text}\t__label__{label}\n" for text, label in ROWS[1:]),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("options", [{}, {"schema": MODEL}])
def test_the_same_table(read, name, options):
    data = read(FILES[name], name, **options)
    assert (data.X.tolist(), data.y.tolist(), data.places.tolist()) == (TEXTS, LABELS, [0, 1, 2])


def test_an_encoding_is_named_but_a_byte_order_mark_outranks_it(read):
    for encoding in ("cp1252", "utf-8-sig", "utf-16"):
        content = FRAME.to_csv(index=False).encode(encoding)
        assert read(content, schema=replace(MODEL, encoding="cp1252")).X.tolist() == TEXTS


def test_json_with_nested_late_and_null_fields(read):
    records = [{"a": {"b": "p"}}] * 300 + [
        {"a": {"b": "q"}, "tags": ["x", 7]},
        {"a": {"b": "r"}, "tags": None},
    ]
    data = read(json.dumps(records), "a.json", schema=Schema(text=("a.b",)), label="tags")
    assert len(data) == 302
    assert (data.labelled().X.tolist(), data.labelled().y.tolist()) == (["q"], [{"x", "7"}])
    assert read('["p", "q"]', "a.json", schema=MODEL).X.tolist() == ["p", "q"]
    content = '{"text": "p", "label": NaN}\n{"text": "q", "label": "nan"}'
    assert read(content, "a.jsonl").y.tolist() == ["", "nan"]


def test_json_with_embeddings(read):
    content = '{"e": [0.5, 2], "us": 1, "US": 3, "label": "x"}\n'
    content += '{"US": 4, "us": 0, "e": [1, -3e0], "label": "y"}\n'
    assert read(content, "a.jsonl").X.tolist() == [[0.5, 2, 1, 3], [1, -3, 0, 4]]
    with pytest.raises(ValueError, match="record 2 has 3 numbers, but the first has 4"):
        read(content.replace("[1, ", "["), "a.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "p"}\n{"text": }\n', "line 2, column 10 is not JSON"),
        ("a.json", "[]", "no rows"),
        ("a.json", "[" * 10**5, "nested too deeply"),
        ("a.xlsx", "text,label\n", "cannot be read as a workbook"),
    ],
    ids=range(4),
)
def test_a_broken_file_is_named(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


@pytest.mark.parametrize("content", ['{"text": "p"}\n', "p\nq\n", "__label__a p\n__label__b q\n"])
def test_a_text_column_that_is_asked_for_must_exist(read, content):
    with pytest.raises(ValueError, match="no column"):
        read(content, "a.txt", schema=replace(MODEL, text=("title",), text_is_chosen=True))


def test_fasttext_with_several_labels_or_none(read):
    data = read("__label__a __label__b p\nq\n__label__a r\n", "a.txt")
    assert (data.X.tolist(), data.y.tolist()) == (["p", "q", "r"], [{"a", "b"}, "", {"a"}])


def test_a_workbooks_numbers_merged_cells_and_sheets(read, tmp_path):
    rows = [["a", "label"], [0.25, 10], [2, None], [3, 1.5]]
    data = read(workbook("B2:B3", May=rows), "a.xlsx")
    assert (data.X.tolist(), data.y.tolist()) == ([[0.25], [2], [3]], ["10", "10", "1.5"])
    with pytest.raises(ValueError, match=r"2 tables: choose among 'May', 'June', as in .*#May"):
        read(workbook(May=rows, June=ROWS), "a.xlsx")
    assert read_data(tmp_path / "a.xlsx#June", labelled=True).X.tolist() == TEXTS


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def test_parquet_names_that_differ_by_case(tmp_path):
    first = write_parquet(tmp_path / "0.parquet", us=[1.0], US=[2.0], label=["x"])
    write_parquet(tmp_path / "1.parquet", Label=["y"], US=[4.0], us=[3.0])
    data = read_data(tmp_path, labelled=True)
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 2], [3, 4]], ["x", "y"])
    for names in (("US", "us"), ("US_1", "us")):
        assert read_data(first, schema=Schema(2, names)).X.tolist() == [[2, 1]]


def test_parquet_takes_columns_only_from_folders_below_it(tmp_path):
    root = tmp_path / "a=9" / "run=3" / "it's"
    for at, label in enumerate(["007", "__HIVE_DEFAULT_PARTITION__", "b%2F'c"]):
        write_parquet(root / f"label={label}" / "0.parquet", a=[float(at)])
    data = read_data(root, labelled=True)
    assert (data.X.tolist(), data.y.tolist()) == ([[0], [1], [2]], ["007", "", "b/'c"])
    assert read_data(root, schema=Schema(2, ("a", "run"))).X[1].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        ([None, 4, 5], [4, 5]),
        ([float("nan"), 4.5, None], ["4.5"]),
        ([None, "", "nan"], ["nan"]),
        ([None, b"\xc3\xa9", b"b"], ["é", "b"]),
        ([None, [], [1, 2]], [set(), {1, 2}]),
        ([None, "['a', 'b']", "c"], [{"a", "b"}, {"c"}]),
    ],
)
def test_parquet_labels_may_be_missing(tmp_path, labels, kept):
    path = write_parquet(tmp_path / "a.parquet", a=[0.5, 1, 2], label=labels)
    assert read_data(path, labelled=True).labelled().y.tolist() == kept


def test_several_files_are_matched_by_name(tmp_path):
    (first := tmp_path / "a.csv").write_text("a,b,label\n1,2,7\n")
    second = write_parquet(tmp_path / "b.parquet", Label=[7, None], b=[4.0, 6], a=[3.0, 5])
    data = read_all([first, second], None, Schema())
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 2], [3, 4], [5, 6]], ["7", "7", ""])
    (third := tmp_path / "c.csv").write_text("a,c,label\n1,2,7\n")
    with pytest.raises(ValueError, match=r"c\.csv lacks 1 of"):
        read_all([first, third], None, Schema())


def test_several_libsvm_files_share_their_indices_and_labels(tmp_path):
    (first := tmp_path / "a.svm").write_text("+1 2:5\n")
    (second := tmp_path / "b.svm").write_text("1 0:7\n")
    with pytest.warns(UserWarning, match="one class"):
        data = read_all([first, second], None, Schema())
    assert (data.X.toarray().tolist(), data.y.tolist()) == ([[0, 0, 5], [7, 0, 0]], ["+1", "+1"])
    assert data.schema.first_index == 0


def test_json_fields_are_one_column_whatever_their_case(read):
    content = '{"text": "p", "label": "x"}\n{"Text": "q", "LABEL": "y"}\n'
    data = read(content, "a.jsonl")
    assert (data.X.tolist(), data.y.tolist()) == (["p", "q"], ["x", "y"])


@pytest.mark.parametrize(
    "document",
    [
        {"text": "An export", "items": RECORDS},
        {"text": "An export", "links": [{"to": "a"}, {"to": "b"}], "data": {"items": RECORDS}},
        {"label": "May", "rows": ROWS},
        {"text": "An export", "data": FRAME.to_dict("list")},
        {"text": "An export", "items": dict(zip("abc", RECORDS, strict=True))},
        {"meta": {"page": 1}, "result": {"items": RECORDS}},
        *(
            json.loads(FRAME.set_axis(["T-1", "T-2", "T-3"]).rename_axis("id").to_json(orient=way))
            for way in ("columns", "index", "split", "table")
        ),
    ],
)
@pytest.mark.parametrize("options", [{}, {"schema": MODEL}])
def test_records_are_found_inside_a_json_document(read, document, options):
    data = read(json.dumps(document), "a.json", **options)
    assert (data.X.tolist(), data.y.tolist()) == (TEXTS, LABELS)


def test_json_that_is_one_record_or_cannot_be_told(read):
    for record in ({"text": "p", "tags": ["a", "b"]}, {"text": "p", "user": {"id": 1}}):
        assert read(json.dumps(record), "a.json", schema=MODEL).X.tolist() == ["p"]
    record = json.dumps({"text": "p", "replies": [{"id": 1}, {"id": 2}]})
    assert read(record, "a.jsonl", schema=MODEL).X.tolist() == ["p"]
    for content, message in (
        (record, "records are in 'replies'"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "records are in 'train', 'test'"),
        ('{"a": {"c": "p", "d": "q"}, "b": {"c": "r", "d": "s"}}', "its columns or its rows"),
    ):
        with pytest.raises(ValueError, match=message):
            read(content, "a.json", schema=MODEL)


def test_half_an_emoji_is_read_as_a_replacement(read):
    data = read(json.dumps([{"text": "p \ud83d", "label": "\udc80😀"}]), "a.json")
    assert (data.X.tolist(), data.y.tolist()) == (["p \ufffd"], ["\ufffd😀"])
