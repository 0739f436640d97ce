import json
import pickle

import joblib
import numpy as np
import pytest
import released
import stored

import manyclass as mc

pytestmark = [
    pytest.mark.parametrize("folder", released.FOLDERS, ids=lambda folder: folder.name),
    pytest.mark.filterwarnings("ignore:X does not have valid feature names"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]


def recorded(folder):
    return json.loads((folder / "answers.json").read_text())


def assert_same(found, expected, where):
    """A later release may report more, and BLAS rounds by the processor."""
    if isinstance(expected, dict):
        for name, part in expected.items():
            assert_same(found[name], part, f"{where}: {name}")
    elif isinstance(expected, list) and np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4, err_msg=where)
    else:
        assert found == expected, where


def test_every_file_answers_as_it_did(folder):
    paths = list(folder.glob("*.safetensors"))
    assert len(paths) > 30
    for path in paths:
        assert_same(released.answers(mc.load(path)), recorded(folder)[path.stem], path.stem)


def test_every_pickle_answers_as_it_did_and_can_be_pickled_again(folder):
    values = pickle.loads((folder / "values.pickle").read_bytes())
    for copies in (values, pickle.loads(pickle.dumps(values))):
        assert copies.keys() == recorded(folder).keys() - {"torch"}
        for name, value in copies.items():
            assert_same(released.answers(value), recorded(folder)[name], name)


def test_every_stored_kind_answers_as_it_did_through_joblib(folder):
    models = joblib.load(folder / "loaded.joblib")
    assert len(models) > 50
    for name, model in models.items():
        assert_same(stored.answers(model), stored.recorded_answers(name), name)


def test_layers_and_language_models_answer_as_they_did(folder):
    torch = pytest.importorskip("torch")
    values = torch.load(folder / "torch.pt", weights_only=False)
    assert released.torch_answers(values) == recorded(folder)["torch"]
