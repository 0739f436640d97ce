"""Every row of a file is kept, with its own text and its own labels."""

import csv
import io

import numpy as np
import pytest

from manyclass.datasets.dataset import Schema

MODEL = Schema(label="label", text=("text",), takes_text=True)


def spreadsheet(rows, separator="\t"):
    csv.writer(file := io.StringIO(), delimiter=separator).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("n_between", [0, 300])
def test_quotes_in_a_plain_tsv_are_text(read, order, n_between):
    texts = ["a", '"open', *["b"] * n_between, 'screen 32"', '"Dune" on film', '"', "z"]
    lines = ["\t".join(row[::order]) for row in [("text", "label"), *((t, "x") for t in texts)]]
    assert read("\n".join(lines), "a.tsv").X.tolist() == texts


def test_quotes_stay_text_in_a_tsv_of_one_column_or_with_short_rows(read):
    assert read('text\n"a\nb\nc"\n', "a.tsv", schema=MODEL).X.tolist() == ['"a', "b", 'c"']
    data = read('text\tlabel\n"a\tx\nb\nc"\ty\n', "a.tsv")
    assert (data.X.tolist(), data.y.tolist()) == (['"a', "b", 'c"'], ["x", "", "y"])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("odd", ["two\nlines", "a\ttab", 'say "hi"', '"all"', 'a\n"b"\tc\n\nd'])
def test_a_spreadsheets_tsv_keeps_its_cells(read, order, odd):
    texts = [*["plain"] * 250, odd, "last"]
    rows = [row[::order] for row in [("text", "label"), *((text, "x") for text in texts)]]
    assert read(spreadsheet(rows), "a.tsv").X.tolist() == texts


def test_rows_between_stray_quotes_in_a_csv_are_refused(read):
    with pytest.raises(ValueError, match="line 2: quotes make one cell of lines"):
        read('text,label\n"a,x\n' + "b,y\n" * 9 + 'c",z\n')


@pytest.mark.parametrize(
    "lines",
    [
        ["red", "blue", "Text", "green"],
        ["red", "", "TEXT", "green", "grey"],
        ["red", "text, please", "green"],
        ["Text, please", "red", "green"],
        ["Text"],
    ],
)
def test_a_line_that_reads_like_a_header_is_a_text(read, lines):
    data = read("\n".join(lines), "a.txt", schema=MODEL)
    assert data.X.tolist() == list(filter(None, lines))
    assert data.places.tolist() == [at for at, line in enumerate(lines) if line]


def test_only_titles_are_passed_over(read):
    with pytest.warns(UserWarning, match="titles above the table, such as 'May'"):
        assert read("May\n\ntext\nred\nblue\n", schema=MODEL).X.tolist() == ["red", "blue"]
    with pytest.raises(ValueError, match="If that row is no header"):
        read("red\nblue\ntext\ngreen\n", schema=MODEL)


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("labels", [["a", "b", "target", "d"], ["A1", "2", "3", "4"], ["", *"bcd"]])
def test_columns_by_number_mean_no_header(read, separator, labels):
    texts = ["red, dark", "text", "green", "grey"]
    content = spreadsheet(zip(texts, labels, strict=True), separator)
    data = read(content, schema=Schema(text=("1",), text_is_chosen=True), label="2")
    assert (data.X.tolist(), data.y.tolist()) == (texts, labels)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "x\tred\ny\tblue\nz\tgrey\n"),
        ("a.csv", "red\nblue\ngrey\n"),
        ("a.csv", "text,id\nred,1\nblue,2\ngrey,3\n"),
    ],
)
def test_a_model_from_a_table_with_no_header_reads_others(read, name, content):
    model = Schema(label="1", text=("2",), takes_text=True)
    assert read(content, name, schema=model).X.tolist() == ["red", "blue", "grey"]


@pytest.mark.parametrize(
    ("cell", "separator"),
    [
        *(
            (cell, separator)
            for cell in ["['a b', 'c']", '["a b","c"]', "['a b' 'c']", "{'c', 'a b'}"]
            for separator in (None, ",", ";")
        ),
        ("('a b', None, 'c')", None),
        ("[np.str_('a b'), np.str_('c')]", ","),
        ("[a b, c]", ","),
        ('{"a b",c}', ","),
        ("a b; c", ";"),
    ],
)
def test_labels_written_as_a_list(read, cell, separator):
    rows = [("text", "label"), ("p", cell), ("q", "[]"), ("r", ""), ("s", '["it\'s, é"]')]
    data = read(spreadsheet(rows, ","), schema=Schema(label_separator=separator), labelled=True)
    assert data.labelled().y.tolist() == [{"a b", "c"}, set(), {"it's, é"}]


def test_labels_that_only_look_like_lists_or_nulls_stay(read):
    labels = ["[UNK]", "[1]", "(0, 10]", "NA", "None"]
    assert (
        read(spreadsheet([("text", "label"), *zip("pqrst", labels, strict=True)])).y.tolist()
        == labels
    )
    known = Schema(text=("text",), classes=np.array(["['a']", "nan"]))
    assert read("text,label\np,['a']\nq,nan\n", schema=known).y.tolist() == ["['a']", "nan"]


