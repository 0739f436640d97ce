"""A sheet gives what it shows, at the cost of only the cells that hold anything."""

import datetime
import io
import re
import tracemalloc
from pathlib import Path
from zipfile import ZipFile

import pytest
from books import Shown, ods, xlsx
from python_calamine import CalamineWorkbook

from manyclass.datasets.dataset import Schema
from manyclass.datasets.joining import read_all

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")
HEADER = ["text", "label"]


@pytest.fixture(params=[xlsx, ods])
def sheet(request, read):
    def sheet(rows, strays=(), merged=None, **options):
        book = request.param
        return read(book(rows, strays, merged), f"a.{book.__name__}", **options)

    return sheet


def rewritten(content, pattern, replacement):
    with ZipFile(io.BytesIO(content)) as old, ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            markup, is_sheet = old.read(name).decode(), "sheet1" in name or "content" in name
            new.writestr(name, re.sub(pattern, replacement, markup) if is_sheet else markup)
    return file.getvalue()


def test_cells_are_read_as_shown(sheet):
    rows = [["a  <b>\nc", Shown(110)], ["é", Shown(12345)], [7, 1.5], ["d", None], ["e", "#REF!"]]
    data = sheet([HEADER, *rows], merged=(3, 4, 1))
    assert data.X.tolist() == ["a  <b>\nc", "é", "7", "d", "e"]
    assert data.y.tolist() == ["0110", "12345", "1.5", "1.5", ""]


def test_ods_is_read_as_calamine_reads_it(read):
    content = ods([[], [None, "a", None, "label"], [None, 0.25, None, "x  y"], [None, -3, None, 7]])
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    _, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    data = read(content, "a.ods")
    assert data.X.tolist() == [row[:1] for row in rows]
    assert data.y.tolist() == [rows[0][2], "7"]


def test_ods_shows_an_error_over_its_value_but_no_rounding(read):
    content = rewritten(ods([["a", "label"], [1.5, 0], [3, "x"]]), ">1.5<", ">02<")
    data = read(rewritten(content, ">0<", ">Err:502<"), "a.ods")
    assert (data.X.tolist(), data.y.tolist()) == ([[1.5], [3]], ["", "x"])


def test_xls():
    data = read_all([Path(__file__).with_name("coded.xls")], None, Schema())
    assert (data.X.tolist(), data.y.tolist()) == (["café", *"bcd"], ["0110"] * 2 + ["2221"] * 2)


@pytest.mark.parametrize("value", [" ", 5])
@pytest.mark.parametrize(
    "place", [(0, 16383), (5, 16383), (250, 16383), (1048575, 1), (1048575, 16383)]
)
def test_a_stray_cell_costs_nothing(sheet, place, value):
    rows = [[f"t{at}", "xy"[at % 2]] for at in range(260)]
    sheet([HEADER, *rows[:2]])  # for its imports
    tracemalloc.start()
    data = sheet([HEADER, *rows], [(*place, value)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [data.X.tolist(), data.y.tolist()] == [list(cells) for cells in zip(*rows, strict=True)]
    assert peak < 2**23


def test_empty_rows_and_columns_keep_their_numbers(sheet):
    rows = [[None, "p", None, "x"], [], [None, "q", None, "x"]]
    data = sheet(rows, schema=Schema(text=("2",), text_is_chosen=True), label="4")
    assert (data.X.tolist(), data.places.tolist()) == (["p", "q"], [0, 2])


@pytest.mark.parametrize("column", [0, 1])
def test_a_formula_with_no_value_is_refused_where_it_is_read(sheet, column):
    rows = [[*HEADER, "sum"], *([f"t{at}", "x", "=1+1"] for at in range(3))]
    asked = {"schema": Schema(text=("text",)), "labelled": True}
    assert len(sheet(rows, **asked)) == 3
    rows[2][column] = "=A2"
    with pytest.raises(ValueError, match=f"row 3, column {column + 1} .*formula has no stored"):
        sheet(rows, **asked)


def test_what_an_xlsx_formula_stores(read):
    content, empty = xlsx([HEADER, ["p", "=A2"], ["q", "y"]]), r"(<c [^>]*)>(<f>A2</f>)<v ?/>"
    for stored, label in (("<v>x</v>", "x"), ("<v/>", "")):
        data = read(rewritten(content, empty, rf'\1 t="str">\2{stored}'), "a.xlsx")
        assert data.y.tolist() == [label, "y"]
    with pytest.raises(ValueError, match="formula has no stored"):  # as XlsxWriter leaves it
        read(rewritten(content, empty, r"\1>\2<v>0</v>"), "a.xlsx")


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r' r="\w+"', ""), ('"', "'"), (r"<(/?)(?=[a-z])|(xmlns)(?==)", None)],
)
def test_xlsx_as_other_programs_write_it(read, pattern, replacement):
    def prefixed(found):
        return "xmlns:x" if found[2] else f"<{found[1]}x:"

    content = xlsx([HEADER, ["p", Shown(110)], ["q", 7]])
    data = read(
        rewritten(content, pattern, prefixed if replacement is None else replacement), "a.xlsx"
    )
    assert (data.X.tolist(), data.y.tolist()) == (["p", "q"], ["0110", "7"])


@pytest.mark.parametrize("book", [xlsx, ods])
def test_a_date_is_no_label_and_a_number_is_the_code_in_text(tmp_path, book):
    def labels(*cells, **options):
        (path := tmp_path / f"a.{book.__name__}").write_bytes(
            book([HEADER, *(["t", cell] for cell in cells)])
        )
        return read_all([path], None, Schema(**options)).y.tolist()

    assert labels("0110", 110, "007", "7") == ["0110", "0110", "007", "7"]
    with pytest.raises(ValueError, match="'141' may have been saved as a number"):
        labels("0111", 141, classes=["0111", "0141", "141"])
    day = datetime.date(2021, 11, 1)
    with pytest.raises(ValueError, match="'2021-11-01' is a date"):
        labels(day, "x")
    assert labels(day, "x", labels_as_typed=True) == ["2021-11-01", "x"]


@pytest.mark.parametrize("book", [xlsx, ods])
def test_a_workbook_that_is_cut_short_is_named(read, book):
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        read(book([HEADER])[:-40], f"a.{book.__name__}")
