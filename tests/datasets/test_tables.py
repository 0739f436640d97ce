import gzip
import re
from dataclasses import replace
from types import SimpleNamespace

import duckdb
import numpy as np
import psutil
import pytest
import scipy.sparse

from manyclass.datasets import text
from manyclass.datasets.data import read_data
from manyclass.datasets.dataset import Schema

X = [[1.5, -2], [1250.25, 0], [0.5, 3]]
Y = ["007", "NA", "7"]
CLEAN = "a,b,label\n1.5,-2,007\n1250.25,0,NA\n0.5,3,7\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("007\n", "007\na,b,label\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
        CLEAN.replace("1250.25", '"1,250.25"').replace("-", "−"),
        CLEAN.replace("a,b,label", "A,B,Label"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        re.sub("(?m)^(?=.)", ",", CLEAN),
        'Survey of "things, 2024\n\n' + CLEAN,
        "Survey,,\nExported,2024,\n,,\n" + CLEAN,
        re.sub("[^,\n]+", r'"\g<0>"', CLEAN),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(read, content):
    data = read(content)
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)


def test_headers_of_numbers_and_no_header_at_all(read):
    assert read(CLEAN.replace("a,b", "0,1")).X.tolist() == X
    assert read(CLEAN.partition("\n")[2], label="3").y.tolist() == Y
    assert read("1,2,cat\n3,4,dog\n").X.tolist() == [[1, 2], [3, 4]]
    assert read(gzip.compress(CLEAN.encode()), "data.CSV.gz").X.tolist() == X
    with pytest.warns(UserWarning, match="numbers the rows"):
        assert read(",x,y,kind\n0,5,6,cat\n1,7,8,dog\n").X.tolist() == [[5, 6], [7, 8]]


def test_a_column_of_remarks_is_left_out_with_a_warning(read):
    with pytest.warns(UserWarning, match="'note' holds no numbers"):
        assert read("a,note,label\n1,fine,x\n2,,y\n").X.tolist() == [[1], [2]]


def test_columns_are_matched_by_name_at_prediction(read):
    schema = replace(read(CLEAN).schema, n_features=2)
    assert read("note,B,a\nhello,1,2\n", schema=schema).X.tolist() == [[2, 1]]
    assert read("b,a,label\n1,2,\n", schema=schema).y is None
    with pytest.raises(ValueError, match=r"lacks 1 of .* 'b'"):
        read("a,c\n1,2\n", schema=schema)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n1,oops,7\n", "line 6, column 2 ('b'): 'oops' is not a finite number"),
        (CLEAN + "1,nan,7\n", "line 5, column 2"),
        (CLEAN + "1e99,1,7\n", "line 5, column 1"),
        (CLEAN + ",1,7\n", "line 5, column 1 ('a'): the cell is empty"),
        (CLEAN + "1,1,7,8\n", "line 5 has 4 cells"),
        (CLEAN + '1,1,"7\n2,2,8\n', "line 5 has a stray quote"),
        ("a;label\n1,234;x\n5;y\n", "line 2, column 1 ('a'): the comma in '1,234' may mark"),
        ("a,b,c\n1,2,3\n4,5,6\n", "choose one of 'a', 'b', 'c' with --label"),
        ("a,a,label\n1,2,x\n", "2 columns named 'a'"),
        ("a,b,label\n", "no rows"),
        ("", "no rows"),
        ((CLEAN + "1,1,é").encode("cp1252"), "not UTF-8 text: name its encoding with --encoding"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(content)


def test_input_past_a_limit_is_refused(read, monkeypatch):
    with pytest.raises(ValueError, match="256 characters"):
        read(CLEAN + f"1,1,{'x' * 300}\n")
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(ValueError, match="GB of text"):
        read(gzip.compress((CLEAN + "1,1,7\n" * 500).encode()), "data.csv.gz")


def test_parquet_with_plain_and_list_columns(tmp_path):
    def read(rows):
        path = tmp_path / "data[1].parquet"
        duckdb.sql(f"SELECT * FROM (VALUES {rows}) t(Class, size, embedding)").to_parquet(str(path))
        return read_data(path, labelled=True)

    data = read("('007', 1, [0.5, 2]), ('NA', 2, [1, 3])")
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 0.5, 2], [2, 1, 3]], ["007", "NA"])
    assert read("(4, 1, [1])").y.tolist() == [4]
    with pytest.raises(ValueError, match="row 2, column 'size'"):
        read("('a', 1, [1]), ('b', NULL, [1])")
    with pytest.raises(ValueError, match="row 2, column 'embedding'"):
        read("('a', 1, [1]), ('b', 1, [NULL])")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_reads_as_scikit_learn_writes(read, tmp_path, zero_based):
    from sklearn.datasets import dump_svmlight_file

    rows = np.random.default_rng(0).integers(3, size=(20, 6)) / 4
    dump_svmlight_file(rows, range(20), str(tmp_path / "s"), zero_based=zero_based, comment="hello")
    data = read(gzip.compress((tmp_path / "s").read_bytes()), "train.gz")
    np.testing.assert_array_equal(data.X.toarray(), rows)
    assert (data.y[-1], data.schema.first_index) == ("19", 1 - zero_based)


