"""One table, saved in the ways that people save it, gives the same model and the same answers."""

import csv
import io
import json
from pathlib import Path

import pandas as pd
import pytest
from books import Shown, ods, xlsx

WORDS = {"0110": "army officer café", "2221": "nurse ward clinic", "8331": "bus tram driver"}
ROWS = [[f"{word}, {n}", code] for n in range(5) for code in WORDS for word in WORDS[code].split()]
HEADER = ["title", "code"]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
INDEXED = FRAME.set_axis([f"T-{at}" for at in range(len(ROWS))])
NUMBERS = [[title, int(code)] for title, code in ROWS]
LAYOUTS = {
    "plain": [HEADER, *ROWS],
    "titled": [["Coded titles"], [], HEADER, *ROWS],
    "indented": [[None, *row] for row in (HEADER, *ROWS)],
    "reversed": [row[::-1] for row in (HEADER, *ROWS)],
    "gaps": [HEADER, *ROWS[:9], [], *ROWS[9:]],
    "total": [HEADER, *ROWS, ["Total", len(ROWS)]],
    "notes": [HEADER, *ROWS, [], ["Total", len(ROWS)], [], [None, "Made in May"]],
    "remarks": [[*HEADER, "remark"], *([*row, "ok"] for row in ROWS)],
}


def delimited(rows, encoding="utf-8", **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue().encode(encoding)


FILES = {
    **{f"{name}.csv": delimited(rows) for name, rows in LAYOUTS.items()},
    "excel.csv": delimited(LAYOUTS["plain"], "utf-8-sig", delimiter=";"),
    "unicode.txt": delimited(LAYOUTS["plain"], "utf-16", delimiter="\t"),
    "quoted.csv": delimited(LAYOUTS["plain"], quoting=csv.QUOTE_ALL),
    "kept.csv": delimited([HEADER, *([title, f'="{code}"'] for title, code in ROWS)]),
    "pandas.csv": FRAME.to_csv().encode(),
    **{
        f"{name}_{way}.json": frame.to_json(orient=way).encode()
        for name, frame in (("numbered", FRAME), ("named", INDEXED))
        for way in ("records", "columns", "index", "split", "table")
    },
    "lines.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "export.json": json.dumps({"title": "May", "items": FRAME.to_dict("records")}).encode(),
    **{
        f"{name}.{book.__name__}": content
        for book in (xlsx, ods)
        for name, content in {
            **{name: book(rows) for name, rows in LAYOUTS.items()},
            "formatted": book([HEADER, *([title, Shown(code)] for title, code in NUMBERS)]),
            "mixed": book([HEADER, *ROWS[:9], *NUMBERS[9:]]),
            "merged": book(LAYOUTS["plain"], merged=(1, 3, 1)),
            "stray": book(LAYOUTS["plain"], [(90_000, 9_000, "x")]),
            "formula": book([[*HEADER, "length"], *([*row, "=LEN(A2)"] for row in ROWS)]),
        }.items()
    },
}


@pytest.mark.parametrize("name", FILES)
def test_train_and_predict(run, name):
    Path(name).write_bytes(FILES[name])
    assert "Saved 3 classes" in run(f"train {name} --text title --label code -o m --jobs 1").err
    answers = csv.DictReader(io.StringIO(run(f"predict m {name} --id title --jobs 1").out))
    assert [[row["title"], row["label"]] for row in answers] == ROWS


def test_every_command_reads_codes_alike(run):
    Path("typed.csv").write_bytes(FILES["plain.csv"])
    Path("numbers.csv").write_bytes(delimited([HEADER, *NUMBERS]))
    for name in ("typed", "numbers"):
        assert run(f"train {name}.csv --text title --label code -o {name} --jobs 1").code == 0
    for model, old in (("typed", "numbers"), ("numbers", "typed")):
        figures = json.loads(run(f"evaluate {model} {old}.csv --against {old} --json").out)
        assert figures["accuracy"] == figures["old_accuracy"] == figures["macro_f1"] == 1
    as_typed = json.loads(run("evaluate typed numbers.csv --labels-as-typed --json").out)
    assert as_typed["accuracy"] == pytest.approx(2 / 3)

    Path("dates.csv").write_bytes(delimited([HEADER, ["cook", "Nov-21"], *ROWS]))
    assert "is a date" in run("evaluate typed dates.csv").err
    assert run("predict typed dates.csv").code == 0
