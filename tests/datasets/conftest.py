import pytest

from manyclass.datasets.data import read_data


@pytest.fixture
def read(tmp_path):
    """Writes a file and reads it: to learn from, unless it is given a model's schema."""

    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_data(tmp_path / name, **{"labelled": "schema" not in options} | options)

    return read
