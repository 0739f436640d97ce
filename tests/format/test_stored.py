import pickle

import joblib
import numpy as np
import pytest
import stored

import manyclass as mc

pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names",
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
)
# These are summed by BLAS or NumPy, whose order depends on the processor.
ROUNDED = {"rtol": 1e-4, "atol": 1e-4}


def assert_answers_as_recorded(name, model):
    expected, found = stored.recorded_answers(name), stored.answers(model)
    if "probabilities" in expected:
        np.testing.assert_allclose(
            found.pop("probabilities"), expected.pop("probabilities"), rtol=1e-4, atol=1e-9
        )
    if "report" in expected:  # a later release may report more
        assert expected.pop("report").items() <= found.pop("report").items()
    is_head = isinstance(model, mc.LinearHead | mc.CompressedHead)
    if "scores" in expected and not is_head:
        np.testing.assert_allclose(found.pop("scores"), expected.pop("scores"), **ROUNDED)
    if name == "plain":
        np.testing.assert_allclose(found.pop("estimates"), expected.pop("estimates"), **ROUNDED)
    assert found == expected


@pytest.mark.parametrize("path", stored.FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_the_answers_that_it_gave(path):
    assert_answers_as_recorded(path.stem, mc.load(path))


@pytest.mark.parametrize("path", sorted(stored.FOLDER.glob("pickles/*")), ids=lambda p: p.name)
def test_a_released_pickle_gives_the_answers_that_it_gave(path):
    bundle = joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())
    for name, model in bundle["models"].items():
        assert_answers_as_recorded(name, model)
    assert all(function is getattr(mc, function.__name__) for function in bundle["functions"])
    assert bundle["decomposition"].transform(np.eye(3)).shape == (3, 2)
    assert bundle["bounds"].error <= bundle["bounds"].provable_bound
