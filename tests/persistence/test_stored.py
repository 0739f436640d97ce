import json

import numpy as np
import pytest
import stored

import manyclass as mc
from manyclass.persistence import codec

FILES = sorted(stored.FOLDER.glob("format-*/*.safetensors"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_the_answers_that_it_gave(path):
    expected, found = (
        json.loads(path.with_suffix(".json").read_text()),
        stored.answers(mc.load(path)),
    )
    assert found["labels"] == expected["labels"]
    np.testing.assert_allclose(found["scores"], expected["scores"], rtol=1e-3, atol=1e-3)


def test_every_type_of_the_format_is_stored():
    headers = b"".join(path.read_bytes() for path in FILES)
    assert [name for name in codec._MODULES if f'\\"{name}\\"'.encode() not in headers] == []
