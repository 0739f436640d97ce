"""One code is one class. A file's labels are written here with spaces between."""

import pytest

from manyclass.datasets.dataset import Schema
from manyclass.datasets.joining import read_all


@pytest.fixture
def labels(tmp_path):
    def labels(files, codes="", **options):
        paths = [tmp_path / f"{at}.tsv" for at in range(len(files))]
        for path, cells in zip(paths, files, strict=True):
            path.write_text("text\tlabel\n" + "".join(f"t\t{c}\n" for c in cells.split()), "utf-8")
        return read_all(paths, None, Schema(classes=codes.split(), **options)).y.tolist()

    return labels


@pytest.mark.parametrize(
    ("files", "codes", "meant"),
    [
        (["2221.0 5.0", "2221"], "", "2221 5.0 2221"),
        (["110", "110.0", "0110"], "", "0110 0110 0110"),
        (["2221 2221.0 2,221 2221,0 2221.00"], "", "2221 " * 5),
        (["1.10 1.2", "1.1 1.2"], "", "1.10 1.2 1.10 1.2"),
        (["TRUE", "true", "\xe9", "e\u0301"], "", "TRUE TRUE \xe9 \xe9"),
        (['="0110" 7'], "", "0110 7"),
        (["110.0 7"], "0110", "0110 7"),
        (["0110 7"], "110 7", "110 7"),
        (["007 7"], "7", "007 7"),
        (["007 7", "007 7"], "", "007 7 007 7"),
        (["0141", "0111 141"], "", "0141 0111 141"),
        (["0111 141"], "0111 0141 141", "0111 141"),
        (["0141"], "011 141", "0141"),
        (["250 250.0 250.00 250.1"], "", "250 250.0 250.00 250.1"),
        (["1E5 +1", "100000 1"], "", "1E5 +1 100000 1"),
        (["2008-11-10 8471-30-00 MAR-21 ABC-12"], "", "2008-11-10 8471-30-00 MAR-21 ABC-12"),
        (["2021-11-01 2021-11-02 none"], "", "2021-11-01 2021-11-02 none"),
        (["Nov-21 A1"], "Nov-21 A1", "Nov-21 A1"),
    ],
)
def test_what_labels_mean(labels, files, codes, meant):
    assert labels(files, codes) == meant.split()


@pytest.mark.parametrize(
    ("files", "codes"),
    [
        (["111 141"], "0111 0141 141"),
        (["0111 112 141"], "0111 0112 0141 141"),
        (["141.0"], "0141 141"),
        (["0141 141", "141"], ""),
    ],
)
def test_a_number_that_could_be_two_codes_is_refused(labels, files, codes):
    with pytest.raises(ValueError, match=r"'0141' or '141'.*--labels-as-typed"):
        labels(files, codes)
    assert labels(files, codes, labels_as_typed=True) == " ".join(files).split()


@pytest.mark.parametrize(
    "cell", ["Nov-21", "01-Nov", "2021-11-01", "2021-11-01T00:00:00.000", "11/1/2021", "1.2E+11"]
)
def test_what_a_spreadsheet_made_of_a_code_is_refused(labels, cell):
    with pytest.raises(ValueError, match="is a date or a rounded number"):
        labels([f"29-1141 {cell}"])


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#NAME?", "#¡VALOR!", "#NV", "Err:502"])
def test_an_error_is_no_label(labels, read, error):
    assert labels([f"#1 {error} #help!"]) == ["#1", "", "#help!"]
    content = f'[{{"text": "p", "label": "{error}"}}, {{"text": "q", "label": "x"}}]'
    assert read(content, "a.json").y.tolist() == ["", "x"]


def test_each_of_several_labels_follows_the_rule(labels):
    found = labels(["0110;7 #REF!;#N/A", "110.0;#REF!"], label_separator=";")
    assert found == [{"0110", "7"}, "", {"0110"}]


@pytest.mark.parametrize("header", ["title,code", "title,isco", "title,isco,year", ""])
def test_titles_are_not_learned_from_their_codes(read, header):
    year = [",2023", ",2024"] if "year" in header else [""] * 2
    rows = "".join(f"job {at % 12},{2221 + at % 3}{year[at % 5 % 2]}\n" for at in range(100))
    with pytest.raises(ValueError, match=r"texts and their codes.*--label"):
        read(f"{header}\n{rows}")


def test_a_few_measurements_still_give_their_class(read):
    rows = "".join(f"{at % 7},{at / 8},{'abc'[at % 3]}\n" for at in range(100))
    assert read(f"age,size,kind\n{rows}").schema.label == "kind"