def test_libsvm_test_files_keep_the_training_files_indices_and_width(read):
    schema = Schema(3, first_index=0)
    assert read("a 1:5\r\n\r\nb\r\n", "t.txt", schema=schema).X.toarray().tolist() == [
        [0, 5, 0],
        [0] * 3,
    ]
    with pytest.warns(UserWarning, match="1 values belong to features that the model lacks"):
        assert read("9:1 2:7\n", "t.svm", schema=schema).X.toarray().tolist() == [[0, 0, 7]]


def test_the_extreme_classification_header(read):
    assert read("2 4 9\n007 1:1\n8 2:1\n", "t.txt").X.toarray().tolist() == [
        [0, 1, 0, 0],
        [0, 0, 1, 0],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n2 1:1 2:x\n", "line 2, column 7: '2:x' is not index:value"),
        ("1 1:1 1:2\n", "line 1 gives a feature twice"),
        ("3 4 2\n1 1:1\n", "first line promises 3"),
        ("1 99999999999:1\n", "past the limit"),
    ],
)
def test_a_libsvm_fault_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, "data.svm")


def test_a_row_of_totals_is_left_out_but_a_class_called_total_is_not(read):
    with pytest.warns(UserWarning, match="row of totals"):
        data = read(CLEAN + "1252.25,1,Total\n")
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)
    assert read(CLEAN + "4,1,total\n").y.tolist() == [*Y, "total"]


def test_sentences_and_decimal_commas_do_not_hide_the_separator(read):
    with pytest.warns(UserWarning, match="'text' holds no numbers"):
        data = read("text,n,label\n" + "I have 2 or 3 of them,1,x\nlost 1 card,2,y\n" * 9)
    assert data.X[:2].tolist() == [[1], [2]]
    assert read("1,5;2,5;x\n3,5;4,5;y\n").X.tolist() == [[1.5, 2.5], [3.5, 4.5]]


def test_a_long_label_costs_other_rows_nothing(read):
    assert read(CLEAN + f"1,1,{'x' * 250}\n").y.itemsize == 8


def test_parquet_folders_word_lists_and_a_pandas_index(tmp_path, monkeypatch):
    rows = "SELECT i * 2 AS own, [i, 1] AS e, ['a'] AS words, i % 2 AS label FROM range(4) t(i)"
    notes = """KV_METADATA {pandas: '{"index_columns": ["own"]}'}"""
    duckdb.sql(
        f"COPY ({rows}) TO '{tmp_path / 'parts'}' (FORMAT parquet, PARTITION_BY label, {notes})"
    )
    (tmp_path / "parts" / "_SUCCESS").touch()
    with pytest.warns(UserWarning, match="left out"):
        data = read_data(tmp_path / "parts", labelled=True)
        assert (data.X[:, 0].tolist(), data.y.tolist()) == ([0, 2, 1, 3], [0, 0, 1, 1])
    duckdb.sql("SELECT range(5000) AS e FROM range(9)").to_parquet(str(tmp_path / "wide.parquet"))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**5))
    with pytest.raises(MemoryError):
        read_data(tmp_path / "wide.parquet")


@pytest.mark.parametrize("kind", ["coo", "csc", "bsr", "dia"])
def test_a_sparse_matrix_in_any_format(kind, tmp_path):
    scipy.sparse.save_npz(tmp_path / "rows", scipy.sparse.csr_array(X).asformat(kind))
    assert read_data(tmp_path / "rows.npz").X.toarray().tolist() == X
