import pickle

import joblib
import numpy as np
import pytest
import stored
from problems import blobs

import manyclass as mc
from manyclass.classifiers import catalogue
from manyclass.format.file import read
from manyclass.format.records import forms
from manyclass.heads.compressed import index_of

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
        was, now = expected.pop("report"), found.pop("report")
        assert was.pop("plan").items() <= now.pop("plan").items() and was.items() <= now.items()
        assert index_of(model).plan == model.report.plan
    is_head = isinstance(model, mc.LinearHead | mc.CompressedHead)
    if "scores" in expected and not is_head:
        np.testing.assert_allclose(found.pop("scores"), expected.pop("scores"), **ROUNDED)
    if name in ("plain", "ranking"):  # these estimates are exact scores, from BLAS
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


def test_every_tag_is_stored_and_documented():
    files = b"".join(path.read_bytes() for path in stored.FOLDER.glob("format-2/*"))
    page = (stored.FOLDER.parents[2] / "docs" / "model-format.md").read_text("utf-8")
    tags = [form.tag for form in forms()]
    assert len(set(tags)) == len(tags)
    assert [tag for tag in tags if f'\\"type\\":\\"{tag}\\"'.encode() not in files] == []
    assert [tag for tag in tags if f"`{tag}`" not in page] == []


def attributes(model):
    """Every attribute's name, in estimators and in those that they hold."""
    parts = [step for _, step in getattr(model, "steps", [])] + [getattr(model, "estimator_", None)]
    return sorted(vars(model).keys() - {"_names"}), [
        attributes(part) for part in parts if part is not None
    ]


def test_a_file_loses_no_attribute_of_a_released_model():
    bundle = pickle.loads((stored.FOLDER / "pickles" / "0.1.0.pickle").read_bytes())
    for path in stored.FILES:
        if model := bundle["models"].get(path.stem):
            assert attributes(mc.load(path)) == attributes(model), path


@pytest.mark.parametrize("method", catalogue.METHODS)
def test_a_file_loses_no_attribute_of_a_new_model(method, tmp_path):
    X, y = blobs(9, 6, 12)
    model = catalogue.make(method, X).fit(X, y)
    model.remark = {"the user's": ("own", 1)}
    mc.save(model, tmp_path / "model")
    loaded = mc.load(tmp_path / "model")
    assert attributes(loaded) == attributes(model)
    assert (loaded.remark, repr(loaded)) == (model.remark, repr(model))


def field_names(record):
    """Each tag with each of its fields, but for estimators', which are migrated."""
    if isinstance(record, list):
        return set().union(*map(field_names, record))
    if not isinstance(record, dict):
        return set()
    return {(record.get("type"), name) for name in record if "type" in record}.union(
        *map(field_names, record.values())
    )


@pytest.mark.parametrize("path", stored.FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saving_again_keeps_every_fields_name_and_every_answer(path, tmp_path):
    mc.save(mc.load(path), again := tmp_path / "model")
    assert_answers_as_recorded(path.stem, mc.load(again))
    if path.parent.name != "format-1":
        was, now = (field_names(read(saved).record) for saved in (path, again))
        assert {pair for pair in was - now if pair[0] not in ("statistics", "csr")} == set()
