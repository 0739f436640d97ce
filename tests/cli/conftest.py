from dataclasses import dataclass

import pytest

from manyclass.cli.main import main


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        code = stop.value.code
        return Result(1, out, err + code) if isinstance(code, str) else Result(code, out, err)

    return run