@pytest.mark.parametrize("missing", ["", " ", "NaN", "nan", "NULL", "#N/A"])
def test_a_row_with_no_label_is_read_and_can_be_left_out(read, missing):
    data = read(f"text,label\np,{missing}\nq,x\nr,y\n")
    assert data.X.tolist() == ["p", "q", "r"]
    assert (data.labelled().X.tolist(), data.labelled().y.tolist()) == (["q", "r"], ["x", "y"])


def test_arrays_and_libsvm_may_lack_labels_too(read):
    np.savez(file := io.BytesIO(), X=np.eye(3), y=[1, np.nan, 2])
    assert read(file.getvalue(), "a.npz").labelled().y.tolist() == [1, 2]
    assert read("1 1:1\n2:1 3:1\n2 2:1\n", "a.svm").labelled().y.tolist() == ["1", "2"]


def test_remarks_and_an_empty_column_do_not_hide_the_text(read):
    assert read("Text,note,todo,label\np,fine,,x\nq,,,y\n").X.tolist() == ["p", "q"]
    with pytest.warns(UserWarning, match="'todo' starts empty"):
        assert read("a,todo,label\n1,,x\n2,,y\n").X.tolist() == [[1], [2]]


def test_two_ways_to_type_an_accent_are_one_class(read):
    assert read("text,label\np,e\u0301\nq,\xe9\nr,a\u0301\n").y.tolist() == ["é", "é", "a\u0301"]


def test_labels_may_start_far_down(read):
    data = read("text,label\n" + "p,\n" * 300 + "q,x\n")
    assert (len(data), data.labelled().X.tolist()) == (301, ["q"])


def test_a_text_is_not_cut_up_for_what_it_holds(read):
    first = Schema(text=("1",), takes_text=True, text_is_chosen=True)
    assert read("a, b\nc, d\ne, f\n", "a.tsv", schema=first).X.tolist() == ["a, b", "c, d", "e, f"]
    assert read('text\n"Dune" on film\nb\n', schema=MODEL).X.tolist() == ['"Dune" on film', "b"]
    assert read("is __label__x valid\n", "a.txt", schema=MODEL).X.tolist() == [
        "is __label__x valid"
    ]


def test_a_title_may_be_as_wide_as_the_header(read):
    assert read("Report,May\ntext,label\np,x\nq,y\n").X.tolist() == ["p", "q"]


CODED = "text,label\n" + "nurse,2221\ncook,5120\n" * 15


@pytest.mark.parametrize(
    "content",
    [
        CODED + '",2221\n",2221\n',
        CODED + '"big,2221\nscreen 32",5120\n',
        'id,text\nT1,a\nT2,"b\nT3,c"\n',
        'text,town\n"a,Leeds\nb,York\nc",Hull\n',
        'text\na\n"\n"\nb\n',
    ],
)
def test_a_few_rows_between_stray_quotes_are_refused(read, content):
    with pytest.raises(ValueError, match=r"line \d+: quotes make one cell"):
        read(content, schema=MODEL)


@pytest.mark.parametrize(
    "text", ["Hello,\nhelp", "Room, 12\nLeeds", "Hi,\nit broke, help\nBob", "\nalone\n"]
)
def test_a_real_cell_of_several_lines_is_kept(read, text):
    assert read(CODED + spreadsheet([(text, "2221")], ",")).X[-1] == text


@pytest.mark.parametrize(
    "footer",
    [
        "Total,30",
        "\nTotal:,31",
        "\nGrand total,110115\n\nSource: ONS,2024",
        "\nExported by,admin",
        "\n,see the notes",
        ",end of report",
    ],
)
def test_a_footer_is_no_row(read, footer):
    with pytest.warns(UserWarning, match="is left out"):
        assert read(CODED + footer).y.tolist() == ["2221", "5120"] * 15


def test_a_footer_under_numbers_or_under_rows_to_answer(read):
    assert len(read("a,b,label\n" + "1,2,x\n3,4,y\n" * 9 + "\nMade in May\n")) == 18
    numbers = "a,b,label\n" + "1,2,7\n3,4,8\n" * 15
    assert len(read(numbers + "60,90,Total")) == 30
    with pytest.raises(ValueError, match="may be a note"):
        read(numbers.replace(",7", ",x") + "2,3,Mean")
    assert len(read("id,text,town\n" + "1,a,b\n" * 20 + "\nMade in May\n", schema=MODEL)) == 20
    assert len(read("id,text\n1,a\n\n2,\n3,Note: call\n4,total\n5,\n", schema=MODEL)) == 5


def test_a_last_row_is_kept_or_refused_if_it_may_be_real(read):
    for last in ("midwife,2222", "\nTotal,2221", "\nmidwife,2222\nmidwife,2222"):
        assert read(CODED + last).y[-1] == last[-4:]
    with pytest.raises(ValueError, match="line 33: 'Checked by' may be a note"):
        read(CODED + "\nChecked by,Ann")
    for last in ("Checked by,Ann", "Source: ONS,2024", "Total,31"):
        with pytest.raises(ValueError, match=r"line 32: .* may be a note"):
            read(CODED + last)
    asked = {"schema": Schema(labels_as_typed=True), "labelled": True}
    assert read(CODED + "\nChecked by,Ann", **asked).y[-1] == "Ann"


def test_a_fasttext_label_ends_only_where_fasttext_ends_it(read):
    data = read("__label__New\u00a0York p\nq __label__東京\u3000本店\n", "a.txt")
    assert (data.X.tolist(), data.y.tolist()) == (["p", "q"], ["New\u00a0York", "東京\u3000本店"])
